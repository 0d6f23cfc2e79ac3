package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// The system gives these ports to no connection or listener that asks for any, so none can take
// one before its worker has started, or between two runs of it.
// The scripts in test/servers pick theirs from 12000 up, and Chromium refuses 10080.
const firstPort, ports = 10100, 1900

// FreeAddr returns a loopback address on which nothing listens, and which no other test gets meanwhile.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(ports))
		// The UDP port of the same number serves as a lock between processes.
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
	t.Fatal("found no free port")
	return ""
}
