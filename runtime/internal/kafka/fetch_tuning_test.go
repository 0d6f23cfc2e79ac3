package kafka

import (
	"crypto/rand"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func tuned(t config.Fetch) func(*config.Kafka) {
	return func(cfg *config.Kafka) { cfg.Fetch = t }
}

func TestFetchSettingsReachTheBroker(t *testing.T) {
	t.Parallel()
	type sizes struct{ waitMs, least, most, each int32 }
	const kib, mib = 1 << 10, 1 << 20
	large := config.Fetch{MaxWait: 3 * time.Second, MinBytes: 6 * mib, MaxBytes: 64 * mib, PartitionMaxBytes: 32 * mib}
	for name, c := range map[string]struct {
		tuning        config.Fetch
		budget        int64
		backlog, poll sizes
	}{
		"defaults": {config.Fetch{}, roomy, sizes{0, 1, mib, mib}, sizes{500, 1, 4 * mib, mib}},
		"small": {config.Fetch{MaxWait: 50 * time.Millisecond, MinBytes: 100, MaxBytes: 8 * kib, PartitionMaxBytes: 2 * kib}, roomy,
			sizes{0, 1, 2 * kib, 2 * kib}, sizes{50, 100, 8 * kib, 2 * kib}},
		"only max_bytes":      {config.Fetch{MaxBytes: 8 * kib}, roomy, sizes{0, 1, 8 * kib, 8 * kib}, sizes{500, 1, 8 * kib, 8 * kib}},
		"large":               {large, 256 * mib, sizes{0, 1, 32 * mib, 32 * mib}, sizes{3000, 6 * mib, 6 * mib, 6 * mib}},
		"large, short memory": {large, 4 * mib, sizes{0, 1, 2 * mib, 2 * mib}, sizes{3000, mib + 1, mib + 1, mib + 1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := testenv.FakeKafka(t)
			topic := k.Topic(1)
			fill(k, topic, 1, 0, 5)
			var mu sync.Mutex
			var asked []sizes
			intercept(k, kmsg.Fetch, func(r *kmsg.FetchRequest) (kmsg.Response, error, bool) {
				mu.Lock()
				defer mu.Unlock()
				asked = append(asked, sizes{r.MaxWaitMillis, r.MinBytes, r.MaxBytes, r.Topics[0].Partitions[0].PartitionMaxBytes})
				return nil, nil, false
			})
			r := startReader(t, clientFor(t, k.Brokers, tuned(c.tuning)), c.budget)
			r.addAll(topic, 1)
			r.read(1, 0, 5)
			testenv.Eventually(t, "a poll", func() bool {
				mu.Lock()
				defer mu.Unlock()
				last := asked[len(asked)-1]
				if last.waitMs > 0 && (asked[0] != c.backlog || last != c.poll) {
					t.Errorf("asked for %+v, want %+v and then %+v", asked, c.backlog, c.poll)
				}
				return last.waitMs > 0
			})
		})
	}
}

// The broker holds the first records back, and the lag has to show them meanwhile.
func aLongPollLeavesTheEndCurrent(t *testing.T, k *testenv.Cluster) {
	topic := k.Topic(1)
	c := clientFor(t, k.Brokers, tuned(config.Fetch{MaxWait: time.Minute, MinBytes: 64 << 10}))
	r := startReader(t, c, roomy)
	r.addAll(topic, 1)
	testenv.Eventually(t, "the poll", func() bool {
		r.Fetcher.mu.Lock()
		defer r.Fetcher.mu.Unlock()
		for _, b := range r.brokers {
			if b.polls > 0 {
				return true
			}
		}
		return false
	})
	fill(k, topic, 1, 0, 5)
	written := time.Now()
	testenv.Eventually(t, "the new end", func() bool {
		end, asOf, _ := r.DatedEnd(partitionOf(topic, 0))
		return end == 5 && asOf.After(written)
	})
	if r.takeChunk() != nil {
		t.Fatal("less than min_bytes was fetched before max_wait")
	}
	value := append([]byte("0:5:"), make([]byte, 100<<10)...)
	rand.Read(value[4:])
	must(t, c.Produce(testContext(t), topic, 0, []Message{{Value: value}})...)
	r.read(1, 0, 6)
	if _, asOf, _ := r.DatedEnd(partitionOf(topic, 0)); asOf.Before(written) {
		t.Error("the poll's answer made the end look older")
	}
}

func TestFetchCuts(t *testing.T) {
	const budget = 8 << 20
	for want, tuning := range map[string]config.Fetch{
		"[]": {MinBytes: 2 << 20, PartitionMaxBytes: 4 << 20},
		"[{max_bytes the connector's memory cuts this to 4.0 MiB; raise memory_limit, or lower this}]":           {MaxBytes: 50 << 20},
		"[{min_bytes the connector's memory cuts this to 2.0 MiB; raise memory_limit, or lower this}]":           {MinBytes: 3 << 20},
		"[{partition_max_bytes the connector's memory cuts this to 4.0 MiB; raise memory_limit, or lower this}]": {PartitionMaxBytes: 32 << 20},
		"[{partition_max_bytes fetch.max_bytes cuts this to 1.0 MiB; raise it}]":                                 {MaxBytes: 1 << 20, PartitionMaxBytes: 2 << 20},
	} {
		if got := fmt.Sprint(FetchCuts(tuning, budget)); got != want {
			t.Errorf("%+v: got %s, want %s", tuning, got, want)
		}
	}
}
