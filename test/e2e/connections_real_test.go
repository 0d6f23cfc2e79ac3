//go:build real

package e2e

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

type countingListener struct {
	net.Listener
	opened, open atomic.Int32
}

func (l *countingListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.opened.Add(1)
	l.open.Add(1)
	return countedConn{socket, sync.OnceFunc(func() { l.open.Add(-1) })}, nil
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// The broker is the embedded one, whose listener sees even a connection that lasts a moment.
// It runs beside no other test, as each stall of the broker makes spare connections stay longer.
func TestRealIdleConnectorsHoldFewConnections(t *testing.T) {
	const connectors, mostOpen, mostNew = 20, 45, 2
	var listener countingListener
	kafka := testenv.FakeKafka(t, kfake.SeedTopics(4, "orders"), kfake.ListenFn(func(network, address string) (_ net.Listener, err error) {
		listener.Listener, err = net.Listen(network, address)
		return &listener, err
	}))
	config := "fleet: {name: idle}\nconnectors:\n"
	for i := range connectors {
		config += fmt.Sprintf("  - {name: c%d, topics: [orders], sink: {plugin: file, config: {dir: %q}}}\n", i, t.TempDir())
	}
	w := harness.Start(t, kafka, config)
	for i := range connectors {
		w.Await(fmt.Sprint("c", i), "its partitions", owns(4))
	}
	// A machine that stalls makes requests overlap, so any one quiet spell will do.
	testenv.Eventually(t, "few connections, and hardly a new one", func() bool {
		opened, most := listener.opened.Load(), int32(0)
		for end := time.Now().Add(4 * time.Second); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
			most = max(most, listener.open.Load())
		}
		opened = listener.opened.Load() - opened
		t.Logf("up to %d connections, %d of them new", most, opened)
		return most <= mostOpen && opened <= mostNew
	})
}
