package spool

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"
)

func open(t *testing.T, d *Disk) *Handle {
	h := d.Open()
	t.Cleanup(h.Close)
	return h
}

func put(t *testing.T, h *Handle, data []byte) *Extent {
	t.Helper()
	extent, err := h.Put(data)
	if err != nil {
		t.Fatal(err)
	}
	return extent
}

func wantBytes(t *testing.T, e *Extent, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	if err := e.Read(got); err != nil || !bytes.Equal(got, want) {
		t.Errorf("an extent of %d bytes reads back as others, with the error %v", len(want), err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want %q", err, words)
	}
}

// onDisk counts the open files, and adds up their sizes.
func onDisk(d *Disk) (files int, size int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.segments {
		if info, err := s.file.Load().Stat(); err == nil {
			files, size = files+1, size+info.Size()
		}
	}
	return files, size
}

func TestHandlesShareTheLimitAndKeepTheirOwnBytes(t *testing.T) {
	const limit = 1<<20 + 1000
	d := New(t.TempDir(), limit)
	var users sync.WaitGroup
	for seed := range byte(4) {
		users.Go(func() {
			h, source := d.Open(), rand.NewChaCha8([32]byte{seed})
			defer h.Close()
			random := rand.New(source)
			var extents []*Extent
			kept := map[*Extent][]byte{}
			for range 300 {
				data := make([]byte, 1+random.IntN(1<<random.IntN(18)))
				_, _ = source.Read(data)
				extent, err := h.Put(data)
				if err == nil {
					extents, kept[extent] = append(extents, extent), data
				} else {
					wantError(t, err, "spool.limit (1.0 MiB) is reached")
				}
				if len(extents) > 0 && (err != nil || random.IntN(3) == 0) {
					i := random.IntN(len(extents))
					wantBytes(t, extents[i], kept[extents[i]])
					extents[i].Free()
					extents[i].Free()
					extents = slices.Delete(extents, i, i+1)
				}
				if _, size := onDisk(d); size > limit {
					t.Errorf("the files have %d bytes", size)
				}
			}
		})
	}
	users.Wait()
	if used, _ := d.Usage(); used != 0 {
		t.Errorf("%d bytes are still taken", used)
	}
	all := bytes.Repeat([]byte("12345678"), 1<<17)
	wantBytes(t, put(t, open(t, d), all), all)
}

func TestAnExtentSpansFilesWhichCloseOnceTheyAreEmpty(t *testing.T) {
	d := New(t.TempDir(), 1<<30)
	filler, h := open(t, d), open(t, d)
	unwritten, _ := filler.take(segmentBlocks - longRun)
	data := bytes.Repeat([]byte("1234567"), 20_000)
	extent := put(t, h, data)
	if files, _ := onDisk(d); files != 2 {
		t.Fatalf("it has %d files", files)
	}
	filler.Close()
	unwritten.Free()
	wantBytes(t, extent, data)

	extent.Free()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if files, _ := onDisk(d); files == 0 {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("%d empty files stay open", files)
		}
	}
	wantError(t, extent.Read(data), "cannot read from spool.dir")
	wantBytes(t, put(t, h, data), data)
	h.Close()
	if _, err := h.Put(data); err == nil {
		t.Error("a closed handle took more")
	}
	if files, _ := onDisk(d); files != 0 {
		t.Errorf("%d files outlast the handles", files)
	}
}

func TestSmallGapsAreUsedOnlyWhenThereAreNoOthers(t *testing.T) {
	h := open(t, New(t.TempDir(), 96*blockSize))
	var small []*Extent
	for range 64 {
		small = append(small, put(t, h, []byte("x")))
	}
	for i := 0; i < len(small); i += 2 {
		small[i].Free()
	}
	data := bytes.Repeat([]byte("1234567"), 32*blockSize/7)
	if whole := put(t, h, data); whole.next != nil {
		t.Error("an extent was cut up, though there was room for it whole")
	}
	wantBytes(t, put(t, h, data), data)
	wantBytes(t, small[1], []byte("x"))
	if size := unsafe.Sizeof(Extent{}); size > 32 {
		t.Errorf("a run costs %d bytes of memory", size)
	}
}

func TestFilesArePrivateAndLeftoversAreCleared(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	d := New(dir, 1<<20)
	file, _ := put(t, open(t, d), []byte("x")).segment.file.Load().Stat()
	if folder, _ := os.Stat(dir); folder.Mode().Perm() != 0o700 || file.Mode().Perm() != 0o600 {
		t.Errorf("the folder is %s and the file %s", folder.Mode(), file.Mode())
	}
	for name, text := range map[string]string{filePrefix + "1": "", filePrefix + "2": "not ours", filePrefix + "notes": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	err := d.Prepare()
	if left, _ := filepath.Glob(dir + "/*"); err != nil || !slices.Equal(left, []string{dir + "/" + filePrefix + "2", dir + "/" + filePrefix + "notes"}) {
		t.Errorf("the folder has %v, after the error %v", left, err)
	}
}

func TestAFolderThatCannotBeMadeFailsUntilItCan(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	const words = "not a directory; make it a folder that the worker's user can write"
	d := New(filepath.Join(obstacle, "spool"), blockSize)
	h := open(t, d)
	_, err := h.Put([]byte("x"))
	for _, err := range []error{err, d.Prepare(), Inspect(d.dir, 1), Inspect(obstacle, 1)} {
		wantError(t, err, words)
	}
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	wantBytes(t, put(t, h, []byte("x")), []byte("x"))
}

func TestAFullDiskNamesTheRemedy(t *testing.T) {
	err := explain("/spool", &os.PathError{Op: "write", Path: "/spool/gone", Err: syscall.ENOSPC})
	wantError(t, err, "cannot write to spool.dir (/spool): no space left on device; make room")
}

func TestInspectMakesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a")
	wantError(t, Inspect(dir+"/b", 1<<62), "spool.dir ("+dir)
	if err := Inspect(dir+"/b", 1); err != nil {
		wantError(t, err, "lies in memory") // as some machines' /tmp does
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
	if mounts, _ := os.ReadFile("/proc/self/mounts"); runtime.GOOS == "linux" && bytes.Contains(mounts, []byte(" /dev/shm tmpfs rw")) {
		wantError(t, Inspect("/dev/shm/spool", 1), "lies in memory")
	}
}
