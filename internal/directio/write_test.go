package directio

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func newFile(t *testing.T) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func TestEveryByteArrivesWhateverTheSizeAndAlignment(t *testing.T) {
	source := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	for _, start := range []int{0, 1, 512} {
		for _, size := range []int{0, 1, 4096, 128<<10 - 1, 128 << 10, 128<<10 + 1, 777_777} {
			file, data := newFile(t), source[start:start+size]
			if err := Write(file, data); err != nil {
				t.Fatal(err)
			}
			if stored, err := os.ReadFile(file.Name()); err != nil || !bytes.Equal(stored, data) {
				t.Fatalf("%d bytes from %d came back as %d others (%v)", size, start, len(stored), err)
			}
		}
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	readOnly, err := os.Open(newFile(t).Name())
	if err != nil {
		t.Fatal(err)
	}
	defer readOnly.Close()
	if Write(readOnly, make([]byte, 1<<20)) == nil {
		t.Fatal("a write that cannot be made returned nil")
	}
}
