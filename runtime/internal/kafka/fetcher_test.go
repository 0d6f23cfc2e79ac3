package kafka

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const roomy = 64 << 20

var fetchScenarios = map[string]scenario{
	"backlog, then fresh records":        backlogThenFreshRecords,
	"release in the middle of a chunk":   releaseInTheMiddleOfAChunk,
	"pause, remove and add":              pauseRemoveAndAdd,
	"aborted transactions":               abortedTransactions,
	"batches bigger than the budget":     batchesBiggerThanTheBudget,
	"offset out of range":                offsetOutOfRange,
	"topic deleted and made again":       topicDeletedAndMadeAgain,
	"several topics share one response":  severalTopicsShareOneResponse,
	"a long poll leaves the end current": aLongPollLeavesTheEndCurrent,
}

func TestFetcher(t *testing.T) {
	t.Parallel()
	runScenarios(t, fakeCluster, fetchScenarios)
}

func backlogThenFreshRecords(t *testing.T, k *testenv.Cluster) {
	topic := k.Topic(8)
	fill(k, topic, 8, 0, 200)
	r := startReader(t, clientFor(t, k.Brokers, rareRefresh), roomy)
	r.addAll(topic, 8)
	r.read(8, 0, 200)
	for i := 200; i < 210; i++ {
		fill(k, topic, 8, i, 1)
		r.read(8, i, 1)
	}
	if end, known := r.End(partitionOf(topic, 3)); end != 210 || !known {
		t.Errorf("End is %d, %t", end, known)
	}
}

func releaseInTheMiddleOfAChunk(t *testing.T, k *testenv.Cluster) {
	topic := k.Topic(1)
	fill(k, topic, 1, 0, 10)
	r := startReader(t, clientFor(t, k.Brokers), roomy)
	r.addAll(topic, 1)
	r.next().Release(0, -1)
	chunk := r.next()
	chunk.Release(4, -1)
	chunk.Release(9, -1)
	r.read(1, 4, 6)
}

func pauseRemoveAndAdd(t *testing.T, k *testenv.Cluster) {
	topic := k.Topic(1)
	tp := partitionOf(topic, 0)
	fill(k, topic, 1, 0, 1)
	r := startReader(t, clientFor(t, k.Brokers), roomy)
	r.addAll(topic, 1)
	awaitEnd := func(want int64) {
		testenv.Eventually(t, "a fresh End", func() bool { end, _ := r.End(tp); return end == want })
		if chunk := r.takeChunk(); chunk != nil {
			t.Fatalf("a chunk from offset %d came while the partition was held or paused", chunk.From)
		}
	}

	held := r.next()
	fill(k, topic, 1, 1, 1)
	awaitEnd(2)
	r.SetPaused(tp, true)
	r.consume(held)
	fill(k, topic, 1, 2, 1)
	awaitEnd(3)
	r.SetPaused(tp, false)

	stale := r.next()
	r.Remove(tp)
	if _, known := r.End(tp); known {
		t.Error("End is known after Remove")
	}
	r.Add(Assignment{TopicPartition: tp, Epoch: 2, Offset: 2})
	stale.Release(0, -1)
	if chunk := r.next(); chunk.Epoch != 2 || !slices.Equal(r.consume(chunk), []string{"0:2:"}) {
		t.Errorf("after Add: epoch %d from offset %d", chunk.Epoch, chunk.From)
	}
	testenv.Eventually(t, "the budget's return", func() bool { return r.charged() == 0 })
}

func (r *reader) charged() int64 {
	r.Fetcher.mu.Lock()
	defer r.Fetcher.mu.Unlock()
	return r.buffered
}

func abortedTransactions(t *testing.T, k *testenv.Cluster) {
	topic := k.TransactionalTopic(true)
	var want, got []string
	for _, record := range k.ReadAll(topic) {
		if bytes.HasPrefix(record.Value, []byte("visible")) {
			want = append(want, string(record.Value))
		}
	}
	r := startReader(t, clientFor(t, k.Brokers), roomy)
	r.addAll(topic, 1)
	for len(got) < len(want) {
		got = append(got, r.consume(r.next())...)
	}
	if !slices.Equal(got, want) {
		t.Errorf("read %q, want %q", got, want)
	}
}

func batchesBiggerThanTheBudget(t *testing.T, k *testenv.Cluster) {
	const partitions, each, size, budget = 6, 3, 300 << 10, 100 << 10
	topic := k.Topic(partitions)
	c := clientFor(t, k.Brokers)
	for p := range partitions {
		for i := range each {
			value := fmt.Sprintf("%d:%d:%s", p, i, strings.Repeat("x", size))
			must(t, c.Produce(testContext(t), topic, uint32(p), []Message{{Value: []byte(value)}})...)
		}
	}
	r := startReader(t, c, budget)
	r.addAll(topic, partitions)
	turns := map[int32]int{}
	for turn := range partitions * each {
		chunk := r.next()
		if charged := r.charged(); charged > budget+size*5/4 {
			t.Fatalf("%d bytes are held", charged)
		}
		turns[chunk.Partition] += len(r.consume(chunk))
		if turn == 2*partitions && len(turns) < partitions {
			t.Errorf("after %d chunks only these partitions have had a turn: %v", turn, turns)
		}
	}
}

func offsetOutOfRange(t *testing.T, k *testenv.Cluster) {
	topic := k.Topic(1)
	tp := partitionOf(topic, 0)
	fill(k, topic, 1, 0, 10)
	var upTo kadm.Offsets
	upTo.AddOffset(topic, 0, 6, -1)
	_, err := k.Admin().DeleteRecords(testContext(t), upTo)
	must(t, err)
	r := startReader(t, clientFor(t, k.Brokers, rareRefresh), roomy)
	for offset, reason := range map[int64]string{2: "offsets 2 to 5 were removed", 50: "beyond the log's end"} {
		r.Add(Assignment{TopicPartition: tp, Epoch: 1, Offset: offset})
		chunk := r.next()
		if g := chunk.Gone; g == nil || g.Start != 6 || g.End != 10 || g.Resume != 6 || !strings.Contains(g.Reason, reason) || chunk.From != offset {
			t.Fatalf("at offset %d: %+v", offset, g)
		}
		chunk.Release(offset, -1)
	}
	r.Add(Assignment{TopicPartition: tp, Epoch: 1, Offset: 6})
	r.read(1, 6, 4)
}

// The new log is longer than the old, so the old position is valid in it, and wrong.
func topicDeletedAndMadeAgain(t *testing.T, k *testenv.Cluster) {
	topic := k.Topic(1)
	fill(k, topic, 1, 0, 1)
	c := clientFor(t, k.Brokers, rareRefresh)
	r := startReader(t, c, roomy)
	r.addAll(topic, 1)
	held := r.next()

	k.DeleteTopic(topic)
	k.CreateTopic(topic, 1)
	fresh := k.Client()
	for i := range 5 {
		must(t, fresh.ProduceSync(testContext(t), &kgo.Record{Topic: topic, Value: fmt.Appendf(nil, "0:%d:", i)}).FirstErr())
	}
	r.consume(held)
	gone := r.next().Gone
	ranges, err := c.Ranges(testContext(t), []string{topic}, true)
	must(t, err)
	if gone == nil || !strings.Contains(gone.Reason, "made again") || gone.End != 5 || gone.TopicID != ranges[0].TopicID {
		t.Fatalf("got %+v", gone)
	}
	r.Add(Assignment{TopicPartition: partitionOf(topic, 0), Epoch: 2, TopicID: gone.TopicID, Offset: gone.Resume})
	r.read(1, 0, 5)
}

func severalTopicsShareOneResponse(t *testing.T, k *testenv.Cluster) {
	topics := []string{k.Topic(3), k.Topic(3)}
	r := startReader(t, clientFor(t, k.Brokers), roomy)
	for p := range int32(3) {
		for _, topic := range topics {
			r.Add(Assignment{TopicPartition: partitionOf(topic, p), Epoch: 1})
		}
	}
	for _, topic := range topics {
		fill(k, topic, 3, 0, 4)
	}
	r.read(6, 0, 4)
}
