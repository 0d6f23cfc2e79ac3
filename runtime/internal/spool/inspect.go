package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// Inspect says what would keep this user, on this machine, from spooling up to limit bytes in dir.
// It makes nothing.
func Inspect(dir string, limit int64) error {
	nearest := dir
	info, err := os.Stat(nearest)
	for errors.Is(err, fs.ErrNotExist) && nearest != filepath.Dir(nearest) {
		nearest = filepath.Dir(nearest)
		info, err = os.Stat(nearest)
	}
	switch {
	case err != nil:
	case !info.IsDir():
		err = syscall.ENOTDIR
	default:
		err = unix.Access(nearest, unix.W_OK|unix.X_OK)
	}
	if err != nil {
		return explain(dir, err)
	}

	var disk unix.Statfs_t
	if err := unix.Statfs(nearest, &disk); err != nil {
		return explain(dir, err)
	}
	if inMemory(&disk) {
		return fmt.Errorf("spool.dir (%s) is on a file system that lies in memory, so it saves none; choose a folder on a disk", dir)
	}
	// What is free now says little, as a running worker's own spool may have the rest.
	if size := disk.Blocks * uint64(disk.Bsize); size > 0 && size < uint64(limit) {
		return fmt.Errorf("the disk of spool.dir (%s) has %s in all, so it may fill before spool.limit (%s) is reached; lower the limit",
			dir, humanize.IBytes(size), humanize.IBytes(uint64(limit)))
	}
	return nil
}
