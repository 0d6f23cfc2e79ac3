package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"

	"github.com/holdfast-sink/holdfast/internal/sizeclass"
)

var (
	errFragment       = errors.New("the broker sends only part of a record batch; check its log for damage, and any proxy before it")
	errSentToFollower = errors.New("the broker refers the fetch to a follower; its replica.selector.class must give the leader to a client with no rack")
)

// fetchRequest is one request to one broker.
type fetchRequest struct {
	broker         *broker
	wait           time.Duration // zero unless it is a poll
	minBytes       int32
	maxBytes       int32
	partitionBytes int32
	items          []fetchItem
	sent           time.Time
}

type fetchItem struct {
	source       *partition
	topicID      [16]byte
	offset       int64
	leaderEpoch  int32
	fromFollower bool

	answered  bool
	hadData   bool
	fragment  bool // it had less than one record batch
	delivered bool // its chunk was queued for Next, so Release will queue the partition again
	referred  bool // the leader named a follower to fetch from
	err       error
}

// fetch sends r and hands out its chunks as they arrive. It returns only fatal errors.
func (f *Fetcher) fetch(ctx context.Context, r *fetchRequest) error {
	var head fetchHead
	r.sent = time.Now()
	err := f.client.whileListed(ctx, r.broker.addr, func(ctx context.Context) (err error) {
		head, err = f.send(ctx, r)
		return err
	})
	if head.throttleMs > 0 && f.cfg.OnThrottle != nil {
		f.cfg.OnThrottle(r.broker.addr, time.Until(throttleEnd(head.throttleMs)).Round(time.Millisecond))
	}
	return f.finish(r, head, cmp.Or(err, codeError(head.code, "")))
}

func (f *Fetcher) send(ctx context.Context, r *fetchRequest) (head fetchHead, err error) {
	err = f.client.exchange(ctx, r.broker.addr, protocol.Fetch, r.wait+f.client.cfg.RequestTimeout, func(cn *conn) (err error) {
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
	return head, err
}

// receive handles one partition of a response, reading its records straight into the chunk's
// buffer.
func (f *Fetcher) receive(r *fetchRequest, item *fetchItem, answer *fetchAnswer, records *wireReader) {
	p := item.source
	item.answered, item.hadData = true, answer.size > 0
	if answer.code != 0 {
		item.err = topicError(answer.code, p.Topic, "Read")
		return
	}
	if answer.size == 0 && answer.preferredReplica >= 0 && (r.broker.rack == "" || item.fromFollower) {
		item.err = partitionError(p.TopicPartition, errSentToFollower)
		return
	}
	if !f.admit(r, item, answer) {
		return
	}
	chunk := &Chunk{buffer: sizeclass.Get(answer.size), Aborted: answer.aborted}
	data := (*chunk.buffer)[:answer.size]
	records.fill(data)
	chunk.Data = wholeBatches(data)

	f.mu.Lock()
	defer f.mu.Unlock()
	f.largeBatches = f.largeBatches || len(data)-len(chunk.Data) > usualPartitionBytes/4
	item.hadData, item.fragment = len(chunk.Data) > 0, len(chunk.Data) == 0
	if !item.hadData || records.err != nil || p.removed {
		f.recycle(chunk)
		return
	}
	item.delivered = true
	p.failure.set(nil)
	f.deliver(p, chunk)
}

// admit records the partition's end offset, and reports whether to keep its records. If so, it
// charges them to the memory budget.
func (f *Fetcher) admit(r *fetchRequest, item *fetchItem, answer *fetchAnswer) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := item.source
	p.quiet, p.fetchedUnder = false, item.leaderEpoch
	end := answer.highWatermark
	if f.cfg.ReadCommitted && answer.lastStable >= 0 {
		end = answer.lastStable
	}
	if item.fromFollower {
		p.follower.end = end
	}
	if end >= 0 && !item.fromFollower && !r.sent.Before(p.endAsked) {
		p.end, p.endAsked, p.endIsNew = end, r.sent, true
	} else {
		// A follower's end may be old, and so may that of a long poll which endOffsetLoop has
		// overtaken. Either shows only how far the log reaches at least.
		p.end = max(p.end, end)
	}
	if item.referred = answer.size == 0 && answer.preferredReplica >= 0; item.referred {
		f.follow(p, answer.preferredReplica, item.leaderEpoch)
	}
	if answer.size == 0 || p.removed || p.paused && r.wait > 0 {
		return false
	}
	if f.buffered >= f.limit {
		f.serialLeft = serialRequests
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

	// A broker returns a batch above the size limits only for the first partition with data
	// (KIP-74). Partitions that got nothing therefore go to the front of the queue.
	queued := b.behind
	b.behind = nil
	empty := b.lastWasEmpty && head.throttleMs == 0
	for i := range r.items {
		if item := &r.items[i]; !item.delivered {
			item.err = cmp.Or(failure, item.err, item.defect(empty))
		}
	}
	f.leaveBadFollowers(r)
	for i := range r.items {
		if item := &r.items[i]; !item.delivered {
			if f.requeue(item, empty); IsFatal(item.err) && !item.source.removed {
				fatal = item.err
			}
		}
	}
	if len(b.behind) == 0 {
		b.behind = queued
	} else {
		b.behind = append(b.behind, queued...)
	}
	return fatal
}

// defect returns what is wrong with an answer that has neither records nor an error. empty says that
// the whole response had no data and was not throttled, so neither a size limit nor a quota explains it.
func (item *fetchItem) defect(empty bool) error {
	switch {
	case empty && !item.answered:
		return partitionError(item.source.TopicPartition, errOmitted)
	case empty && item.fragment:
		return partitionError(item.source.TopicPartition, errFragment)
	}
	return nil
}

// requeue queues a partition that got no chunk. It needs f.mu.
func (f *Fetcher) requeue(item *fetchItem, empty bool) {
	p, err := item.source, item.err
	if err != nil || item.answered {
		p.failure.set(err)
	}
	if err != nil {
		p.needsLookup, p.outOfRange = true, errors.Is(err, kafkago.OffsetOutOfRange)
	} else {
		p.quiet = empty && item.answered && !item.referred
	}
	f.enqueue(p)
}
