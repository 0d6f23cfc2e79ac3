package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// sink is the destination, which every worker writes to.
type sink struct {
	downUntil, crashingUntil, fatalUntil time.Duration
	crashSpells                          int
	unstuck                              bool

	rows    map[rowKey]*row
	streams map[string]*stream
	frames  map[string]uint64 // by batch id
	refused map[string]bool   // the ids that a spell rejected
}

type rowKey struct {
	partition   int32
	domain, key int
}

// row is a key's state in a table of upserts.
type row struct {
	current, newest *record
	// stale says that a former owner wrote it, which no consumer can prevent.
	stale bool
}

// stream is an idempotent sink's bookkeeping, pruned by the floor.
type stream struct {
	floor   int64
	batches map[string]writtenBatch
}

type writtenBatch struct {
	last  int64
	marks []wire.Mark
}

func newSink() sink {
	return sink{rows: map[rowKey]*row{}, streams: map[string]*stream{}, frames: map[string]uint64{}, refused: map[string]bool{}}
}

func verdict(v wire.Verdict) wire.Result {
	return wire.Result{Outcome: wire.Outcome{Verdict: v, Message: "the usual reason"}}
}

func markAs(index int, v wire.Verdict) wire.Mark {
	return wire.Mark{Index: index, Outcome: verdict(v).Outcome}
}

func (c *call) has(n nature) bool {
	return slices.ContainsFunc(c.sent, func(e *entry) bool { return e.nature == n })
}

// answer is the moment at which the sink acts on a write.
func (k *worker) answer(c *call) {
	if xxh3.Hash(c.write.Frame) != c.hash {
		k.violate("exact bytes", "batch %s changed while it was being written", c.write.ID)
	}
	c.answered, c.answeredAt = true, k.elapsed
	switch s := &k.sink; {
	case c.killed:
		c.result = k.failAmbiguously(c, wire.Crashed)
	case k.elapsed < s.crashingUntil || c.has(crashes):
		if !c.has(crashes) {
			k.saw("crash on everything")
		}
		for _, other := range k.calls {
			other.killed = true
		}
		c.result = k.failAmbiguously(c, wire.Crashed)
	case k.elapsed < s.downUntil:
		k.saw("outage")
		c.result = verdict(wire.Retry)
		c.result.Delay, c.result.Unwritten = pick(k.random, 0, 0, 150*ms), true
	case k.elapsed < s.fatalUntil:
		k.saw("fatal")
		c.result = verdict(wire.Fatal)
		c.result.Unwritten = k.Records%2 == 0
	case slices.ContainsFunc(c.sent, k.isStuck):
		c.result = verdict(wire.Retry)
		c.result.Unwritten = true
	case k.fault(k.SinkFails / 2):
		c.result = k.failAmbiguously(c, wire.Retry)
	case k.ExactlyOnce:
		c.result = k.writeOnce(c, true)
	default:
		c.result = k.writeRecords(c)
	}
}

func (k *worker) failAmbiguously(c *call, v wire.Verdict) wire.Result {
	if !c.has(crashes) && !k.inSpell() && k.chance(.4) {
		k.saw("failed after writing")
		if k.ExactlyOnce {
			k.writeOnce(c, false)
		} else {
			k.writeRecords(c)
		}
	}
	return verdict(v)
}

func (k *worker) refusesForNow(e *entry) bool {
	return !k.healed && k.StuckKey && e.key == 0 || k.SinkMarks && k.fault(k.SinkFails/4)
}

func (k *worker) writeRecords(c *call) wire.Result {
	if k.inSpell() {
		return k.rejectAll(c)
	}
	if !k.SinkMarks && c.has(rejects) {
		result := verdict(wire.Rejected)
		for i, e := range c.sent {
			if e.nature == healthy && k.fault(k.SinkFails) {
				k.saw("rejected with some written")
				k.store(c, e)
				result.Marks = append(result.Marks, markAs(i, wire.Delivered))
			}
		}
		return result
	}
	if !k.SinkMarks && slices.ContainsFunc(c.sent, k.refusesForNow) {
		return verdict(wire.Retry)
	}
	result := verdict(wire.Delivered)
	for i, e := range c.sent {
		switch {
		case e.nature == rejects:
			result.Marks = append(result.Marks, markAs(i, wire.Rejected))
		case k.refusesForNow(e):
			k.saw("marked for retry")
			result.Marks = append(result.Marks, markAs(i, wire.Retry))
		default:
			k.store(c, e)
		}
	}
	return result
}

// writeOnce writes a whole batch or nothing, and only if its id is new.
func (k *worker) writeOnce(c *call, mayRefuse bool) wire.Result {
	seal := c.write.Seal
	s := k.sink.streams[seal.Stream]
	if s == nil {
		s = &stream{batches: map[string]writtenBatch{}}
		k.sink.streams[seal.Stream] = s
	}
	if seal.Floor > s.floor {
		s.floor = seal.Floor
		maps.DeleteFunc(s.batches, func(_ string, b writtenBatch) bool { return b.last < s.floor })
	}
	result := verdict(wire.Delivered)
	if known, repeat := s.batches[c.write.ID]; repeat {
		k.saw("repeat known by id")
		result.Marks = known.marks
		return result
	}
	if seal.Last < s.floor {
		k.saw("repeat known by floor")
		return result
	}
	// Exactly-once relies on a former owner not getting a batch through that its successor saw rejected.
	if k.sink.refused[c.write.ID] && c.sent[0].log.owner != c.sent[0].tenure {
		return verdict(wire.Retry)
	}
	if k.inSpell() {
		k.sink.refused[c.write.ID] = true
		return k.rejectAll(c)
	}
	if !k.SinkMarks && c.has(rejects) {
		return verdict(wire.Rejected)
	}
	if at := slices.IndexFunc(c.sent, k.refusesForNow); mayRefuse && at >= 0 {
		result.Marks = []wire.Mark{markAs(at, wire.Retry)}
		return result
	}
	for i, e := range c.sent {
		if e.nature == rejects {
			result.Marks = append(result.Marks, markAs(i, wire.Rejected))
		} else {
			k.store(c, e)
		}
	}
	if len(result.Marks) < len(c.sent) {
		s.batches[c.write.ID] = writtenBatch{seal.Last, result.Marks}
	}
	return result
}

func (k *worker) store(c *call, e *entry) {
	formerOwner := e.log.owner != e.tenure
	if formerOwner {
		k.saw("former owner wrote")
	}
	if k.ExactlyOnce && (e.writes > 0 || e.replaced) {
		k.violate("exactly once", "%v was written again, in batch %s", e.record, c.write.ID)
	}
	if !c.write.Probe {
		e.writes++
	}
	if len(c.sources) > len(c.sent) {
		for _, source := range c.sources {
			if source != e && source.survivor == e {
				if k.saw("record replaced"); k.Merging && k.ExactlyOnce && (source.writes > 0 || source.replaced) {
					k.violate("exactly once", "%v was merged again, in batch %s", source.record, c.write.ID)
				}
				source.replaced = true
			}
		}
	}
	if e.domain == unordered || k.Merging {
		return
	}
	key := rowKey{e.log.partition, e.domain, e.key}
	r := k.sink.rows[key]
	if r == nil {
		r = &row{newest: e.record}
		k.sink.rows[key] = r
	}
	if r.current, r.stale = e.record, r.stale || formerOwner || e.late; e.offset > r.newest.offset {
		r.newest = e.record
	}
}
