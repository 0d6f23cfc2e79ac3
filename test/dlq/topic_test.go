package dlq

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// sceneWithDLQ has a source topic, and a DLQ that was made by hand with these settings.
func sceneWithDLQ(t *testing.T, kafka *testenv.Cluster, partitions int, settings ...string) *scene {
	s := &scene{T: t, kafka: kafka, group: kafka.Name("group"), http: harness.NewDestination(t)}
	s.topic, s.dlq = kafka.Topic(partitions, "retention.ms=-1"), kafka.Topic(partitions, settings...)
	s.worker = harness.NewWorker(t, kafka, s.config("value: {format: json}"), "./cmd/holdfast-sink-http")
	return s
}

func (s *scene) awaitCommit(partition int32, want int64) {
	s.Helper()
	testenv.Eventually(s, fmt.Sprint("the commit of ", want), func() bool {
		offset, _ := s.kafka.Committed(s.group, s.topic, partition)
		return offset == want
	})
}

func TestALetterOfAnOldRecordOutlivesItsArrival(t *testing.T) {
	t.Parallel()
	oldRecordBecomesALetter(sceneWithDLQ(t, testenv.Kafka(t), 1, "retention.ms=604800000"))
}

func TestATopicThatRefusesOldTimestampsTakesTheLetter(t *testing.T) {
	t.Parallel()
	kafka := testenv.Kafka(t)
	if kafka.Fake == nil {
		oldRecordBecomesALetter(sceneWithDLQ(t, kafka, 1, "retention.ms=-1", "message.timestamp.before.max.ms=3600000"))
		return
	}
	s := sceneWithDLQ(t, kafka, 1, "retention.ms=-1") // the fake has no such limit
	kafka.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: s.dlq, Err: kerr.InvalidTimestamp})
	oldRecordBecomesALetter(s)
}

func oldRecordBecomesALetter(s *scene) {
	began, old := time.Now().Truncate(time.Millisecond), time.Now().Add(-8*24*time.Hour)
	s.kafka.Produce(&kgo.Record{Topic: s.topic, Value: []byte("not json"), Timestamp: old})
	s.worker.Start()
	s.awaitCommit(0, 1)
	if letters := s.kafka.ReadAll(s.dlq); len(letters) != 1 || letters[0].Timestamp.Before(began) {
		s.Fatalf("retention counts from a letter's timestamp, and the DLQ holds %+v", letters)
	}

	s.run(0, "show", "--json").wantText(fmt.Sprint(old.UnixMilli()))
	s.configure(`sink: {plugin: http, config: {url: "$URL", format: envelope}}`)
	if lines := s.replay(counts{Replayed: 1}); len(lines) != 1 || !strings.Contains(lines[0], fmt.Sprint(`"timestamp":`, old.UnixMilli())) {
		s.Errorf("replayed %q, want the timestamp %d", lines, old.UnixMilli())
	}
}

func TestATopicThatWouldDropALetterHoldsTheOffset(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, bad, good string }{
		{"cleanup.policy", "compact", "delete"},
		{"cleanup.policy", "compact,delete", "delete"},
		{"retention.ms", "1000", "-1"},
		{"retention.bytes", "0", "-1"},
	} {
		t.Run(c.name+"="+c.bad, func(t *testing.T) {
			t.Parallel()
			s := sceneWithDLQ(t, testenv.Kafka(t), 1, c.name+"="+c.bad)
			s.kafka.Produce(&kgo.Record{Topic: s.topic, Key: []byte("key"), Value: []byte("not json")})
			s.worker.Start()
			s.worker.Await("c", "the remedy", func(got status.Connector) bool { return strings.Contains(fmt.Sprint(got.Troubles), c.name) })
			if offset, _ := s.kafka.Committed(s.group, s.topic, 0); offset > 0 {
				t.Fatal("the record was committed")
			}
			if _, err := s.kafka.Admin().AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: c.name, Value: &c.good}}, s.dlq); err != nil {
				t.Fatal(err)
			}
			s.awaitCommit(0, 1)
			if letters := s.list().Letters; letters != 1 {
				t.Errorf("%d letters", letters)
			}
		})
	}
}

func TestATopicWhoseSettingsAreHiddenTakesLetters(t *testing.T) {
	t.Parallel()
	s := sceneWithDLQ(t, testenv.FakeKafka(t), 1)
	s.kafka.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	s.kafka.Produce(&kgo.Record{Topic: s.topic, Value: []byte("not json")})
	s.worker.Start()
	s.awaitCommit(0, 1)
	s.worker.AwaitLog("grant DescribeConfigs")
}

func TestARecordThatFitsOnlyCompressedBecomesALetter(t *testing.T) {
	t.Parallel()
	s := sceneWithDLQ(t, testenv.Kafka(t), 1, "max.message.bytes=1048588")
	var text strings.Builder
	for i := 0; text.Len() < 2_100_000; i++ {
		fmt.Fprintf(&text, "line %d;", i)
	}
	s.kafka.Produce(&kgo.Record{Topic: s.topic, Value: []byte(text.String())})
	s.worker.Start()
	s.awaitCommit(0, 1)
	if letters := s.kafka.ReadAll(s.dlq); len(letters) != 1 || string(letters[0].Value) != text.String() {
		t.Fatalf("%d letters, or an altered one", len(letters))
	}
	s.configure()
	s.want(s.replay(counts{Replayed: 1}), text.String())
}

type countingListener struct {
	net.Listener
	accepted *atomic.Int32
}

func (l countingListener) Accept() (net.Conn, error) {
	l.accepted.Add(1)
	return l.Listener.Accept()
}

func TestASteadyFlowOfLettersKeepsItsConnections(t *testing.T) {
	t.Parallel()
	const partitions, rounds = 32, 20
	var accepted atomic.Int32
	s := sceneWithDLQ(t, testenv.FakeKafka(t, kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		return countingListener{listener, &accepted}, err
	})), partitions)
	s.worker.Start()
	for round := range int64(rounds) {
		var records []*kgo.Record
		for p := range int32(partitions) {
			records = append(records, &kgo.Record{Topic: s.topic, Partition: p, Value: []byte("not json")})
		}
		s.kafka.Produce(records...)
		s.worker.Await("c", "the letters", func(c status.Connector) bool { return c.Totals.Settled() == (round+1)*partitions })
	}
	if got := accepted.Load(); got > 40 {
		t.Errorf("%d connections for %d rounds of letters", got, rounds)
	}
}
