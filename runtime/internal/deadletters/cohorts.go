package deadletters

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
)

// cohortOverhead is about what a cohort takes in memory.
const cohortOverhead = 128

type groupID = xxh3.Uint128

// cohort is the letters of one group that the sink refused in one batch, or else all of the
// group's letters that never reached the sink. Only the first kind can be a whole group: a record
// that failed by itself may have left the others to be merged without it.
type cohort struct {
	cohortID
	// letters counts those that a whole result has, and unread those that the replay has yet to meet.
	letters, unread int32
	// lacking says that a filter leaves some out, or that they cannot be prepared.
	lacking bool
}

// cohortID has zero for the batch of letters that never reached the sink, and for the group of
// letters that cannot be prepared.
type cohortID struct {
	group groupID
	batch uint64
}

// cohorts lets a replay send each group's letters together, and tell when a result lacks some.
type cohorts struct {
	groupBy []aggregation.Dimension
	byID    map[cohortID]*cohort
	limit   int
	key     []byte
}

// countCohorts reads all of the connector's letters, those that will not be sent too.
func (r *replay) countCohorts(ctx context.Context, known fates) error {
	r.cohorts = &cohorts{groupBy: r.plan.GroupBy, byID: map[cohortID]*cohort{}, limit: int(r.request.Memory / 4 / cohortOverhead)}
	var ids recent
	count := func(e *Entry, selected bool) error {
		sends := selected && r.wants(e)
		replayed := e.Fate.WasReplayed() && !sends
		if e.Repeat || replayed && batchOf(e) == 0 {
			return nil
		}
		prepared, err := r.prepare(ctx, e)
		if err != nil || prepared.Dropped > 0 {
			return err
		}
		c := r.cohorts.open(e, &prepared)
		if sends && prepared.Refused == nil {
			c.unread++
		} else if !replayed || prepared.Refused != nil {
			c.lacking = true
		}
		// A result lacks nothing if dedupe has dropped a repeat.
		if id := labelIn(prepared.Labels).ID; id != [16]byte{} {
			inCohort := xxh3.Hash128Seed(id[:], c.batch^c.group.Lo)
			if ids.has(inCohort) {
				return nil
			}
			ids.add(inCohort)
		}
		c.letters++
		return nil
	}
	_, err := r.walkAll(ctx, "counting each group's letters", r.request.Filter, known, count)
	if len(r.cohorts.byID) == r.cohorts.limit {
		r.spec.Note(fmt.Sprintf("only %d groups of letters can be followed; the results of any others are marked as partial unless you raise memory_limit", r.cohorts.limit))
	}
	return err
}

func batchOf(e *Entry) uint64 {
	if e.Stage != dlq.StageSink || e.BatchID == "" {
		return 0
	}
	return xxh3.HashString(e.BatchID)
}

// open returns a letter's cohort. Beyond the limit that is a new one each time, which is never whole.
func (cs *cohorts) open(e *Entry, prepared *delivery.Intake) *cohort {
	id := cohortID{batch: batchOf(e)}
	if prepared.Refused == nil {
		label := labelIn(prepared.Labels)
		cs.key = append(cs.key[:0], label.Group[:]...)
		for _, dimension := range cs.groupBy {
			cs.key = dimension(cs.key, prepared.Frame)
		}
		id.group = xxh3.Hash128(cs.key)
	}
	c := cs.byID[id]
	if c == nil {
		if c = (&cohort{cohortID: id, lacking: len(cs.byID) >= cs.limit}); !c.lacking {
			cs.byID[id] = c
		}
	}
	return c
}

// isWhole says whether a result that has so many of a cohort's letters lacks none that is known of.
func (cs *cohorts) isWhole(c *cohort, merged int32) bool {
	lacks := func(id cohortID) bool { return cs.byID[id] != nil && cs.byID[id].lacking }
	return c.batch != 0 && !c.lacking && merged >= c.letters && !lacks(cohortID{group: c.group}) && !lacks(cohortID{batch: c.batch})
}

// markingMerger marks as partial what the engine cannot know to be: a result without
// letters that were filtered out, replayed before or sent in another round.
type markingMerger struct {
	aggregation.Merger
	replay *replay
}

func (m markingMerger) Merge(frame []byte, sources []aggregation.Record, closed aggregation.Closing) ([]byte, error) {
	merged := map[*cohort]int32{}
	for _, source := range sources {
		merged[m.replay.round.letterOf(source).cohort]++
	}
	for c, count := range merged {
		closed.Partial = closed.Partial || !m.replay.cohorts.isWhole(c, count)
	}
	return m.Merger.Merge(frame, sources, closed)
}
