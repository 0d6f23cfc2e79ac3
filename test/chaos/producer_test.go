//go:build chaos

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	tick           = 50 * time.Millisecond
	recordsPerTick = 10
	keyCount       = 50 // for each producer and partition
	// malformedMark goes before a value, so that it is not JSON.
	malformedMark = "!"
)

// source makes records for a range of keys, of which a few are hot. A key
// names its partition, so that it stays there when the topic grows.
type source struct {
	partitions *atomic.Int32
	dice       *rand.Rand
	firstKey   int
	last       map[string]int64
}

func (r *run) newSource(firstKey int) *source {
	return &source{partitions: &r.partitions, dice: rand.New(rand.NewPCG(uint64(firstKey), *seed)), firstKey: firstKey, last: map[string]int64{}}
}

func (s *source) anyKind() kind {
	switch n := s.dice.IntN(300); {
	case n == 0:
		return malformed
	case n == 1:
		return refused
	case n < 15:
		return noise
	}
	return good
}

func (s *source) next(k kind) (record, *kgo.Record) {
	partition := s.dice.Int32N(s.partitions.Load())
	key := fmt.Sprintf("key-%d-%d", partition, s.firstKey+s.dice.IntN(1+s.dice.IntN(keyCount)))
	s.last[key]++
	rec := record{Key: key, Seq: s.last[key], Kind: k, Amount: s.dice.Int64()}
	value, _ := json.Marshal(rec)
	if k == malformed {
		value = append([]byte(malformedMark), value...)
	}
	region := kgo.RecordHeader{Key: "region", Value: []byte([]string{"east", "west"}[s.dice.IntN(2)])}
	return rec, &kgo.Record{Topic: topic, Partition: partition, Key: []byte(key), Value: value, Headers: []kgo.RecordHeader{region}}
}

// produce runs a plain and a transactional producer, both idempotent and with
// acks from all replicas. stop returns the records that Kafka acknowledged.
func (r *run) produce() (stop func() []record) {
	var (
		running             sync.WaitGroup
		plain, transactions []record
	)
	producing, cancel := context.WithCancel(r.ctx)
	client := r.kafka.Client(producerOptions...)
	running.Go(func() { plain = r.produceSteadily(producing, client) })
	running.Go(func() { transactions = r.produceTransactions(producing) })
	stop = func() []record {
		cancel()
		running.Wait()
		return append(plain, transactions...)
	}
	r.Cleanup(func() { stop() })
	return stop
}

// Short timeouts take a producer off a frozen broker.
var producerOptions = []kgo.Opt{
	kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProduceRequestTimeout(2 * time.Second), kgo.RequestTimeoutOverhead(2 * time.Second),
	kgo.MetadataMinAge(250 * time.Millisecond), kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.ManualPartitioner()),
}

func (r *run) produceSteadily(producing context.Context, client *kgo.Client) []record {
	var (
		mu           sync.Mutex
		acknowledged []record
	)
	s := r.newSource(0)
	for producing.Err() == nil && r.sleep(tick) {
		for range recordsPerTick {
			rec, message := s.next(s.anyKind())
			client.Produce(r.ctx, message, func(_ *kgo.Record, err error) {
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					acknowledged = append(acknowledged, rec)
					r.lastWritten.Store(max(r.lastWritten.Load(), message.Partition))
				} else {
					client.ForceMetadataRefresh() // The partition may be new to it.
				}
			})
		}
	}
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	if err := client.Flush(ctx); err != nil && r.ctx.Err() == nil {
		r.Errorf("flushing the producer: %v", err)
	}
	mu.Lock()
	defer mu.Unlock()
	return acknowledged
}

// produceTransactions aborts every second one. The log decides about one that
// fails, and a new client fences it.
func (r *run) produceTransactions(producing context.Context) (acknowledged []record) {
	s := r.newSource(keyCount)
	for producing.Err() == nil {
		client, err := kgo.NewClient(append([]kgo.Opt{
			kgo.SeedBrokers(r.kafka.Brokers...), kgo.DisableClientMetrics(), kgo.TransactionalID(r.name), kgo.TransactionTimeout(5 * time.Second),
		}, producerOptions...)...)
		if err != nil {
			r.Error(err)
			return acknowledged
		}
		for n := 0; err == nil && producing.Err() == nil && r.sleep(time.Second); n++ {
			var committed []record
			committed, err = r.transact(client, s, n%2 == 0)
			acknowledged = append(acknowledged, committed...)
		}
		client.Close()
	}
	return acknowledged
}

func (r *run) transact(client *kgo.Client, s *source, commit bool) ([]record, error) {
	ctx, cancel := context.WithTimeout(r.ctx, 10*time.Second)
	defer cancel()
	if err := client.BeginTransaction(); err != nil {
		return nil, err
	}
	records, messages := make([]record, 6), make([]*kgo.Record, 6)
	for i := range records {
		k := aborted
		if commit {
			k = s.anyKind()
		}
		records[i], messages[i] = s.next(k)
	}
	if err := client.ProduceSync(ctx, messages...).FirstErr(); err != nil {
		return nil, err
	}
	if err := client.EndTransaction(ctx, kgo.TransactionEndTry(commit)); err != nil || !commit {
		return nil, err
	}
	return records, nil
}
