//go:build real

package kafka

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// Node 2 copies from node 1 through a link that the test can cut.
const rackProperties = `
broker.rack=rack@NODE@
replica.selector.class=org.apache.kafka.common.replica.RackAwareReplicaSelector
replica.lag.time.max.ms=2000
replica.fetch.wait.max.ms=100
replica.fetch.backoff.ms=100
inter.broker.listener.name=COPY
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,COPY:PLAINTEXT
1:listeners=PLAINTEXT://127.0.0.1:@PORT@,COPY://127.0.0.1:@PORT1@,CONTROLLER://127.0.0.1:@CONTROLLER_PORT@
2:listeners=PLAINTEXT://127.0.0.1:@PORT@,COPY://127.0.0.1:@PORT1@
1:advertised.listeners=PLAINTEXT://127.0.0.1:@PORT@,COPY://%s
2:advertised.listeners=PLAINTEXT://127.0.0.1:@PORT@,COPY://127.0.0.1:@PORT1@
`

// relay forwards connections to an address. While cut is locked, it passes on no answers.
type relay struct {
	net.Listener
	to  atomic.Value
	cut sync.RWMutex
}

func (r *relay) serve() {
	for {
		near, err := r.Accept()
		if err != nil {
			return
		}
		addr, _ := r.to.Load().(string)
		far, err := net.Dial("tcp", addr)
		if err != nil {
			_ = near.Close()
			continue
		}
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		go func() { _, _ = io.Copy(gatedWriter{near, &r.cut}, far); _ = near.Close() }()
	}
}

type gatedWriter struct {
	io.Writer
	gate *sync.RWMutex
}

func (w gatedWriter) Write(b []byte) (int, error) {
	w.gate.RLock()
	defer w.gate.RUnlock()
	return w.Writer.Write(b)
}

func TestRealFetchFromFollower(t *testing.T) {
	t.Parallel()
	testenv.Require(t, "HOLDFAST_TEST_KAFKA_CLASSPATH")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	link := &relay{Listener: listener}
	dir := startKafka(t, fmt.Sprintf(rackProperties, link.Addr()), "KAFKA_NODES=2", "KAFKA_VOTERS=1")
	leader, follower := listeners(t, dir, 1)["PORT"], listeners(t, dir, 2)["PORT"]
	link.to.Store(listeners(t, dir, 1)["PORT1"])
	go link.serve()

	k, topic := testenv.KafkaAt(t, leader), "orders"
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1, 2}}},
	}}
	_, err = create.RequestWith(testContext(t), k.Client())
	must(t, err)
	fill(k, topic, 1, 0, 10)

	tp := partitionOf(topic, 0)
	r := startReader(t, clientFor(t, k.Brokers, inRack("rack2")), roomy)
	r.addAll(topic, 1)
	r.read(1, 0, 10)
	r.awaitFollower(tp, follower)
	fill(k, topic, 1, 10, 10)
	r.read(1, 10, 10)

	t.Log("the follower stops copying, and goes on answering")
	r.awaitFollower(tp, follower)
	link.cut.Lock()
	mend := sync.OnceFunc(link.cut.Unlock)
	defer mend()
	fill(k, topic, 1, 20, 10)
	r.read(1, 20, 10)
	r.awaitFollower(tp, "")

	t.Log("it catches up, and then dies")
	mend()
	r.awaitFollower(tp, follower)
	text, err := os.ReadFile(filepath.Join(dir, "2", "pid"))
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(t, err, syscall.Kill(pid, syscall.SIGKILL))
	fill(k, topic, 1, 30, 10)
	r.read(1, 30, 10)
	r.awaitTrouble(t, "")
}
