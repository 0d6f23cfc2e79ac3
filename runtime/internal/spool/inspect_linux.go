package spool

import "golang.org/x/sys/unix"

func inMemory(disk *unix.Statfs_t) bool {
	kind := uint32(disk.Type)
	return kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC
}
