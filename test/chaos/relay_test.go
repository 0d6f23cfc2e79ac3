//go:build chaos

package chaos

import (
	"io"
	"net"
)

// listen serves each connection to a new loopback address until the run ends.
func (r *run) listen(serve func(client net.Conn)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				serve(client)
			}()
		}
	}()
	return listener.Addr().String()
}

// relay joins a client to a destination. Each chunk of the requests is written
// to up before it is passed on, and each chunk of the answers to down. These may
// delay it, or end the connection with an error.
func relay(client net.Conn, requests io.Reader, destination string, up, down io.Writer) {
	server, err := net.Dial("tcp", destination)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(io.MultiWriter(up, server), requests)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(io.MultiWriter(down, client), server)
}
