package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"

	"github.com/holdfast-sink/holdfast/internal/sizeclass"
)

// fetchRequest is one request to one broker.
type fetchRequest struct {
	broker         *broker
	wait           time.Duration // zero unless it is a poll
	maxBytes       int32
	partitionBytes int32
	items          []fetchItem
}

type fetchItem struct {
	source      *partition
	topicID     [16]byte
	offset      int64
	leaderEpoch int32

	answered  bool
	hadData   bool
	delivered bool // the partition has gone on with its chunk
	err       error
}

// fetch sends r and hands out its chunks as they arrive. It returns only fatal errors.
func (f *Fetcher) fetch(ctx context.Context, r *fetchRequest) error {
	var head fetchHead
	err := f.client.exchange(ctx, r.broker.addr, protocol.Fetch, r.wait+f.client.cfg.RequestTimeout, func(cn *conn) (err error) {
		version := r.version(cn.offered[protocol.Fetch])
		cn.sequence++
		if _, err := cn.wire.Write(r.encode(version, cn.sequence, cn.clientID, f.cfg.ReadCommitted)); err != nil {
			return err
		}
		find := r.finder(version)
		head, err = readFetchResponse(cn.wire, version, cn.sequence, func(answer *fetchAnswer, records *wireReader) {
			if item := find(answer); item != nil {
				f.receive(r, item, answer, records)
			}
		})
		if head.throttleMs > 0 {
			cn.mutedUntil = throttleEnd(head.throttleMs)
		}
		return err
	})
	if err == nil {
		err = codeError(head.code, "")
	}
	return f.finish(r, head, err)
}

// receive takes in one partition's answer, reading its records straight into the chunk's buffer.
func (f *Fetcher) receive(r *fetchRequest, item *fetchItem, answer *fetchAnswer, records *wireReader) {
	p := item.source
	item.answered, item.hadData = true, answer.size > 0
	if answer.code != 0 {
		item.err = topicError(answer.code, p.Topic, "Read")
		return
	}
	if !f.admit(r, p, answer) {
		return
	}
	chunk := &Chunk{buffer: sizeclass.Get(answer.size), Aborted: answer.aborted}
	data := (*chunk.buffer)[:answer.size]
	records.fill(data)
	chunk.Data = wholeBatches(data)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.largeBatches = f.largeBatches || len(data)-len(chunk.Data) > usualPartitionBytes/4
	if item.hadData = len(chunk.Data) > 0; !item.hadData || records.err != nil || p.removed {
		f.recycle(chunk)
		return
	}
	item.delivered = true
	f.deliver(p, chunk)
}

// admit notes the partition's end, and charges its records to the budget if they are to be kept.
func (f *Fetcher) admit(r *fetchRequest, p *partition, answer *fetchAnswer) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	p.end, p.endIsNew, p.quiet = answer.highWatermark, true, false
	if f.cfg.ReadCommitted && answer.lastStable >= 0 {
		p.end = answer.lastStable
	}
	p.failure.set(nil)
	if answer.size == 0 || p.removed || p.paused && r.wait > 0 {
		return false
	}
	if f.buffered >= f.limit {
		f.singleFile = singleFileRequests
		return false
	}
	f.buffered += int64(sizeclass.Capacity(answer.size))
	return true
}

// finish queues again the partitions that got no chunk.
func (f *Fetcher) finish(r *fetchRequest, head fetchHead, failure error) (fatal error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.schedule.raise()
	b := r.broker
	if r.wait > 0 {
		b.polls--
	} else {
		b.backlogRequests--
		f.reserved -= int64(r.maxBytes)
	}
	if head.throttleMs > 0 {
		b.throttledUntil = throttleEnd(head.throttleMs)
	}
	b.lastWasEmpty = !slices.ContainsFunc(r.items, func(item fetchItem) bool { return item.hadData })

	// Only the first partition with records is sure to get a batch of any size,
	// so those that were passed over go to the front.
	queued := b.behind
	b.behind = nil
	for i := range r.items {
		item := &r.items[i]
		if item.delivered {
			continue
		}
		p, err := item.source, item.err
		if failure != nil {
			err = failure
		}
		switch {
		case p.removed:
		case IsFatal(err):
			fatal = err
		case err != nil:
			p.failure.set(err)
			p.needsLookup = true
			p.outOfRange = errors.Is(err, kafkago.OffsetOutOfRange)
		default:
			p.quiet = b.lastWasEmpty && head.throttleMs == 0
		}
		f.enqueue(p)
	}
	if len(b.behind) == 0 {
		b.behind = queued
	} else {
		b.behind = append(b.behind, queued...)
	}
	return fatal
}
