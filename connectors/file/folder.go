package file

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
	"github.com/holdfast-sink/holdfast/internal/directio"
)

const maxKnownFolders = 4096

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

// Borrows implements [objects.Borrower].
func (*folder) Borrows() {}

// Create implements [objects.Store].
func (f *folder) Create(ctx context.Context, name string, data []byte) error {
	if err := objects.CheckSegments(name); err != nil {
		return err
	}
	path := filepath.Join(f.root, name)
	err := f.create(ctx, path, data)
	if errors.Is(err, fs.ErrNotExist) {
		// A reader that moves files away may remove their folders too.
		f.mu.Lock()
		clear(f.durable)
		f.mu.Unlock()
		err = f.create(ctx, path, data)
	}
	if errors.Is(err, syscall.ENAMETOOLONG) {
		// The root was made at the start, so the name is at fault.
		return fmt.Errorf("%w: dir's file system refuses %.200q; use fewer placeholders in name", objects.ErrNameTooLong, name)
	}
	return classify(err)
}

// Holds implements [objects.Store].
func (f *folder) Holds(_ context.Context, name string, data []byte) (bool, error) {
	err := compare(filepath.Join(f.root, name), data)
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, objects.ErrTaken) || errors.Is(err, syscall.ENAMETOOLONG) {
		return err == nil, nil
	}
	return false, classify(err)
}

func (f *folder) create(ctx context.Context, path string, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := f.makeDurable(dir); err != nil {
		return err
	}
	// Drafts stay in the root, so that the sweep need not walk the tree.
	draft := filepath.Join(f.root, draftPrefix+rand.Text()+draftSuffix)
	err := f.writeDraft(draft, data)
	if err == nil {
		err = renameNoReplace(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // if this fails, the sweep removes it
	}
	if errors.Is(err, fs.ErrExist) {
		err = compare(path, data)
	}
	if err != nil {
		return err
	}
	return f.syncFolder(dir)
}

func (f *folder) writeDraft(path string, data []byte) error {
	draft, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_ = tryLock(draft) // without locks, abandonedAfter still protects it
	if err = directio.Write(draft, data); err == nil {
		err = f.sync(draft)
	}
	return errors.Join(err, draft.Close())
}

// compare returns nil if the file at path holds exactly data.
func compare(path string, data []byte) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() != int64(len(data)) {
		return objects.ErrTaken
	}
	stored, err := os.ReadFile(path)
	if err == nil && !bytes.Equal(stored, data) {
		return objects.ErrTaken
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
