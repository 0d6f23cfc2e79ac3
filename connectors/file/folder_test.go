package file

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFolder(t *testing.T) *folder {
	t.Helper()
	f, err := openFolder(t.TempDir())
	must(t, err)
	return f
}

func TestSyncsInOrder(t *testing.T) {
	f := newFolder(t)
	must(t, os.Mkdir(filepath.Join(f.root, "a"), 0o777)) // as by a process that died before it synced
	var synced []string
	f.sync = func(file *os.File) error {
		name, _ := filepath.Rel(f.root, file.Name())
		if strings.HasPrefix(name, draftPrefix) {
			name = "draft of " + contents(t, f.root)[name]
		}
		if _, err := os.Stat(filepath.Join(f.root, "a/b/c")); err == nil {
			name += " with the file"
		}
		synced = append(synced, name)
		return nil
	}
	must(t, f.Create(t.Context(), "a/b/c", []byte("data")))
	if want := []string{"draft of data", ".", "a", "a/b with the file"}; !slices.Equal(synced, want) {
		t.Errorf("got %q, want %q", synced, want)
	}
}

func TestNoFailedSyncIsAcknowledged(t *testing.T) {
	for cause, want := range map[syscall.Errno]string{syscall.ENOSPC: "retry", syscall.EDQUOT: "retry", syscall.EIO: "retry", syscall.EACCES: "fatal", syscall.EROFS: "fatal"} {
		for failing := range 3 {
			f, calls := newFolder(t), 0
			f.sync = func(*os.File) error {
				if calls++; calls == failing+1 {
					return cause
				}
				return nil
			}
			if got := fixture.Verdict(f.Create(t.Context(), "a/b", []byte("data"))); got != want {
				t.Errorf("%v at sync %d: got %s", cause, failing, got)
			}
			before := calls
			must(t, f.Create(t.Context(), "a/b", []byte("data")))
			if calls < before+2 {
				t.Errorf("the retry after sync %d did not sync the file and its folder", failing)
			}
			expectFiles(t, f.root, map[string]string{"a/b": "data"})
		}
	}
}

func TestRemovedFoldersAreMadeAgain(t *testing.T) {
	f := newFolder(t)
	must(t, f.Create(t.Context(), "a/1", []byte("1")))
	must(t, os.RemoveAll(f.root))
	must(t, f.Create(t.Context(), "a/2", []byte("2")))
	expectFiles(t, f.root, map[string]string{"a/2": "2"})
}

func TestFileInTheWayIsFatal(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, nil, 0o666))
	for _, dir := range []string{path, filepath.Join(path, "out")} {
		if _, err := Plugin().Open(t.Context(), Config{Dir: dir}); fixture.Verdict(err) != "fatal" {
			t.Errorf("%s: got %v", dir, err)
		}
	}
}

func TestLinkingDoesNotReplace(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"first", "second"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o666))
	}
	must(t, linkAndRemove(filepath.Join(dir, "first"), filepath.Join(dir, "to")))
	if err := linkAndRemove(filepath.Join(dir, "second"), filepath.Join(dir, "to")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	expectFiles(t, dir, map[string]string{"to": "first", "second": "second"})
}

func TestOnlyAbandonedDraftsAreSwept(t *testing.T) {
	dir, old := t.TempDir(), time.Now().Add(-time.Hour)
	for _, name := range []string{".holdfast-dead.tmp", ".holdfast-locked.tmp", ".holdfast-new.tmp", ".theirs.tmp"} {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o666))
		if name != ".holdfast-new.tmp" {
			must(t, os.Chtimes(filepath.Join(dir, name), old, old))
		}
	}
	locked, err := os.Open(filepath.Join(dir, ".holdfast-locked.tmp"))
	must(t, err)
	must(t, tryLock(locked))
	sweep(t.Context(), dir)
	expectFiles(t, dir, map[string]string{".holdfast-locked.tmp": "", ".holdfast-new.tmp": "", ".theirs.tmp": ""})

	must(t, locked.Close())
	openAt(t, dir, `{}`)
	testenv.Eventually(t, "opening the sink sweeps", func() bool {
		_, err := os.Stat(locked.Name())
		return err != nil
	})
}
