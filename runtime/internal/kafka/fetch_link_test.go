package kafka

import (
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func requestTimeout(d time.Duration) func(*config.Kafka) {
	return func(cfg *config.Kafka) { cfg.RequestTimeout = d }
}

// slowListener's connections send 80 KB a second.
type slowListener struct{ net.Listener }

func (l slowListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	return slowConn{socket}, err
}

type slowConn struct{ net.Conn }

func (c slowConn) Write(b []byte) (int, error) {
	for piece := range slices.Chunk(b, 4000) {
		time.Sleep(time.Duration(len(piece)) * time.Second / 80_000)
		if _, err := c.Conn.Write(piece); err != nil {
			return 0, err
		}
	}
	return len(b), nil
}

func TestAnAnswerMayOutlastTheTimeoutWhileItKeepsComing(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.ListenFn(func(network, addr string) (net.Listener, error) {
		listener, err := net.Listen(network, addr)
		return slowListener{listener}, err
	}))
	topic := k.Topic(1)
	value := "0:0:" + strings.Repeat("x", 200_000)
	must(t, clientFor(t, k.Brokers).Produce(testContext(t), topic, 0, []Message{{Value: []byte(value)}})...)
	r := startReader(t, clientFor(t, k.Brokers, requestTimeout(time.Second)), roomy)
	r.addAll(topic, 1)
	r.read(1, 0, 1)
}

func TestLateAnswersNameTheTimeoutToRaise(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	topic := k.Topic(1)
	fill(k, topic, 1, 0, 5)
	intercept(k, kmsg.Fetch, func(kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.SleepControl(func() { time.Sleep(1500 * time.Millisecond) })
		return nil, nil, false
	})
	hasty := startReader(t, clientFor(t, k.Brokers, requestTimeout(200*time.Millisecond)), roomy)
	hasty.addAll(topic, 1)
	hasty.awaitTrouble(t, "raise kafka.request_timeout")
	must(t, hasty.stop())

	patient := startReader(t, clientFor(t, k.Brokers), roomy)
	patient.addAll(topic, 1)
	patient.read(1, 0, 5)
}

func TestBrokerWithoutOffsetForLeaderEpoch(t *testing.T) {
	t.Parallel()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetForLeaderEpoch.Int16(), -1)
	k := testenv.FakeKafka(t, kfake.NumBrokers(2), kfake.MaxVersions(versions))
	topic := k.Topic(1)
	fill(k, topic, 1, 0, 5)
	var checks atomic.Int32
	intercept(k, kmsg.OffsetForLeaderEpoch, func(kmsg.Request) (kmsg.Response, error, bool) {
		checks.Add(1)
		return nil, nil, false
	})
	r := startReader(t, clientFor(t, k.Brokers), roomy)
	r.addAll(topic, 1)
	r.read(1, 0, 5)
	must(t, k.Fake.MoveTopicPartition(topic, 0, 1-k.Fake.LeaderFor(topic, 0)))
	fill(k, topic, 1, 5, 5)
	r.read(1, 5, 5)
	if checks.Load() != 0 {
		t.Error("the broker was sent a request that it does not offer")
	}
}
