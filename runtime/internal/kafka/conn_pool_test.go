package kafka

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// hold keeps a connection busy, as a request of this kind would, until release is called.
func hold(t *testing.T, c *Client, key protocol.ApiKey) (release func()) {
	began, end := make(chan struct{}), make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		_ = c.exchange(context.Background(), c.cfg.Brokers[0], key, time.Minute, func(*conn) error {
			close(began)
			<-end
			return nil
		})
	})
	release = sync.OnceFunc(func() { close(end); running.Wait() })
	t.Cleanup(release)
	select {
	case <-began:
	case <-testContext(t).Done():
		t.Fatalf("the %v request is still waiting for a connection", key)
	}
	return release
}

func TestBriefRequestsTakeTurnsOnOneConnection(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	var opened atomic.Int32
	intercept(k, kmsg.ApiVersions, func(kmsg.Request) (kmsg.Response, error, bool) { opened.Add(1); return nil, nil, false })
	c := clientFor(t, k.Brokers)
	c.pool.patience = time.Hour
	var asking sync.WaitGroup
	for range 20 {
		asking.Go(func() {
			if _, err := c.metadataFrom(testContext(t), k.Brokers[0], &metadataRequest{}); err != nil {
				t.Error(err)
			}
		})
	}
	if asking.Wait(); opened.Load() != 1 {
		t.Errorf("opened %d connections", opened.Load())
	}
}

func TestNoRequestWaitsBehindALongOne(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	c := clientFor(t, k.Brokers)
	c.pool.patience = time.Hour
	for _, key := range []protocol.ApiKey{protocol.Fetch, protocol.JoinGroup, protocol.SyncGroup, protocol.Produce, protocol.OffsetCommit, protocol.Heartbeat, protocol.OffsetCommit} {
		hold(t, c, key)
	}

	c = clientFor(t, k.Brokers)
	hold(t, c, protocol.Metadata) // it should have been brief
	hold(t, c, protocol.Heartbeat)
}

func TestSpareConnectionsCloseUnlessTheyAreNeededAgain(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	c := clientFor(t, k.Brokers)
	burst := func() {
		for _, release := range []func(){hold(t, c, protocol.Fetch), hold(t, c, protocol.Fetch), hold(t, c, protocol.Fetch), hold(t, c, protocol.Fetch)} {
			release()
		}
	}
	wantAfter := func(quiet time.Duration, want int) {
		t.Helper()
		b := c.pool.brokers[k.Brokers[0]]
		if b.trim(b.idle[len(b.idle)-1].idleSince.Add(quiet)); len(b.idle) != want {
			t.Fatalf("%d connections are left after %v, want %d", len(b.idle), quiet, want)
		}
	}
	burst()
	wantAfter(0, 4)
	wantAfter(10*time.Second, keptConns)
	burst()
	wantAfter(10*time.Second, 4)
	wantAfter(time.Minute, keptConns)
	wantAfter(maxIdleTime+time.Second, 0)
}
