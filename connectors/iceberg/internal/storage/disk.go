package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/holdfast-sink/holdfast/connectors"
)

type disk struct{}

func (disk) create(_ context.Context, path string) (Draft, error) {
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return nil, explainDisk(err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, explainDisk(err)
	}
	return diskDraft{file}, nil
}

func (disk) read(_ context.Context, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return data, explainDisk(err)
}

func (disk) remove(_ context.Context, path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// makeFolder makes a table's data or metadata folder, and syncs what it makes.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func explainDisk(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return connectors.Fatal(fmt.Errorf("%w; let the worker's user read and write the table's folder", err))
	}
	return err
}

// diskDraft is written in place, since no reader knows of a file until it is committed.
type diskDraft struct{ *os.File }

func (diskDraft) Buffered() int64 { return 0 }

func (d diskDraft) Finish() error {
	return errors.Join(d.Sync(), d.Close(), syncFolder(filepath.Dir(d.Name())))
}

func (d diskDraft) Abort() {
	_, _ = d.Close(), os.Remove(d.Name())
}
