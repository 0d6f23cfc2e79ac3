package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

// dataVersion is in every topic's name. Raise it when the records change.
const dataVersion = 1

type (
	shape           string
	keyDistribution string
)

const (
	smallJSON  shape = "json"
	largeJSON  shape = "large"
	avroOrders shape = "avro"
	linesJSON  shape = "lines"
	noise      shape = "noise"
	padding    shape = "padding"

	noiseSize   = 1 << 10
	paddingSize = 64 << 10

	uniform keyDistribution = "uniform"
	zipf    keyDistribution = "zipf"
)

// dataset is a topic's content. Record id is at offset id/partitions of
// partition id%partitions.
type dataset struct {
	shape               shape
	keys                keyDistribution
	records, partitions int
}

// sized applies -scale, and leaves each partition a whole number of batches so
// that no arm ends by waiting for a timer.
func (b *bench) sized(d dataset, batch int) dataset {
	unit := d.partitions * batch
	d.records = max(int(float64(d.records)*b.scale)/unit, 1) * unit
	return d
}

func (d dataset) topic() string {
	return fmt.Sprintf("bench%d_%s_%s_%d_%d", dataVersion, d.shape, d.keys, d.records, d.partitions)
}

// form is how an arm's output should show the records.
type form int

const (
	verbatim form = iota
	decoded
	transformed
	places
	rows
	summed
	gathered
)

func (f form) add(t *tally.Tally, line []byte) {
	if f == decoded || f == transformed {
		t.Object(line)
	} else {
		t.Line(line)
	}
}

type expectation struct {
	dataset
	form
}

// expect works out a complete output's tally from the generator, not from Kafka.
func (b *bench) expect(d dataset, f form) tally.Tally {
	want, known := b.expected[expectation{d, f}]
	if known {
		return want
	}
	if mergeRules[f] != "" {
		b.expected[expectation{d, f}] = expectMerged(d, f)
		return b.expect(d, f)
	}
	var line []byte
	for id := range d.records {
		switch f {
		case decoded, transformed:
			line = d.order(id).appendJSON(line[:0], f == transformed)
		case rows:
			line = d.order(id).appendRow(line[:0])
		default:
			_, line = d.record(line[:0], id)
		}
		if f == places {
			want.Place(id%d.partitions, int64(id/d.partitions), len(line))
		} else {
			f.add(&want, line)
		}
	}
	b.expected[expectation{d, f}] = want
	return want
}

// ensureFilled reuses a topic that is complete, and otherwise makes it anew.
func (t *trial) ensureFilled() {
	d := t.data
	if t.filled[d] {
		return
	}
	if !t.holdsAll(d) {
		log.Printf("filling %s", d.topic())
		if _, err := t.admin.DeleteTopic(t.ctx, d.topic()); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			check(err)
		}
		t.createTopic(d.topic(), d.partitions)
		t.fill(d)
	}
	t.readThrough(d)
	t.filled[d] = true
}

func (t *trial) holdsAll(d dataset) bool {
	ends, err := t.admin.ListEndOffsets(t.ctx, d.topic())
	var total int64
	ends.Each(func(end kadm.ListedOffset) { total += end.Offset })
	return err == nil && ends.Error() == nil && total == int64(d.records)
}

func (t *trial) createTopic(topic string, partitions int) {
	settings := map[string]*string{"retention.ms": new("-1"), "compression.type": new("producer"), "max.message.bytes": new("16777216")}
	must(t.admin.CreateTopic(t.ctx, int32(partitions), 1, settings, topic))
}

// encoding returns the producer's codec, its number in Kafka's protocol, and
// the size of a batch before compression.
func (d dataset) encoding() (codec kgo.CompressionCodec, number uint8, batchBytes int32) {
	switch d.shape {
	case noise:
		return kgo.NoCompression(), 0, 256 << 10
	case padding:
		return kgo.ZstdCompression(), 4, 8 << 20
	}
	return kgo.Lz4Compression(), 3, 256 << 10
}

func (t *trial) fill(d dataset) {
	codec, _, batchBytes := d.encoding()
	producer := must(t.newClient(kgo.DefaultProduceTopic(d.topic()), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(batchBytes),
		kgo.MaxBufferedRecords(100_000), kgo.MaxBufferedBytes(64<<20), kgo.UnknownTopicRetries(-1), kgo.ManualFlushing()))
	defer producer.Close()
	flush := func() {
		_ = producer.Flush(t.ctx) // it fails only when the trial ends
		check(context.Cause(t.ctx))
	}
	produced := func(_ *kgo.Record, err error) {
		if err != nil {
			t.fail(err)
		}
	}
	// Flushing by hand makes the batches the same however busy the machine is.
	var size, heldBytes, held int
	var all tally.Tally
	for partition := range d.partitions {
		for id := partition; id < d.records; id += d.partitions {
			key, value := d.record(make([]byte, 0, size), id)
			all.Line(value)
			producer.Produce(t.ctx, &kgo.Record{Partition: int32(partition), Key: []byte(key), Value: value, Headers: d.headers()}, produced)
			size, heldBytes, held = max(size, len(value)), heldBytes+len(value), held+1
			if heldBytes >= 32<<20 || held == 90_000 {
				heldBytes, held = 0, 0
				flush()
			}
		}
	}
	flush()
	t.expected[expectation{d, verbatim}] = all // spares making every record again
}

// batchCensus counts the batches that a client reads.
type batchCensus struct {
	mu             sync.Mutex
	byCodec        map[uint8]int
	stored, opened int
}

func (c *batchCensus) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byCodec[batch.CompressionType] += batch.NumRecords
	c.stored, c.opened = c.stored+batch.CompressedBytes, c.opened+batch.UncompressedBytes
}

// readThrough checks how the topic is compressed. It also warms the broker and
// the page cache, which the first arm would otherwise pay for.
func (t *trial) readThrough(d dataset) {
	ctx, cancel := context.WithTimeout(t.ctx, t.timeout)
	defer cancel()
	census := &batchCensus{byCodec: map[uint8]int{}}
	consumer := must(t.newClient(kgo.ConsumeTopics(d.topic()), kgo.WithHooks(census), kgo.FetchMaxWait(100*time.Millisecond)))
	defer consumer.Close()
	for read := 0; read < d.records; {
		fetches := consumer.PollFetches(ctx)
		check(fetches.Err())
		read += fetches.NumRecords()
	}
	census.mu.Lock()
	defer census.mu.Unlock()
	expansion := float64(census.opened) / float64(census.stored)
	log.Printf("%s: %d bytes a record, compressed %s-fold", d.topic(), census.opened/d.records, number(expansion))
	// A producer leaves a batch of a few records uncompressed.
	if _, codec, _ := d.encoding(); census.byCodec[codec] < d.records-d.records/100 {
		check(fmt.Errorf("the records of %s should have codec %d, but by codec they count %v", d.topic(), codec, census.byCodec))
	}
	if d.shape == padding && expansion < 1000 {
		check(fmt.Errorf("%s is compressed only %s-fold", d.topic(), number(expansion)))
	}
}

func (t *trial) committed(group string) (total int64, err error) {
	offsets, err := t.admin.FetchOffsets(t.ctx, group)
	offsets.Each(func(o kadm.OffsetResponse) { total += max(o.At, 0) })
	return total, err
}

// checkCommitted fails unless the group's commits add up to that many records.
func (t *trial) checkCommitted(group string, want int) {
	if total := must(t.committed(group)); total != int64(want) {
		check(fmt.Errorf("%d records are committed in place of %d", total, want))
	}
}
