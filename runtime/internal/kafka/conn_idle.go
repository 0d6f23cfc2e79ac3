package kafka

import (
	"errors"
	"net"
	"syscall"
)

// stillOpen reports whether the broker has left an idle connection open, by peeking at the socket.
// If a commit were sent on a closed one, it would go unanswered, and the member would have to
// rejoin its group; see [Group.Commit].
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
