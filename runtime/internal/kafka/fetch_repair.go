package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// otherIDsToBelieve keeps one broker's stale view from passing for a topic made again.
const otherIDsToBelieve = 2

// keepRepairing looks leaders up, regularly and whenever a partition is
// parked, and decides whether a parked partition can go on.
func (f *Fetcher) keepRepairing(ctx context.Context) error {
	var delay backoff
	var lastFailure time.Time
	for sleep(ctx, f.client.cfg.MetadataRefresh, f.repair) {
		if time.Since(lastFailure) > 2*maxBackoff {
			delay = backoff{}
		}
		failing, err := f.repairParked(ctx)
		if err != nil {
			return err
		}
		if failing {
			lastFailure = time.Now()
			f.client.askAnother()
			sleep(ctx, delay.next(), nil)
		}
	}
	return nil
}

// inquiry is a parked partition's state, copied so that brokers can be asked about it without the lock.
type inquiry struct {
	partition
	source *partition
	err    error
	gone   *LogGone
}

// repairParked runs one round, and reports whether any partition in it had failed.
func (f *Fetcher) repairParked(ctx context.Context) (failing bool, fatal error) {
	f.mu.Lock()
	parked, topics := f.parked, topicsOf(sortedPartitions(f.partitions))
	f.parked = nil
	f.mu.Unlock()
	if len(topics) == 0 {
		return false, nil
	}
	cl, err := f.client.describe(ctx, topics)

	f.mu.Lock()
	if err == nil {
		f.learn(cl)
	}
	var doubtful []*inquiry
	settle := func(p *partition, err error) {
		if IsFatal(err) && !p.removed {
			fatal = err
		}
		if err != nil {
			p.failure.set(err)
		}
		failing = failing || p.failure.err != nil
		p.needsLookup = err != nil
		f.enqueue(p)
	}
	for _, p := range parked {
		failure := err
		if err == nil {
			_, failure = cl.leader(p.TopicPartition)
			if p.otherIDs >= otherIDsToBelieve && int(p.Partition) >= len(cl.topics[p.Topic].leaders) {
				// The new topic lacks this partition. The group will revoke it.
				failure = fmt.Errorf("topic %q was deleted and made again without partition %d", p.Topic, p.Partition)
			}
		}
		if failure == nil && p.otherIDs > 0 && p.otherIDs < otherIDsToBelieve {
			failure = fmt.Errorf("topic %q seems to have been deleted and made again", p.Topic)
		}
		if p.needsLookup = false; failure == nil && !p.removed && p.needsRepair() {
			doubtful = append(doubtful, &inquiry{partition: *p, source: p})
		} else {
			settle(p, failure)
		}
	}
	f.mu.Unlock()
	if len(doubtful) == 0 {
		return failing, fatal
	}

	f.inquire(ctx, cl, doubtful)

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, q := range doubtful {
		p := q.source
		if q.gone != nil && !p.removed {
			p.failure.set(nil)
			p.end = q.gone.End
			f.deliver(p, &Chunk{Gone: q.gone})
			continue
		}
		if q.err == nil {
			p.outOfRange, p.checked = false, p.leader.epoch
		}
		settle(p, q.err)
	}
	return failing, fatal
}

// learn applies a lookup to every partition. It needs f.mu.
func (f *Fetcher) learn(cl *cluster) {
	f.cluster = cl
	for tp, p := range f.partitions {
		info := cl.topic(tp.Topic)
		if info.err != nil {
			continue
		}
		if p.topicID == [16]byte{} {
			p.topicID = info.id
		}
		if p.replaced || info.id != p.topicID && info.id != [16]byte{} {
			p.otherIDs++
		} else {
			p.otherIDs = 0
		}
		if l, err := cl.leader(tp); err == nil {
			p.leader = l
		}
		if p.resting {
			f.enqueue(p)
		}
	}
}

// inquire asks the leaders whether each partition's position is still in its log.
func (f *Fetcher) inquire(ctx context.Context, cl *cluster, inquiries []*inquiry) {
	c := f.client
	epochs := map[TopicPartition]int32{}
	for _, q := range inquiries {
		if q.otherIDs == 0 && q.mayBeTruncated() {
			epochs[q.TopicPartition] = q.seen.Epoch()
		}
	}
	epochEnds := c.epochEnds(ctx, cl, epochs)

	var suspects []*inquiry
	var parts []TopicPartition
	truncatedAt := map[TopicPartition]int64{}
	for _, q := range inquiries {
		end, asked := epochEnds[q.TopicPartition]
		truncated := asked && end.offset >= 0 && end.offset < q.seen.End
		if q.err = end.err; q.err != nil || !truncated && !q.outOfRange && q.otherIDs == 0 {
			continue
		}
		if truncated {
			truncatedAt[q.TopicPartition] = end.offset
		}
		suspects, parts = append(suspects, q), append(parts, q.TopicPartition)
	}
	starts := c.listOffsets(ctx, cl, parts, logStart)
	ends := c.listOffsets(ctx, cl, parts, logEnd(f.cfg.ReadCommitted))
	tops := c.listOffsets(ctx, cl, parts, highWatermark)

	for _, q := range suspects {
		tp := q.TopicPartition
		if q.err = cmp.Or(starts[tp].err, ends[tp].err, tops[tp].err); q.err != nil {
			continue
		}
		start := starts[tp].offset
		gone := &LogGone{Start: start, End: ends[tp].offset, TopicID: cl.topics[tp.Topic].id, Resume: start}
		switch at, truncated := truncatedAt[tp]; {
		case q.otherIDs > 0:
			gone.Reason = "the topic was deleted and made again"
		case q.position < start:
			gone.Reason = fmt.Sprintf("offsets %d to %d were removed, by retention or on request, before they were read", q.position, start-1)
		case truncated && at >= start:
			gone.Reason = fmt.Sprintf("the log was truncated to offset %d by a change of leader, after it had been read up to %d", at, q.seen.End)
			gone.Resume = min(at, q.position)
		case q.position > tops[tp].offset:
			gone.Reason = fmt.Sprintf("offset %d is beyond the log's end, %d", q.position, tops[tp].offset)
		default:
			continue
		}
		q.gone = gone
	}
}
