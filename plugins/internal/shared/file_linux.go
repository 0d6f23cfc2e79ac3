package shared

import (
	"os"

	"golang.org/x/sys/unix"
)

// anonymousFile returns an in-memory file that is sealed against shrinking. If a plugin could
// shrink it, the worker's next write to the mapping would raise SIGBUS.
func anonymousFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("holdfast-frames", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "holdfast-frames")
	if _, err := unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func freePages(file *os.File, start, length int) {
	// If this fails, the pages serve the next frame.
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, int64(start), int64(length))
}
