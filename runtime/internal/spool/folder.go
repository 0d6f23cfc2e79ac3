package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
)

const filePrefix = "holdfast-spool-"

var fileName = regexp.MustCompile(`^` + filePrefix + `\d+$`)

// create returns a file that has no name, and that only this user could have opened while it had one.
func create(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, filePrefix)
	if err != nil {
		return nil, err
	}
	// Another worker that is starting may have removed it already.
	if err := os.Remove(file.Name()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Prepare makes the folder, tries it, and removes the empty files of workers that were killed
// between making one and taking its name away. The spool can be used even after an error.
func (d *Disk) Prepare() error {
	entries, _ := os.ReadDir(d.dir) // create reports a folder that is of no use
	for _, entry := range entries {
		if !fileName.MatchString(entry.Name()) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() == 0 {
			_ = os.Remove(filepath.Join(d.dir, entry.Name())) // it may be another user's, and takes no space
		}
	}
	file, err := create(d.dir)
	if err != nil {
		return explain(d.dir, err)
	}
	return file.Close()
}

// explain adds the remedy to an error in making or writing a file.
func explain(dir string, err error) error {
	remedy := "mend the disk, or choose another folder"
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		remedy = "make room on its disk, or lower spool.limit to what the disk has"
	case errors.Is(err, syscall.EFBIG):
		remedy = "let the worker write files of 256 MiB (ulimit -f)"
	case errors.Is(err, syscall.EMFILE):
		remedy = "let the worker open more files (ulimit -n)"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR), errors.Is(err, fs.ErrExist):
		remedy = "make it a folder that the worker's user can write, or choose another"
	}
	return fmt.Errorf("cannot write to spool.dir (%s): %w; %s", dir, cause(err), remedy)
}

// cause leaves out the file's name, under which no one would find it.
func cause(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}
