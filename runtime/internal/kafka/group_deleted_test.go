package kafka

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestATopicMadeAgainWithoutIDsIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.MaxVersions(kversion.V2_4_0()))
	topic := k.Topic(1)
	fill(k, topic, 1, 0, 5)
	m := startMember(t, clientFor(t, k.Brokers), GroupConfig{Name: "g", Topics: []string{topic}, StartFromLatest: true})
	m.await(1)
	k.DeleteTopic(topic)
	m.await(0)
	k.CreateTopic(topic, 1)
	fill(testenv.KafkaAt(t, k.Brokers...), topic, 1, 0, 10)
	for _, a := range m.await(1) {
		if a.Offset != 0 {
			t.Errorf("it starts at %d", a.Offset)
		}
	}
}

func TestADeletionIsReportedFromTheLastViewIfNoBrokerConfirmsIt(t *testing.T) {
	t.Parallel()
	k, gone := testenv.FakeKafka(t), partitionOf("gone", 0)
	var deleted []TopicPartition
	g := clientFor(t, k.Brokers).NewGroup(GroupConfig{Topics: []string{gone.Topic}, OnDeleted: func(parts []TopicPartition) { deleted = parts }}, struct{ Listener }{})
	view, err := g.lookAtTopics(testContext(t))
	must(t, err)
	g.view, g.owned[gone] = view, &ownership{}
	k.Fake.Close()
	if moving := g.reportDeleted(testContext(t), []TopicPartition{gone}); len(moving) != 0 || len(deleted) != 1 {
		t.Errorf("%v move, and %v are deleted", moving, deleted)
	}
}

func TestADeadBrokerHidesNoMissingACL(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	dead := testenv.FakeKafka(t)
	dead.Fake.Close()
	if _, err := clientFor(t, append(k.Brokers, dead.Brokers...)).findCoordinator(testContext(t), "g", time.Minute); !IsFatal(err) {
		t.Errorf("got %v", err)
	}
}
