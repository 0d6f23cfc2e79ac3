package testenv

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The topics made here have one partition each, in a shape that consumers misread.

// TransactionalTopic makes a topic of committed, aborted and interleaved
// transactions. With leaveOpen, one more stays open until the test ends, ahead
// of a plain record; without, the log ends in an abort marker. A value starts
// with "visible" if a read_committed consumer sees it, and otherwise "hidden".
func (c *Cluster) TransactionalTopic(leaveOpen bool) string {
	c.t.Helper()
	topic := c.Topic(1)
	transactional := func(codec kgo.CompressionCodec) *producer {
		return c.producer(topic, codec, kgo.TransactionalID(c.Name("txn")), kgo.TransactionTimeout(10*time.Minute))
	}
	a, b := transactional(kgo.NoCompression()), transactional(kgo.Lz4Compression())
	plain := c.producer(topic, kgo.NoCompression())

	a.begin().send("visible", 3).end(kgo.TryCommit)
	a.begin().send("hidden", 2).end(kgo.TryAbort)
	a.begin().send("visible", 2)
	b.begin().send("hidden", 3)
	plain.send("visible", 1)
	a.send("visible", 1)
	b.send("hidden", 2)
	a.end(kgo.TryCommit)
	a.begin().send("hidden", 1)
	b.end(kgo.TryAbort)
	b.begin().send("visible", 4)
	a.end(kgo.TryAbort)
	b.end(kgo.TryCommit)
	a.begin().send("hidden", 2).end(kgo.TryAbort)

	// Markers are written after a transaction's end has been acknowledged.
	const records, markers = 21, 7
	Eventually(c.t, "the transaction markers of "+topic, func() bool {
		ctx, cancel := patiently()
		defer cancel()
		stable, err := c.Admin().ListCommittedOffsets(ctx, topic)
		return err == nil && stable[topic][0].Offset == records+markers
	})
	if leaveOpen {
		b.begin().send("hidden", 2)
		plain.send("hidden", 1)
		c.t.Cleanup(func() { b.end(kgo.TryAbort) })
	}
	return topic
}

// CompactedTopic makes a topic with batches in every codec, and waits for its
// compaction. On real Kafka that leaves two empty batches in a row, batches
// without their first and last records, and tombstones with a delete horizon.
func (c *Cluster) CompactedTopic() string {
	c.t.Helper()
	topic := c.Topic(1, "cleanup.policy=compact", "segment.ms=600000", "min.cleanable.dirty.ratio=0")
	// Segments roll by the records' own times: the last record closes the others' segment.
	old := time.Now().Add(-time.Hour)
	record := func(key string, value []byte) *kgo.Record {
		old = old.Add(7 * time.Millisecond)
		return &kgo.Record{Key: []byte(key), Value: value, Timestamp: old}
	}
	stale := func() *kgo.Record { return record("replaced", filler("stale")) }

	// The cleaner keeps each producer's last batch, even with no records in it.
	c.producer(topic, kgo.NoCompression()).batch(stale(), stale())
	c.producer(topic, kgo.GzipCompression()).batch(stale(), stale())
	for i, codec := range []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		key := func(name string) string { return fmt.Sprint(name, "-", i) }
		headed := record(key("headed"), filler("kept"))
		headed.Headers = []kgo.RecordHeader{{Key: "null"}, {Key: "", Value: []byte{}}, {Key: "é", Value: []byte{0, 0xff}}, {Key: "null"}}
		// The long value spans several of a codec's blocks.
		long := record(key("long"), slices.Repeat(filler("kept"), 700))
		c.producer(topic, codec).
			batch(record(key("untouched"), filler("kept"))).
			batch(stale(), headed, stale(), long, record(key("empty"), []byte{}), record(key("tombstone"), nil), stale())
	}
	c.producer(topic, kgo.NoCompression()).
		batch(record("replaced", filler("kept"))).
		batch(&kgo.Record{Key: []byte("last"), Value: filler("kept")})

	Eventually(c.t, "the compaction of "+topic, func() bool {
		if c.Fake != nil {
			c.Fake.Compact()
		}
		return !slices.ContainsFunc(c.ReadAll(topic), func(r *kgo.Record) bool { return strings.HasPrefix(string(r.Value), "stale") })
	})
	return topic
}

// LogAppendTimeTopic makes a topic whose broker overrides the producer's
// timestamps, which are in 2001. Its keys and values include null and empty ones.
func (c *Cluster) LogAppendTimeTopic() string {
	c.t.Helper()
	topic := c.Topic(1, "message.timestamp.type=LogAppendTime")
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.ZstdCompression()} {
		c.producer(topic, codec).batch(
			&kgo.Record{Timestamp: time.Unix(1e9, 0), Value: filler("first")},
			&kgo.Record{Timestamp: time.Unix(1e9+5, 0), Key: []byte{}, Value: []byte{}},
			&kgo.Record{Timestamp: time.Unix(1e9-5, 0), Key: []byte("key")},
		)
	}
	return topic
}

// filler pads a value, because the client compresses only where that pays.
func filler(label string) []byte { return []byte(label + strings.Repeat(" filler", 30)) }

// producer writes exactly the batches that it is told to.
type producer struct {
	cluster *Cluster
	client  *kgo.Client
	sent    int
}

func (c *Cluster) producer(topic string, codec kgo.CompressionCodec, opts ...kgo.Opt) *producer {
	opts = append(opts, kgo.DefaultProduceTopic(topic), kgo.ProducerBatchCompression(codec), kgo.ManualFlushing())
	return &producer{cluster: c, client: c.Client(opts...)}
}

func (p *producer) batch(records ...*kgo.Record) *producer {
	ctx, cancel := patiently()
	defer cancel()
	results := kgo.AbortingFirstErrPromise(p.client)
	for _, record := range records {
		p.client.Produce(ctx, record, results.Promise())
	}
	p.cluster.must(p.client.Flush(ctx), "flushing a batch")
	p.cluster.must(results.Err(), "producing a batch")
	return p
}

func (p *producer) send(label string, count int) *producer {
	records := make([]*kgo.Record, count)
	for i := range records {
		p.sent++
		records[i] = &kgo.Record{Value: filler(fmt.Sprint(label, "-", p.sent))}
	}
	return p.batch(records...)
}

func (p *producer) begin() *producer {
	p.cluster.must(p.client.BeginTransaction(), "beginning a transaction")
	return p
}

func (p *producer) end(commit kgo.TransactionEndTry) {
	ctx, cancel := patiently()
	defer cancel()
	p.cluster.must(p.client.EndTransaction(ctx, commit), "ending a transaction")
}
