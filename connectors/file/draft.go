package file

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/holdfast-sink/holdfast/connectors/internal/objects"
	"github.com/holdfast-sink/holdfast/internal/directio"
)

// draft implements [objects.Draft].
type draft struct {
	folder *folder
	ctx    context.Context
	// path is empty once the draft is renamed.
	path string
	// file stays open, and so locked, until the draft is published.
	file *os.File
}

// Begin implements [objects.Store].
func (f *folder) Begin(ctx context.Context, _ string, _ *objects.Sum) (objects.Draft, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// Drafts stay in the root, so that the sweep need not walk the tree.
	d := &draft{folder: f, ctx: ctx, path: filepath.Join(f.root, draftPrefix+rand.Text()+draftSuffix)}
	err := f.within(f.root, func() (err error) {
		d.file, err = os.OpenFile(d.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		return err
	})
	if err != nil {
		return nil, classify(err)
	}
	_ = tryLock(d.file) // without locks, abandonedAfter still protects it
	return d, nil
}

func (d *draft) Add(part []byte) ([]byte, error) {
	return part[:0], classify(directio.Write(d.file, part))
}

func (d *draft) Finish(last []byte) error {
	err := directio.Write(d.file, last)
	if err == nil {
		err = d.folder.sync(d.file)
	}
	return classify(err)
}

func (d *draft) Sum() (objects.Sum, error) {
	sum, err := sumOf(d.path)
	return sum, classify(err)
}

func (d *draft) Publish(name string) error {
	if err := errors.Join(d.close(), d.ctx.Err(), d.folder.Check(name)); err != nil {
		return classify(err)
	}
	path := filepath.Join(d.folder.root, name)
	err := d.folder.within(filepath.Dir(path), func() error { return d.rename(path) })
	if err == nil {
		err = d.folder.syncFolder(filepath.Dir(path))
	}
	if errors.Is(err, syscall.ENAMETOOLONG) {
		// The root was made at the start, so the name is at fault.
		return errTooLong(name)
	}
	return classify(err)
}

// rename also succeeds if path has the same content.
func (d *draft) rename(path string) error {
	err := renameNoReplace(d.path, path)
	if err == nil {
		d.path = ""
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	sum, err := sumOf(d.path)
	if err != nil {
		return err
	}
	return compare(path, sum)
}

func (d *draft) close() error {
	if d.file == nil {
		return nil
	}
	err := d.file.Close()
	d.file = nil
	return err
}

func (d *draft) Discard() {
	_ = d.close()
	if d.path != "" {
		_ = os.Remove(d.path) // if this fails, the sweep removes it
	}
}
