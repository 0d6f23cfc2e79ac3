package kafka

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestLeadersMoveAndBrokersGo(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.NumBrokers(3))
	topic := k.Topic(6)
	c := clientFor(t, k.Brokers, rareRefresh)
	r := startReader(t, c, roomy)
	r.addAll(topic, 6)
	for round := range 4 {
		fill(k, topic, 6, round*5, 5)
		if round == 3 {
			must(t, k.Fake.RemoveNode(k.Fake.LeaderFor(topic, 0)))
		} else {
			k.Fake.ShufflePartitionLeaders()
		}
		r.read(6, round*5, 5)
	}
}

func TestTruncationBelowThePosition(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.NumBrokers(2))
	topic := k.Topic(1)
	fill(k, topic, 1, 0, 10)
	r := startReader(t, clientFor(t, k.Brokers), roomy)
	r.addAll(topic, 1)
	r.read(1, 0, 10)

	intercept(k, kmsg.OffsetForLeaderEpoch, func(request *kmsg.OffsetForLeaderEpochRequest) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 7}},
		}}
		return response, nil, true
	})
	must(t, k.Fake.MoveTopicPartition(topic, 0, 1-k.Fake.LeaderFor(topic, 0)))
	if gone := r.next().Gone; gone == nil || gone.Resume != 7 || !strings.Contains(gone.Reason, "truncated to offset 7") {
		t.Fatalf("got %+v", gone)
	}
}

func TestPassingFetchErrorsLoseNothing(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	topic := k.Topic(1)
	fill(k, topic, 1, 0, 5)
	var hangUps atomic.Int32
	intercept(k, kmsg.Fetch, func(kmsg.Request) (kmsg.Response, error, bool) {
		return nil, errors.New("hang up"), hangUps.Add(1) < 3
	})
	// An offset that the log does hold must not be reported as gone.
	fault := k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.OffsetOutOfRange, Count: -1})
	r := startReader(t, clientFor(t, k.Brokers, rareRefresh), roomy)
	r.addAll(topic, 1)
	r.awaitTrouble(t, "Offset Out Of Range")
	fault.Remove()
	r.read(1, 0, 5)
	r.awaitTrouble(t, "")
}

func TestThrottledFetcherWaits(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	topic := k.Topic(1)
	fill(k, topic, 1, 0, 5)
	const throttle = 300 * time.Millisecond
	var throttledAt time.Time
	intercept(k, kmsg.Fetch, func(request *kmsg.FetchRequest) (kmsg.Response, error, bool) {
		if !throttledAt.IsZero() {
			if waited := time.Since(throttledAt); waited < throttle {
				t.Errorf("fetched again after %v", waited)
			}
			return nil, nil, false
		}
		throttledAt = time.Now()
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ThrottleMillis = int32(throttle.Milliseconds())
		return response, nil, true
	})
	r := startReader(t, clientFor(t, k.Brokers), roomy)
	r.addAll(topic, 1)
	r.read(1, 0, 5)
}

// The broker here never answers a poll for the idle partition.
func TestIdlePollDelaysNoOtherPartition(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	topic := k.Topic(2)
	var stuck atomic.Int32
	intercept(k, kmsg.Fetch, func(request *kmsg.FetchRequest) (kmsg.Response, error, bool) {
		idle := request.MaxWaitMillis > 0 && request.Topics[0].Partitions[0].Partition == 1
		if idle {
			stuck.Add(1)
		}
		return nil, nil, idle
	})
	r := startReader(t, clientFor(t, k.Brokers), roomy)
	r.Add(Assignment{TopicPartition: partitionOf(topic, 1), Epoch: 1})
	testenv.Eventually(t, "the idle poll", func() bool { return stuck.Load() == 1 })
	r.addAll(topic, 1)
	for i := range 10 {
		fill(k, topic, 1, i, 1)
		r.read(1, i, 1)
	}
	if stuck.Load() != 1 {
		t.Error("the records came only after the idle poll had been given up")
	}
}

func TestIdlePollsMergeAndDoNotSpin(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	const partitions = 6
	topic := k.Topic(partitions)
	var merged atomic.Int32
	intercept(k, kmsg.Fetch, func(request *kmsg.FetchRequest) (kmsg.Response, error, bool) {
		if len(request.Topics[0].Partitions) == partitions && request.MaxWaitMillis == int32(pollWait.Milliseconds()) {
			merged.Add(1)
		} else {
			merged.Store(0)
		}
		return nil, nil, false
	})
	r := startReader(t, clientFor(t, k.Brokers), roomy)
	for p := range int32(partitions) {
		r.Add(Assignment{TopicPartition: partitionOf(topic, p), Epoch: 1})
		time.Sleep(5 * pollLinger)
	}
	testenv.Eventually(t, "long polls of every partition, and nothing else", func() bool { return merged.Load() >= 2 })
}

func TestThousandPartitionsInASmallBudget(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.NumBrokers(2))
	topic := k.Topic(1000)
	fill(k, topic, 1000, 0, 2)
	c := clientFor(t, k.Brokers, rareRefresh)
	r := startReader(t, c, 256<<10)
	for _, a := range startMember(t, c, GroupConfig{Name: "group", Topics: []string{topic}}).await(1000) {
		r.Add(a)
	}
	r.read(1000, 0, 2)
	fill(k, topic, 1000, 2, 1)
	r.read(1000, 2, 1)
}

func TestOldBrokers(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.MaxVersions(kversion.V2_4_0()))
	c, ctx := clientFor(t, k.Brokers), testContext(t)
	must(t, k.Fake.CreateTopic("orders", 1, nil))
	must(t, c.Produce(ctx, "orders", 0, []Message{{Value: []byte("0:0:")}})...)
	m := startMember(t, c, GroupConfig{Name: "group", Topics: []string{"orders"}})
	held := m.await(1)[partitionOf("orders", 0)]
	r := startReader(t, c, roomy)
	r.Add(held)
	r.read(1, 0, 1)
	m.commit(held, 1, "")

	tooOld := testenv.FakeKafka(t, kfake.MaxVersions(kversion.V2_0_0()))
	_, err := clientFor(t, tooOld.Brokers).ClusterID(ctx)
	wantFatal(t, err, "Kafka 2.4 or later")
}

func TestSlowBrokerGetsItsTurnAtASmallBudget(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.NumBrokers(2))
	const batches = 40
	c, topic := clientFor(t, k.Brokers), k.Topic(2)
	for p := range int32(2) {
		must(t, k.Fake.MoveTopicPartition(topic, p, p))
	}
	for i := range 2 * batches {
		must(t, c.Produce(testContext(t), topic, uint32(i), []Message{{Value: make([]byte, 300<<10)}})...)
	}
	intercept(k, kmsg.Fetch, func(kmsg.Request) (kmsg.Response, error, bool) {
		if k.Fake.CurrentNode() == 1 {
			k.Fake.SleepControl(func() { time.Sleep(10 * time.Millisecond) })
		}
		return nil, nil, false
	})
	r := startReader(t, c, 256<<10)
	r.addAll(topic, 2)
	for range batches - 1 {
		chunk := r.next()
		if chunk.Partition == 1 {
			return
		}
		time.Sleep(30 * time.Millisecond) // a slow sink
		r.consume(chunk)
	}
	t.Error("the slow broker's partition was never read")
}
