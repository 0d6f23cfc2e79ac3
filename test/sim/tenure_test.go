package sim

import (
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
)

// tenure is one worker's time as a partition's owner, and the model of what
// that worker knows.
type tenure struct {
	worker    *worker
	log       *partitionLog
	handle    *delivery.Partition
	inherited commitMap

	position int64
	next     int // the next record to read
	oldest   int // no record before it is pending
	entries  []entry
	pending  int64
	bytes    int64 // of the pending records

	paused                   bool
	leaving, halted, dropped bool
	shed                     bool
}

// entry is a record as one tenure knows it.
type entry struct {
	*record
	tenure                       *tenure
	pending, settled, remembered bool
	// survivor stood for it in its last write, and call is that write.
	survivor *entry
	call     *call
	lettered bool
	// overtaken says that a later record of its domain was sent without it.
	overtaken bool
	// blamed says that the sink's answers justify a dead letter.
	blamed, skipped bool
	failures        int
	// metSpell says that it was rejected along with everything else, and failedBefore that it had
	// failed before that. doubts counts its rejections since healing, while a witness could be had.
	metSpell, failedBefore bool
	doubts                 int
	firstFailed, read      time.Duration
	// behind is the last record with its id that was not yet delivered when it was read,
	// and next is the one that is behind it.
	behind, next *entry
}

func (t *tenure) String() string { return fmt.Sprintf("w%d/p%d", t.worker.id, t.log.partition) }

func (k *worker) assign(l *partitionLog) {
	t := &tenure{worker: k, log: l, position: l.offset, next: l.from(l.offset), entries: make([]entry, len(l.records))}
	t.oldest, t.inherited = t.next, readCommitMap(l.metadata)
	for i, r := range l.records {
		t.entries[i] = entry{record: r, tenure: t}
	}
	if len(t.inherited.seals) > 0 {
		k.saw("seal restored")
		k.overdraft += int64(k.Slab * largestRecord)
	}
	k.log("%v assigned at %d %v", t, l.offset, t.inherited)
	t.handle = k.engine.Assign(k.now(), delivery.Assignment{
		TopicPartition: connectors.TopicPartition{Topic: "t", Partition: l.partition},
		TopicID:        [16]byte{1}, Offset: l.offset, Committed: l.committed, Metadata: l.metadata,
	})
	l.owner, k.tenures[l.partition] = t, t
	k.after(k.upTo(5*ms), t.fetch)
}

func (t *tenure) resume() {
	if t.paused {
		t.paused = false
		t.worker.after(t.worker.upTo(2*ms), t.fetch)
	}
}

// fetch admits one slab. Once refused, it asks no more until it is resumed.
func (t *tenure) fetch() {
	k, records := t.worker, t.log.records
	switch {
	case t.leaving || t.position == t.log.end:
		return
	case t.next < len(records) && records[t.next].produced > k.elapsed:
		k.after(records[t.next].produced-k.elapsed, t.fetch)
		return
	case !k.engine.Wants(t.handle):
		t.paused = true
		k.saw("paused for " + k.engine.Status(k.now(), t.handle, time.Minute).Paused)
		return
	}

	in := delivery.Intake{Fetched: k.now().Add(-k.upTo(ms)), Position: t.log.end}
	mostBytes, dropped, slab := k.engine.Room(t.handle), k.totals.Deduplicated, []*entry{}
	for room := 1 + k.random.IntN(k.Slab); t.next < len(records); t.next, room = t.next+1, room-1 {
		if r := records[t.next]; room == 0 || int64(len(in.Frame)+len(in.Originals)) >= mostBytes || in.Refused != nil || r.produced > k.elapsed {
			// The position may stop anywhere in a gap.
			in.Position = pick(k.random, r.offset, records[t.next-1].offset+1)
			break
		}
		t.take(&t.entries[t.next], &in)
		slab = append(slab, &t.entries[t.next])
	}
	if mostBytes < k.Memory && k.StuckPartitions > 0 {
		k.saw("read from the reserve")
	}
	if k.trace != nil {
		k.log("%v admits %v refused %v, up to %d", t, k.recordsIn(in.Frame, false), k.recordsIn(in.Refused, true), in.Position)
	}
	k.engine.Admit(k.now(), t.handle, &in)
	k.learnOfIDs(slab, k.totals.Deduplicated-dropped)
	t.position = in.Position
	clear(in.Frame) // the engine must have made its own copy
	clear(in.Originals)
	k.after(k.upTo(3*ms), t.fetch)
}

func (t *tenure) take(e *entry, in *delivery.Intake) {
	k := t.worker
	switch {
	case e.compacted:
		return
	case e.nature == filtered:
		in.Dropped++
		return
	case e.nature == undecodable:
		in.Refused, in.Cause = e.original, dlq.Cause{Stage: dlq.StageValue, Kind: dlq.KindUndecodable}
		e.blamed = true
	default:
		if in.Frame = append(in.Frame, e.packed...); k.Transforms {
			in.Originals = append(in.Originals, e.original...)
		}
		if e.read, e.blamed = k.elapsed, e.nature == unmergeable; k.labelled() {
			in.Labels = append(in.Labels, e.label(&k.scenario))
		}
	}
	if e.remembered = t.inherited.settled.has(e.offset); e.remembered {
		k.saw("record remembered")
		return
	}
	e.pending = true
	t.pending++
	t.bytes += e.size()
	if len(t.inherited.seals) > 0 && e.offset <= t.inherited.lastSealed {
		k.overdraft += e.size()
	}
}

func (e *entry) size() int64 {
	if e.tenure.worker.Transforms && e.nature != undecodable {
		return int64(len(e.packed) + len(e.original))
	}
	return int64(len(e.original))
}

func (e *entry) settle() {
	t := e.tenure
	e.pending, e.settled = false, true
	t.pending--
	t.bytes -= e.size()
	t.worker.acknowledged++
}

// head returns the oldest unsettled record, or nil.
func (t *tenure) head() *entry {
	for ; t.oldest < t.next; t.oldest++ {
		if t.entries[t.oldest].pending {
			return &t.entries[t.oldest]
		}
	}
	return nil
}

// committable is the oldest unsettled record or, with none, the position,
// stepping over what earlier owners settled.
func (t *tenure) committable() int64 {
	if head := t.head(); head != nil {
		return head.offset
	}
	for _, s := range t.inherited.settled {
		if s[0] <= t.position && t.position <= s[1] {
			return s[1] + 1
		}
	}
	return t.position
}

// skip is an operator's order to skip the record that holds the partition.
func (t *tenure) skip(head *entry, wholeBatch bool) {
	k := t.worker
	if head == nil || head.nature == unmergeable || t.dropped || k.stopping {
		return
	}
	skipped, err := k.engine.Skip(k.now(), t.handle, head.offset, wholeBatch)
	k.log("%v skip %v batch=%v: %+v %v", t, head.record, wholeBatch, skipped, err)
	if err != nil {
		return
	}
	if skipped.Pending {
		k.saw("skip pending")
	}
	covered := 0
	for _, e := range head.call.sources {
		if wholeBatch || e.survivor == head.survivor {
			e.skipped = true
			covered++
		}
	}
	if skipped.Records < 1 || skipped.Records > covered && k.Unmergeable == 0 {
		k.violate("only records at fault reach the DLQ", "a skip of %d records reported %d", covered, skipped.Records)
	}
}
