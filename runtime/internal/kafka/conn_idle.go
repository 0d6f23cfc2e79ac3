package kafka

import (
	"errors"
	"net"
	"syscall"
)

// stillOpen reports whether an idle socket has nothing to read, not even its
// end. Finding that out by sending a commit would leave the commit in doubt.
func stillOpen(socket net.Conn) (open bool) {
	raw, err := socket.(*net.TCPConn).SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		var one [1]byte
		_, _, err := syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK) // Go's sockets never block
		open = errors.Is(err, syscall.EAGAIN)
	})
	return err == nil && open
}
