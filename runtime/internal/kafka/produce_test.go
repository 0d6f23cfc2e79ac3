package kafka

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

var adminScenarios = map[string]scenario{
	"messages arrive exactly":        messagesArriveExactly,
	"oversized message stands alone": oversizedMessageStandsAlone,
	"missing topic":                  missingTopic,
	"offsets from outside the group": offsetsFromOutsideTheGroup,
	"ranges follow the isolation":    rangesFollowTheIsolation,
}

func TestProduceAndAdmin(t *testing.T) {
	t.Parallel()
	runScenarios(t, fakeCluster, adminScenarios)
}

func messagesArriveExactly(t *testing.T, k *testenv.Cluster) {
	topic := k.Topic(3, "retention.ms=-1")
	sent := []Message{
		{},
		{Key: []byte{}, Value: []byte{}, Timestamp: time.UnixMilli(0)},
		{Key: []byte("k"), Value: []byte{0, 255}, Timestamp: time.UnixMilli(1_700_000_000_123), Headers: []connectors.Header{
			{Key: "null"}, {Key: "empty", Value: []byte{}}, {Key: "", Value: []byte("v")}, {Key: "null", Value: []byte("again")},
		}},
	}
	must(t, clientFor(t, k.Brokers).Produce(testContext(t), topic, 5, sent)...)
	var got []Message
	for _, record := range k.ReadAll(topic) {
		m := Message{Key: record.Key, Value: record.Value}
		if ms := record.Timestamp.UnixMilli(); ms != noTimestamp {
			m.Timestamp = time.UnixMilli(ms)
		}
		for _, h := range record.Headers {
			m.Headers = append(m.Headers, connectors.Header(h))
		}
		if got = append(got, m); record.Partition != 2 {
			t.Errorf("went to partition %d", record.Partition)
		}
	}
	if !reflect.DeepEqual(got, sent) {
		t.Errorf("got  %#v\nwant %#v", got, sent)
	}
}

func oversizedMessageStandsAlone(t *testing.T, k *testenv.Cluster) {
	topic := k.Topic(1, "max.message.bytes=100000")
	var messages []Message
	var want, got []byte
	oversized := map[int]int{3: 200_000, 30: 1_500_000}
	for i := range 40 {
		size, big := oversized[i]
		if !big {
			size, want = 30_000, append(want, byte(i))
		}
		messages = append(messages, Message{Value: bytes.Repeat([]byte{byte(i)}, size)})
	}
	for i, err := range clientFor(t, k.Brokers).Produce(testContext(t), topic, 0, messages) {
		if _, big := oversized[i]; !big {
			must(t, err)
		} else if !errors.Is(err, ErrMessageTooLarge) || !strings.Contains(err.Error(), "max.message.bytes") {
			t.Errorf("message %d: %v", i, err)
		}
	}
	for _, record := range k.ReadAll(topic) {
		got = append(got, record.Value[0])
	}
	if !bytes.Equal(got, want) {
		t.Errorf("the topic holds %v", got)
	}
}

func missingTopic(t *testing.T, k *testenv.Cluster) {
	c, ctx, topic := clientFor(t, k.Brokers), testContext(t), k.Name("dlq")
	if err := c.Produce(ctx, topic, 0, []Message{{}})[0]; !errors.Is(err, ErrUnknownTopic) {
		t.Errorf("Produce: %v", err)
	}
	if _, err := c.Ranges(ctx, []string{topic}, true); !errors.Is(err, ErrUnknownTopic) {
		t.Errorf("Ranges: %v", err)
	}
	must(t, c.CreateTopic(ctx, topic, map[string]string{"retention.ms": "123456789"}), c.CreateTopic(ctx, topic, nil))
	must(t, c.Produce(ctx, topic, 0, []Message{{}})...)
	described, err := k.Admin().DescribeTopicConfigs(ctx, topic)
	must(t, err)
	for _, setting := range described[0].Configs {
		if setting.Key == "retention.ms" && setting.MaybeValue() != "123456789" {
			t.Errorf("retention.ms is %s", setting.MaybeValue())
		}
	}
	if id, err := c.ClusterID(ctx); id == "" {
		t.Errorf("no cluster id: %v", err)
	}
}

func offsetsFromOutsideTheGroup(t *testing.T, k *testenv.Cluster) {
	c, ctx, topic, group := clientFor(t, k.Brokers), testContext(t), k.Topic(2), k.Name("group")
	check := func(want ...GroupOffset) {
		t.Helper()
		if got, err := c.GroupOffsets(ctx, group); err != nil || !slices.Equal(got, want) {
			t.Fatalf("the offsets are %v, %v; want %v", got, err, want)
		}
	}
	check()
	if members, err := c.GroupMembers(ctx, group); len(members) != 0 || err != nil {
		t.Errorf("a group that does not exist has members %v, %v", members, err)
	}
	offsets := []GroupOffset{{partitionOf(topic, 0), 3, "note", Seen{3, 0}}, {partitionOf(topic, 1), 4, "", Seen{4, -1}}}
	first := []TopicPartition{offsets[0].TopicPartition}
	must(t, c.AlterGroupOffsets(ctx, group, nil, first), c.AlterGroupOffsets(ctx, group, offsets, nil))
	check(offsets...)

	m := startMember(t, c, GroupConfig{Name: group, Topics: []string{topic}})
	m.await(2)
	members, err := c.GroupMembers(ctx, group)
	if err != nil || len(members) != 1 || members[0].ClientID != "holdfast" || !slices.Equal(members[0].Partitions, sortedPartitions(m.holding())) {
		t.Errorf("the members are %+v, %v", members, err)
	}
	for _, err := range []error{c.AlterGroupOffsets(ctx, group, offsets, nil), c.AlterGroupOffsets(ctx, group, nil, first)} {
		if !errors.Is(err, ErrGroupActive) {
			t.Errorf("with a member: %v", err)
		}
	}
	must(t, m.stop(), c.AlterGroupOffsets(ctx, group, nil, first))
	check(offsets[1])
}

func rangesFollowTheIsolation(t *testing.T, k *testenv.Cluster) {
	c, topics := clientFor(t, k.Brokers), []string{k.TransactionalTopic(true)}
	stable, err := c.Ranges(testContext(t), topics, true)
	must(t, err)
	all, err := c.Ranges(testContext(t), topics, false)
	must(t, err)
	if stable[0].Start != 0 || stable[0].End == 0 || stable[0].End >= all[0].End {
		t.Errorf("read committed: %+v; uncommitted: %+v", stable, all)
	}
}

func TestFailedProduceSendsNothingAfterIt(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.NumBrokers(2))
	c, ctx, topic := clientFor(t, k.Brokers, rareRefresh), testContext(t), k.Topic(1)
	intercept(k, kmsg.Produce, func(request *kmsg.ProduceRequest) (kmsg.Response, error, bool) {
		if request.Acks != -1 {
			t.Errorf("acks is %d", request.Acks)
		}
		return nil, nil, false
	})
	k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas})
	large := Message{Value: make([]byte, maxProduceBatch*2/3)}
	for _, err := range c.Produce(ctx, topic, 0, []Message{large, large}) {
		if err == nil || IsFatal(err) || !strings.Contains(err.Error(), "min.insync.replicas") {
			t.Errorf("got %v", err)
		}
	}
	if held := len(k.ReadAll(topic)); held != 0 {
		t.Errorf("%d messages were written", held)
	}

	must(t, c.Produce(ctx, topic, 0, []Message{{}})...)
	must(t, k.Fake.MoveTopicPartition(topic, 0, 1-k.Fake.LeaderFor(topic, 0)))
	if err := c.Produce(ctx, topic, 0, []Message{{}})[0]; err == nil {
		t.Error("the former leader took a message")
	}
	must(t, c.Produce(ctx, topic, 0, []Message{{}})...)
}

func TestBrokerThatRefusesZstdGetsPlainBatches(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	topic := k.Topic(1)
	k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.UnsupportedCompressionType})
	for range 2 {
		must(t, clientFor(t, k.Brokers).Scatter(testContext(t), topic, []uint32{0}, []Message{{Value: make([]byte, 1000)}})...)
	}
	if got := k.ReadAll(topic); len(got) != 2 || got[0].Attrs.CompressionType() != 0 || got[1].Attrs.CompressionType() != zstdAttribute {
		t.Errorf("want a plain record and then one in zstd, got %d", len(got))
	}
}

func TestSilentBrokerCostsOneTimeOutAndNotOneForEachPartition(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	topic := k.Topic(3 * producesPerBroker)
	c := clientFor(t, k.Brokers, func(cfg *config.Kafka) { cfg.RequestTimeout = time.Second })
	var requests atomic.Int32
	intercept(k, kmsg.Produce, func(kmsg.Request) (kmsg.Response, error, bool) {
		requests.Add(1)
		return nil, nil, true
	})
	var spreads []uint32
	for i := range uint32(3 * producesPerBroker) {
		spreads = append(spreads, i)
	}
	if errs := c.Scatter(testContext(t), topic, spreads, make([]Message, len(spreads))); slices.Contains(errs, nil) || requests.Load() > producesPerBroker {
		t.Errorf("%d requests, and the errors %v", requests.Load(), errs)
	}
}
