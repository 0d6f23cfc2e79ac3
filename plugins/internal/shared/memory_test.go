package shared

import (
	"bytes"
	"fmt"
	"syscall"
	"testing"
)

func newMemory(t *testing.T) *Memory {
	m := New()
	if m == nil {
		t.Skip("this system has no shared memory for frames")
	}
	t.Cleanup(m.Close)
	return m
}

func attach(t *testing.T, m *Memory, token string) []byte {
	fd, err := syscall.Dup(int(m.file.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv(EnvKey, fmt.Sprintf("%d:%s", fd, token))
	return Attach()
}

func TestFramesDoNotOverlapAndRoomComesBack(t *testing.T) {
	m := newMemory(t)
	seen := attach(t, m, m.token)
	frames := map[int][]byte{}
	for n := 1; ; n++ {
		frame := bytes.Repeat([]byte{byte(n)}, n*blockSize/2+n%2)
		start := m.Put(frame)
		if start >= size {
			m.Free(start, len(frame))
			break
		}
		frames[start] = frame
	}
	for start, frame := range frames {
		if !bytes.Equal(seen[start:start+len(frame)], frame) {
			t.Fatalf("the frame at %d was overwritten", start)
		}
		m.Free(start, len(frame))
	}
	if len(frames) < 50 || m.Put(make([]byte, size)) != size || m.Put(make([]byte, size-blockSize)) != blockSize {
		t.Fatalf("%d frames fitted, and their room did not all come back", len(frames))
	}
}

func TestOverflowIsFreedWithItsFrames(t *testing.T) {
	m := newMemory(t)
	seen := attach(t, m, m.token)
	first, second := bytes.Repeat([]byte{1}, size+1), bytes.Repeat([]byte{2}, size)
	firstAt, secondAt := m.Put(first), m.Put(second)
	if !bytes.Equal(seen[firstAt:][:len(first)], first) {
		t.Fatal("the first frame was overwritten")
	}
	if m.Free(firstAt, len(first)); !bytes.Equal(seen[secondAt:][:len(second)], second) {
		t.Fatal("the second frame went with the first")
	}
	m.Free(secondAt, len(second))
	var stat syscall.Stat_t
	if err := syscall.Fstat(int(m.file.Fd()), &stat); err != nil || stat.Blocks*512 > 2<<20 {
		t.Fatalf("%d bytes are still in use: %v", stat.Blocks*512, err)
	}
	if m.Abandon(); m.Put(first) != 0 {
		t.Fatal("the overflow stayed open after a frame was abandoned")
	}
}

func TestAnotherFileIsNotAttached(t *testing.T) {
	if attach(t, newMemory(t), "another") != nil {
		t.Fatal("the token was not checked")
	}
}

func TestClosedMemoryHasNoRoom(t *testing.T) {
	m := newMemory(t)
	if m.Close(); m.Put([]byte("frame")) != 0 {
		t.Fatal("a frame went into closed memory")
	}
}
