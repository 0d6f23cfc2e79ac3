//go:build !linux

package spool

import "golang.org/x/sys/unix"

func inMemory(disk *unix.Statfs_t) bool { return unix.ByteSliceToString(disk.Fstypename[:]) == "tmpfs" }
