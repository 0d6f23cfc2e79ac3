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

// positionCheck is the validation of one parked partition's position. It holds a copy of the partition,
// so that the requests can run without f.mu.
type positionCheck struct {
	partition
	source *partition

	truncated   bool
	truncatedAt int64
	gone        *LogGone // counts only if err is nil
	err         error
}

// validatePositions checks whether each partition's position is still in its log. It detects truncation with
// OffsetForLeaderEpoch (KIP-320). For a partition that looks wrong it then lists the log's offsets,
// and confirms with other brokers that the answers came from the current leader.
func (f *Fetcher) validatePositions(ctx context.Context, cl *cluster, checks []*positionCheck) {
	c := f.client
	epochs := map[TopicPartition]int32{}
	for _, q := range checks {
		if !q.otherTopic && q.mayBeTruncated() {
			epochs[q.TopicPartition] = q.seen.Epoch()
		}
	}
	epochEnds := c.epochEnds(ctx, cl, epochs)

	var suspects []*positionCheck
	var parts []TopicPartition
	for _, q := range checks {
		end, asked := epochEnds[q.TopicPartition]
		q.truncated, q.truncatedAt, q.err = asked && end.offset >= 0 && end.offset < q.seen.End, end.offset, end.err
		// A leader with a lower epoch than the records already read is probably stale. But the
		// commit may have been copied from another cluster, so this is checked and not assumed.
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

// confirmLeader checks that a majority of the brokers compared have answered, and that the broker
// which was asked is still the partition's leader.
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

// verdict returns nil if the position is valid. Otherwise it returns gone, which holds the log's
// current bounds, with the reason and the offset to resume from.
func (q *positionCheck) verdict(gone LogGone, highWatermark int64) *LogGone {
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
