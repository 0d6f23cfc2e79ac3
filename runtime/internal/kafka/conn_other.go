//go:build !unix

package kafka

import "net"

// stillOpen cannot tell here; a request on a dead socket fails and is retried.
func stillOpen(net.Conn) bool { return true }
