package preview

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

const (
	// maxLookBack is how many offsets of a partition are searched. Aborted transactions,
	// their markers and compaction can leave long stretches without a record.
	maxLookBack = 1_000_000
	readsAtOnce = 8
)

// Request says which records to take from Kafka.
type Request struct {
	Kafka config.Kafka
	Limit int
	Log   *slog.Logger
	// Note is called with warnings for the user, from several goroutines.
	Note func(string)
}

// tail is the last records of a sequence, within a number and maxBytes.
type tail struct {
	limit  int
	inputs []Input
	bytes  int
	// cut says that some were left out for their size.
	cut bool
}

func (t *tail) add(inputs ...Input) {
	for _, input := range inputs {
		t.inputs, t.bytes = append(t.inputs, input), t.bytes+sizeOf(&input.Record)
		for len(t.inputs) > t.limit || t.bytes > maxBytes && len(t.inputs) > 1 {
			t.cut = len(t.inputs) <= t.limit
			t.bytes -= sizeOf(&t.inputs[0].Record)
			t.inputs[0], t.inputs = Input{}, t.inputs[1:]
		}
	}
}

func sizeOf(r *connectors.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, header := range r.Headers {
		size += len(header.Key) + len(header.Value)
	}
	return size
}

type newestReader struct {
	Request
	subject   *Subject
	client    *kafka.Client
	committed bool
	began     time.Time
}

// Newest returns the newest records of the connector's topics, oldest first. Each arrives at its
// timestamp, as it would for a worker with no lag. It asks Kafka only for metadata, offsets and records.
func (s *Subject) Newest(ctx context.Context, request Request) (Sample, error) {
	client, err := kafka.NewClient(request.Kafka, request.Log)
	if err != nil {
		return Sample{}, err
	}
	defer client.Close()
	r := &newestReader{Request: request, subject: s, client: client, committed: s.Connector.Isolation == "read_committed", began: time.Now()}
	ranges, err := r.ranges(ctx)
	if err != nil {
		return Sample{}, err
	}
	newest, err := r.readPartitions(ctx, ranges)
	if err != nil {
		return Sample{}, err
	}
	if newest.cut {
		r.Note(fmt.Sprintf("only the newest %d records fit in the limit of %d MiB", len(newest.inputs), maxBytes>>20))
	}
	return Sample{Inputs: newest.inputs, Encoded: Sides{Key: true, Value: true}}, nil
}

func (r *newestReader) ranges(ctx context.Context) (all []kafka.PartitionRange, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.subject.Patience)
	defer cancel()
	c := &r.subject.Connector
	if c.TopicsRegex != "" {
		topics, err := r.client.MatchingTopics(ctx, r.subject.pattern(), []string{c.DLQ.Topic})
		if err != nil {
			return nil, fmt.Errorf("list the topics: %w", err)
		} else if len(topics) == 0 {
			return nil, fmt.Errorf("no topic that this user may see matches %s; mend topics_regex, or give --samples", c.TopicsRegex)
		}
		return r.client.Ranges(ctx, topics, r.committed)
	}
	for _, topic := range c.Topics {
		ranges, err := r.client.Ranges(ctx, []string{topic}, r.committed)
		if errors.Is(err, kafka.ErrUnknownTopic) {
			r.Note(fmt.Sprintf("the topic %s does not exist", topic))
		} else if err != nil {
			return nil, fmt.Errorf("look up the topic %s: %w", topic, err)
		}
		all = append(all, ranges...)
	}
	if len(all) == 0 {
		return nil, errors.New("none of the connector's topics exists; mend topics, or give --samples")
	}
	return all, nil
}

func (r *newestReader) readPartitions(ctx context.Context, ranges []kafka.PartitionRange) (newest tail, err error) {
	var mu sync.Mutex
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(readsAtOnce)
	for _, partition := range ranges {
		readers.Go(func() error {
			last, err := r.readPartition(ctx, partition)
			mu.Lock()
			defer mu.Unlock()
			both := slices.SortedFunc(slices.Values(append(last.inputs, newest.inputs...)), byArrival)
			newest = tail{limit: r.Limit, cut: newest.cut || last.cut}
			newest.add(both...)
			return err
		})
	}
	err = readers.Wait()
	return newest, err
}

func byArrival(a, b Input) int {
	x, y := &a.Record, &b.Record
	return cmp.Or(a.Arrives.Compare(b.Arrives), cmp.Compare(x.Topic, y.Topic), cmp.Compare(x.Partition, y.Partition), cmp.Compare(x.Offset, y.Offset))
}

// readPartition reads ever longer stretches, each before the last, until it has enough records.
func (r *newestReader) readPartition(ctx context.Context, whole kafka.PartitionRange) (found tail, err error) {
	scan := kafka.ScanConfig{ReadCommitted: r.committed, Patience: r.subject.Patience, Note: r.Note}
	floor, stretch := max(whole.Start, whole.End-maxLookBack), whole
	for length := int64(r.Limit); stretch.End > floor && len(found.inputs) < r.Limit && !found.cut; length *= 8 {
		stretch.Start = max(floor, stretch.End-length)
		longer := tail{limit: r.Limit}
		err := r.client.Scan(ctx, scan, []kafka.PartitionRange{stretch}, func(record *connectors.Record) error {
			longer.add(Input{Record: copyOf(record)})
			return nil
		})
		if err != nil {
			return found, err
		}
		longer.add(found.inputs...)
		found, stretch.End = longer, stretch.Start
	}
	if len(found.inputs) < r.Limit && !found.cut && floor > whole.Start {
		r.Note(fmt.Sprintf("only the last %d offsets of %s/%d were searched", maxLookBack, whole.Topic, whole.Partition))
	}
	r.setArrivals(found.inputs)
	return found, nil
}

// setArrivals keeps a partition's records in order, and in the past, whatever their timestamps are.
func (r *newestReader) setArrivals(inputs []Input) {
	now, last := r.began.UnixMilli(), int64(0)
	for i := range inputs {
		last = min(now, max(last, cmp.Or(inputs[i].Record.Timestamp, r.began).UnixMilli()))
		inputs[i].Arrives = time.UnixMilli(last)
	}
}

func copyOf(record *connectors.Record) connectors.Record {
	copied := *record
	copied.Key, copied.Value, copied.Headers = bytes.Clone(record.Key), bytes.Clone(record.Value), nil
	for _, header := range record.Headers {
		copied.Headers = append(copied.Headers, connectors.Header{Key: strings.Clone(header.Key), Value: bytes.Clone(header.Value)})
	}
	return copied
}
