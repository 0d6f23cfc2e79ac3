package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
)

const (
	maxKnownFolders = 4096
	// partSize is a multiple of every disk's block, so that parts can bypass the page cache.
	partSize = 2 << 20
)

// folder stores files under a root.
type folder struct {
	root string
	// sync is (*os.File).Sync, except in tests of a failing disk.
	sync func(*os.File) error

	mu sync.Mutex
	// durable holds the folders whose entry in their parent this process has synced. That a folder
	// exists is not enough: the process that created it may have died before syncing.
	durable map[string]bool
}

func openFolder(dir string) (*folder, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{root: root, sync: (*os.File).Sync, durable: map[string]bool{}}
	return f, f.makeDurable(root)
}

// Traits implements [objects.Store].
func (*folder) Traits() objects.Traits {
	return objects.Traits{Borrows: true, PartSize: partSize, Memory: partSize}
}

// Check implements [objects.Store].
func (f *folder) Check(name string) error {
	const leastPathMax = 1024
	if len(f.root)+1+len(name) >= leastPathMax {
		if _, err := os.Lstat(filepath.Join(f.root, name)); errors.Is(err, syscall.ENAMETOOLONG) {
			return errTooLong(name)
		}
	}
	return objects.CheckSegments(name)
}

func errTooLong(name string) error {
	return fmt.Errorf("%w: dir's file system refuses %.200q; use fewer placeholders in name", objects.ErrNameTooLong, name)
}

// Create implements [objects.Store].
func (f *folder) Create(ctx context.Context, name string, data []byte) error {
	if err := f.Check(name); err != nil {
		return err
	}
	draft, err := f.Begin(ctx, name, nil)
	if err != nil {
		return err
	}
	defer draft.Discard()
	if err := draft.Finish(data); err != nil {
		return err
	}
	return draft.Publish(name)
}

// Compare implements [objects.Store].
func (f *folder) Compare(_ context.Context, name string, sum objects.Sum) error {
	err := compare(filepath.Join(f.root, name), sum)
	if errors.Is(err, syscall.ENAMETOOLONG) {
		return fs.ErrNotExist
	}
	return classify(err)
}

// compare returns nil if the file at path has that content.
func compare(path string, sum objects.Sum) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() != sum.Size {
		return objects.ErrTaken
	}
	stored, err := sumOf(path)
	if err == nil && stored != sum {
		return objects.ErrTaken
	}
	return err
}

func sumOf(path string) (objects.Sum, error) {
	file, err := os.Open(path)
	if err != nil {
		return objects.Sum{}, err
	}
	defer file.Close()
	summer := objects.NewSummer()
	_, err = io.Copy(summer, file)
	return summer.Sum(), err
}

// within makes dir and then acts. If a folder is missing it tries once more, since a reader that
// moves files away may remove their folders too.
func (f *folder) within(dir string, act func() error) (err error) {
	for range 2 {
		if err = f.makeDurable(dir); err == nil {
			err = act()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		f.mu.Lock()
		clear(f.durable)
		f.mu.Unlock()
	}
	return err
}

// makeDurable creates dir, and syncs each folder on the way to it.
func (f *folder) makeDurable(dir string) error {
	f.mu.Lock()
	known := f.durable[dir]
	f.mu.Unlock()
	if known {
		return nil
	}
	// Above the root, an existing folder is not ours, and may not even be readable.
	_, missing := os.Stat(dir)
	if missing == nil && len(dir) < len(f.root) {
		return nil
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := f.makeDurable(parent); err != nil {
			return err
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		if err := f.syncFolder(parent); err != nil && (missing != nil || dir != f.root) {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.durable) >= maxKnownFolders {
		clear(f.durable)
	}
	f.durable[dir] = true
	return nil
}

func (f *folder) syncFolder(dir string) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer handle.Close()
	// Some network file systems have no such call, and rename durably without it.
	if err := f.sync(handle); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// classify marks as fatal the errors that a retry cannot fix. A full or failing disk is retried.
func classify(err error) error {
	var remedy string
	switch {
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		remedy = "let the worker's user read and write dir, or choose another"
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENAMETOOLONG):
		remedy = "dir and name must lead through folders; correct them, or move what is in the way"
	case errors.Is(err, syscall.EXDEV):
		remedy = "everything under dir must be on one file system"
	case errors.Is(err, errors.ErrUnsupported):
		remedy = "dir's file system can neither link nor rename without replacing; choose another"
	default:
		return err
	}
	return connectors.Fatal(fmt.Errorf("%w; %s", err, remedy))
}
