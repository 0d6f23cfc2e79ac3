package kafka

import (
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestTheMeterCountsWhatAMemberWouldRead(t *testing.T) {
	t.Parallel()
	k := testenv.Kafka(t)
	read, unread, group := k.Topic(3), k.Topic(1), k.Name("group")
	fill(k, read, 3, 0, 10)
	fill(k, unread, 1, 0, 100)
	c, ctx := clientFor(t, k.Brokers), testContext(t)
	// Partition 1's commit is of a log that is gone, and partition 2 has none.
	must(t, c.AlterGroupOffsets(ctx, group, []GroupOffset{
		{TopicPartition: partitionOf(read, 0), Offset: 7}, {TopicPartition: partitionOf(read, 1), Offset: 50},
	}, nil))
	both := regexp.MustCompile("^(" + read + "|" + unread + ")$")
	for want, configs := range map[int64][]GroupConfig{
		23:  {{Topics: []string{read, "missing"}, ReadCommitted: true}, {Topics: []string{read, unread}, StartFromLatest: true}, {Regex: both, Exclude: []string{unread}}},
		123: {{Topics: []string{read, unread}}, {Regex: both, StartFromLatest: true}},
	} {
		for _, cfg := range configs {
			cfg.Name = group
			if lag, err := c.NewLagMeter(cfg).Measure(ctx); lag != want || err != nil {
				t.Errorf("%+v: got %d and %v, want %d", cfg, lag, err, want)
			}
		}
	}
	if _, err := c.NewLagMeter(GroupConfig{Name: group, Topics: []string{"missing"}}).Measure(ctx); !errors.Is(err, ErrUnknownTopic) {
		t.Errorf("with no topic, got %v", err)
	}
}

func TestABrokerThatIsCutOffGivesNoCurrentEnd(t *testing.T) {
	t.Parallel()
	s := newStaleCluster(t)
	fill(s.Cluster, s.topic, 1, 0, 5)
	r := startReader(t, clientFor(t, s.Brokers), roomy)
	r.addAll(s.topic, 1)
	r.read(1, 0, 5)
	s.show(nil, 1, 2)
	s.cutOff(5)
	testenv.Eventually(t, "the doubt", func() bool { return r.Doubt() != nil })
	doubted := time.Now()
	fill(s.Cluster, s.topic, 1, 5, 5)

	late := startReader(t, clientFor(t, s.Brokers), roomy)
	late.Add(Assignment{TopicPartition: s.tp, Epoch: 1, Offset: 5})
	testenv.Eventually(t, "the old leader's end", func() bool { _, known := late.End(s.tp); return known })
	if _, asOf, _ := late.DatedEnd(s.tp); !asOf.IsZero() {
		t.Errorf("a reader that never reached most brokers trusts the end as of %v", asOf)
	}
	testenv.Eventually(t, "a later fetch", func() bool {
		r.Fetcher.mu.Lock()
		defer r.Fetcher.mu.Unlock()
		return r.partitions[s.tp].endAsked.After(doubted)
	})
	if end, asOf, _ := r.DatedEnd(s.tp); end != 5 || asOf.IsZero() || asOf.After(doubted) {
		t.Errorf("the end is %d as of %v, and was in doubt from %v", end, asOf, doubted)
	}
	meter := clientFor(t, s.Brokers).NewLagMeter(GroupConfig{Name: "g", Topics: []string{s.topic}})
	if lag, err := meter.Measure(testContext(t)); !errors.Is(err, ErrUnconfirmed) {
		t.Errorf("the meter gave %d and %v", lag, err)
	}

	s.show(s.view(0), 1, 2)
	testenv.Eventually(t, "the true end", func() bool {
		end, asOf, _ := r.DatedEnd(s.tp)
		return end == 10 && asOf.After(doubted)
	})
}

func TestAPausedPartitionsEndStaysCurrent(t *testing.T) {
	t.Parallel()
	k := testenv.Kafka(t)
	tp := partitionOf(k.Topic(1), 0)
	fill(k, tp.Topic, 1, 0, 5)
	r := startReader(t, clientFor(t, k.Brokers), roomy)
	r.addAll(tp.Topic, 1)
	chunk := r.next()
	r.SetPaused(tp, true)
	r.consume(chunk)
	paused := time.Now()
	fill(k, tp.Topic, 1, 5, 5)
	testenv.Eventually(t, "the new end", func() bool {
		end, asOf, _ := r.DatedEnd(tp)
		return end == 10 && asOf.After(paused)
	})
}
