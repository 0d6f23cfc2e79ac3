package directio

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// alignment suits every common disk. Go's large allocations have it.
	alignment = 4096
	// minDirect is the smallest write for which O_DIRECT saves more than the extra write of the
	// unaligned tail costs.
	minDirect = 128 << 10
)

// writeAligned writes data's whole blocks, or as many as the file system will
// take directly.
func writeAligned(file *os.File, data []byte) (written int, err error) {
	if len(data) < minDirect || uintptr(unsafe.Pointer(&data[0]))%alignment != 0 || !bypassCache(file) {
		return 0, nil
	}
	written, err = file.Write(data[:len(data)-len(data)%alignment])
	if err == nil || errors.Is(err, unix.EINVAL) { // EINVAL means that the file system needs another alignment
		err = setFlags(file, 0)
	}
	return written, err
}

func bypassCache(file *os.File) (allowed bool) { return setFlags(file, unix.O_DIRECT) == nil }

func setFlags(file *os.File, flags int) error {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
	return err
}
