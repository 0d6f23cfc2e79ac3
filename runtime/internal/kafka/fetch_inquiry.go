package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

var (
	errUnconfirmed = errors.New("its leader's answers are in doubt, and too few brokers answer to confirm them; check that the worker reaches every broker")
	errOutdated    = errors.New("its leader has changed")
)

// inquiry is a parked partition's state, copied so that brokers can be asked about it without the lock.
type inquiry struct {
	partition
	source *partition

	truncated   bool
	truncatedAt int64
	gone        *LogGone // counts only if err is nil
	err         error
}

// inquire asks the leaders whether each partition's position is still in its log.
func (f *Fetcher) inquire(ctx context.Context, cl *cluster, inquiries []*inquiry) {
	c := f.client
	epochs := map[TopicPartition]int32{}
	for _, q := range inquiries {
		if !q.otherTopic && q.mayBeTruncated() {
			epochs[q.TopicPartition] = q.seen.Epoch()
		}
	}
	epochEnds := c.epochEnds(ctx, cl, epochs)

	var suspects []*inquiry
	var parts []TopicPartition
	for _, q := range inquiries {
		end, asked := epochEnds[q.TopicPartition]
		q.truncated, q.truncatedAt, q.err = asked && end.offset >= 0 && end.offset < q.seen.End, end.offset, end.err
		// A leader older than the records read is stale, unless the commit was copied from another cluster.
		if q.err == nil && (q.truncated || q.outOfRange || q.otherTopic || q.leader.olderThan(leader{epoch: q.seen.Epoch()})) {
			suspects, parts = append(suspects, q), append(parts, q.TopicPartition)
		}
	}
	if len(suspects) == 0 {
		return
	}
	starts := c.listOffsets(ctx, cl, parts, logStart)
	ends := c.listOffsets(ctx, cl, parts, logEnd(f.cfg.ReadCommitted))
	tops := c.listOffsets(ctx, cl, parts, highWatermark)
	latest, err := c.crossCheck(ctx, topicsOf(parts))

	for _, q := range suspects {
		tp := q.TopicPartition
		if q.err = cmp.Or(starts[tp].err, ends[tp].err, tops[tp].err, err); q.err == nil {
			q.err = confirmLeader(tp, cl, latest)
			q.gone = q.verdict(LogGone{Start: starts[tp].offset, End: ends[tp].offset, TopicID: cl.topics[tp.Topic].id}, tops[tp].offset)
		}
	}
}

// confirmLeader checks that the leader that was asked is still the leader in the other brokers' eyes.
func confirmLeader(tp TopicPartition, asked, latest *cluster) error {
	was, _ := asked.leader(tp)
	switch is, err := latest.leader(tp); {
	case err != nil:
		return err
	case !latest.confirmed:
		return partitionError(tp, errUnconfirmed)
	case is != was || latest.topics[tp.Topic].id != asked.topics[tp.Topic].id:
		return partitionError(tp, errOutdated)
	}
	return nil
}

// verdict completes gone, which describes the log as it is, or returns nil if the position is good.
func (q *inquiry) verdict(gone LogGone, highWatermark int64) *LogGone {
	gone.Resume = gone.Start
	switch {
	case q.otherTopic:
		gone.Reason = "the topic was deleted and made again"
	case q.position < gone.Start:
		gone.Reason = fmt.Sprintf("offsets %d to %d were removed, by retention or on request, before they were read", q.position, gone.Start-1)
	case q.truncated && q.truncatedAt >= gone.Start:
		gone.Reason = fmt.Sprintf("the log was truncated to offset %d by a change of leader, after it had been read up to %d", q.truncatedAt, q.seen.End)
		gone.Resume = min(q.truncatedAt, q.position)
	case q.position > highWatermark:
		gone.Reason = fmt.Sprintf("offset %d is beyond the log's end, %d", q.position, highWatermark)
	default:
		return nil
	}
	return &gone
}
