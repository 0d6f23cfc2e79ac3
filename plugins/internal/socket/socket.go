// Package socket carries writes between a worker and one plugin process, beside gRPC. A caller puts
// its own message on the socket, where gRPC would wake another goroutine to do it, and frame it for HTTP/2.
package socket

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// EnvKey holds the socket's file descriptor, a colon, and its inode number.
const EnvKey = "HOLDFAST_PLUGIN_SOCKET"

// Pair returns the worker's end of a new socket, and the end for a plugin to inherit.
func Pair() (*Client, *os.File, error) {
	// The lock keeps another plugin from inheriting the socket before it is marked.
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("make a socket for the plugin: %w", err)
	}
	theirs := os.NewFile(uintptr(ends[1]), "socket")
	ours, err := open(ends[0])
	if err != nil {
		_ = theirs.Close()
		return nil, nil, fmt.Errorf("make a socket for the plugin: %w", err)
	}
	return &Client{conn: ours, waiting: map[uint64]chan message{}}, theirs, nil
}

// Offer returns the variable for a plugin that inherits its end as that descriptor.
func Offer(theirs *os.File, descriptor int) string {
	return EnvKey + "=" + strconv.Itoa(descriptor) + ":" + inode(int(theirs.Fd()))
}

// Attach answers the calls on the socket that the worker offered this process, in the background,
// and reports whether there is one. It checks the inode, because a wrapper script may have reused
// the descriptor for another file.
func Attach(handle Handler) bool {
	number, offered, _ := strings.Cut(os.Getenv(EnvKey), ":")
	fd, err := strconv.Atoi(number)
	if err != nil || offered == "" || inode(fd) != offered {
		return false
	}
	c, err := open(fd)
	if err == nil {
		go serve(c, handle)
	}
	return err == nil
}

// inode is empty for anything but a socket.
func inode(fd int) string {
	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFSOCK {
		return ""
	}
	return strconv.FormatUint(stat.Ino, 10)
}

// open takes over a descriptor.
func open(fd int) (*conn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	opened, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	raw, err := opened.(syscall.Conn).SyscallConn()
	return &conn{socket: opened, raw: raw}, err
}
