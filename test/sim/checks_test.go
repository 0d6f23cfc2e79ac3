package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/status"
)

const (
	// The most that the budget may count for a record beyond its bytes, which
	// is when it has a buffer and an ordering domain to itself.
	mostOverhead = 1200
	// Buffers double as they grow, and a folded batch is a second copy.
	mostGrowth = 4
	// largestRecord is a record and its original, with their fixed fields.
	largestRecord = 1000
)

// check compares a worker's engine with the model, after every step.
func (k *worker) check() {
	if k.dead {
		return
	}
	// While partitions are being given up, the model does not say which of
	// their records the engine still has.
	var records, bytes int64
	exact := true
	for _, t := range k.tenures {
		if t == nil {
			continue
		}
		t.checkStatus()
		if exact = exact && !t.leaving; !t.leaving {
			records, bytes = records+t.pending, bytes+t.bytes
		}
	}
	for _, c := range k.calls {
		exact = exact && !slices.ContainsFunc(c.sources, func(e *entry) bool { return e.tenure.dropped })
	}
	// A write in flight also has the records that could not be merged.
	exact = exact && !k.posting && (k.Unmergeable == 0 || len(k.calls) == 0 || !k.everDropped)

	totals := k.totals
	if unsettled := totals.Unsettled(); unsettled < records || exact && unsettled != records {
		k.violate("conservation", "w%d counts %d unsettled records, not %d", k.id, unsettled, records)
	}
	if counted := totals.Delivered + totals.Replaced + totals.DeadLettered + totals.Deduplicated; counted != k.acknowledged {
		k.violate("conservation", "w%d counts %d acknowledged records, not %d", k.id, counted, k.acknowledged)
	}

	used, inFlight := k.engine.Usage()
	if inFlight != len(k.calls) {
		k.violate("conservation", "w%d counts %d writes, not %d", k.id, inFlight, len(k.calls))
	}
	spooled, _ := k.engine.Spooled()
	if spooled > int64(k.onDisk) || k.tasks == 0 && spooled != int64(k.onDisk) {
		k.violate("conservation", "w%d counts %d bytes in the spool, not %d", k.id, spooled, k.onDisk)
	}
	k.loosened = k.loosened || k.SpoolLimit > 0 && !k.ExactlyOnce && k.Ordering != delivery.ByKey
	bytes = max(bytes-spooled, 0)
	// Intake stops at the budget, so only the last slab goes beyond it, and what is then taken from the reserve.
	if bytes > k.Memory+k.Memory/8+int64((k.Slab+1)*largestRecord)+k.overdraft {
		k.violate("the memory budget", "w%d holds %d bytes of records", k.id, bytes)
	}
	// A waiting buffer may reserve as much as the batch before it took.
	if reserved := min(k.Memory, int64(k.Records*largestRecord)) * min(records, 1); used < bytes || exact && k.SpoolLimit == 0 && used > mostGrowth*bytes+mostOverhead*records+reserved+k.roomForIDs() {
		k.violate("the memory budget", "w%d counts %d bytes for %d records of %d", k.id, used, records, bytes)
	}
}

func (s *scenario) roomForIDs() int64 {
	if s.IDs == 0 {
		return 0
	}
	return min(s.Memory/4, int64(s.Records)*2000)
}

func (t *tenure) checkStatus() {
	k := t.worker
	s := k.engine.Status(k.now(), t.handle, time.Minute)
	if s.Held != t.committable() || s.Position != t.position {
		k.violate("the held offset", "%v is held at %d and has read to %d, not %d and %d", t, s.Held, s.Position, t.committable(), t.position)
	}
	var settled int64
	for i := t.oldest; i < t.next; i++ {
		if e := &t.entries[i]; e.remembered || e.settled && (!k.ExactlyOnce || e.nature != undecodable) {
			settled++
		}
	}
	if s.InFlight+s.Buffered != t.pending || s.Settled != settled && (!k.loosened || s.Settled > settled) {
		k.violate("conservation", "%v has %d unsettled and %d settled beyond them, but says %+v", t, t.pending, settled, s)
	}
	if t.leaving && s.Hold != nil && s.Hold.Stage == status.StageBuffer {
		k.violate("a revoked partition is flushed", "%v waits for %s", t, s.Hold.WaitingFor)
	}
	if t.pending > 0 && (s.Hold == nil || s.Hold.Offset != s.Held || s.Hold.WaitingFor == "" || s.Hold.Advice == "") {
		k.violate("a held offset explains itself", "%v says %+v", t, s.Hold)
	}
}

func (k *worker) checkBatch(c *call) {
	if len(c.sent) != c.write.Count || k.ExactlyOnce != (c.write.Seal != nil) || k.ExactlyOnce && c.write.Probe {
		k.violate("exact bytes", "a batch of %d records says %d, with the seal %v", len(c.sent), c.write.Count, c.write.Seal)
	}
	if known, seen := k.sink.frames[c.write.ID]; seen && known != c.hash {
		k.violate("exactly once", "the id %s names two different batches", c.write.ID)
	}
	k.sink.frames[c.write.ID] = c.hash
	if seal := c.write.Seal; seal != nil && !seal.InDoubt && k.sink.streams[seal.Stream] != nil {
		// A former owner cannot know what its successor has stored.
		if _, stored := k.sink.streams[seal.Stream].batches[c.write.ID]; stored && c.sent[0].log.owner == c.sent[0].tenure {
			k.violate("exactly once", "batch %s is stored, and is sent as one that is not in doubt", c.write.ID)
		}
	}

	var payload int64
	for _, e := range c.sources {
		first := c.sources[0]
		payload += int64(e.packed.PayloadSize())
		switch {
		case !e.pending || e.lettered || e.call == c || slices.Contains(k.calls, e.call):
			k.violate("no needless repeat", "%v was sent, though it is settled, a dead letter or in flight", e.record)
		case e.tenure.halted:
			k.violate("a former owner changes nothing", "%v was sent after its partition halted", e.record)
		case e.group != first.group && !k.Merging, e.log != first.log && (k.SinglePartition || k.ExactlyOnce):
			k.violate("group_by", "%v and %v share a batch", first.record, e.record)
		case c.write.Seal != nil && e.offset > c.write.Seal.Last:
			k.violate("exactly once", "%v lies beyond its seal", e.record)
		}
		e.call = c
		k.checkNoRepeat(e)
	}
	if len(c.sources) > k.Limits.MaxRecords && !k.Merging || len(c.sources) > 1 && payload > k.Limits.MaxBytes {
		k.violate("batch limits", "%d records of %d bytes", len(c.sources), payload)
	}
}

// checkSurvivors finds the sent record that stands for each source record.
func (k *worker) checkSurvivors(c *call) {
	var survivors []*entry
	for i, e := range c.sources {
		survivor := e
		if k.LatestPerKey && e.key != nullKey {
			for _, other := range c.sources[i:] {
				if other.log == e.log && other.key == e.key && other.offset > survivor.offset {
					survivor = other
				}
			}
		}
		if e.survivor != nil && e.survivor != survivor && !k.mayCutHalves() {
			k.violate("one fate", "%v was parted from %v, which replaced it", e.record, e.survivor.record)
		}
		if e.survivor = survivor; survivor == e {
			survivors = append(survivors, e)
		} else {
			e.folded = true
		}
	}
	if !c.write.Probe && !slices.Equal(survivors, c.sent) {
		k.violate("latest_per_key", "%v were sent, not %v", c.sent, survivors)
	}
}

// mayCutHalves says that a half whose seal does not fit may have been cut again,
// by offset, as a large spooled batch is. Nothing of it has been written, so its replaced records stand alone.
func (k *worker) mayCutHalves() bool { return k.ExactlyOnce && k.everRefused || k.SpoolLimit > 0 }

func (k *worker) checkOrder(c *call) {
	newest := map[[2]int]int64{}
	for _, e := range c.sources {
		if e.domain == unordered || e.late {
			continue
		}
		place := [2]int{int(e.log.partition), e.domain}
		before, seen := newest[place]
		if newest[place] = e.offset; e.overtaken && (!e.folded || k.Ordering == delivery.ByKey) || seen && before > e.offset {
			k.violate("order", "%v was sent after a later record of its %s", e.record, k.Ordering)
		}
		for r := e.previous; r != nil && r.index >= e.tenure.oldest; r = r.previous {
			earlier := &e.tenure.entries[r.index]
			if earlier.call == c || earlier.overtaken {
				break
			}
			earlier.overtaken = true
		}
		if !seen {
			k.checkAlone(e)
		}
	}
}

func (k *worker) checkAlone(e *entry) {
	acrossPartitions := (k.Ordering == delivery.ByKey || k.Merging) && !k.ExactlyOnce
	for _, c := range k.calls {
		for _, other := range c.sources {
			if other.domain == e.domain && (other.tenure == e.tenure || acrossPartitions) {
				k.violate("order", "%v and %v are of one %s, and in two batches in flight", e.record, other.record, k.Ordering)
			}
		}
	}
}

// checkAllRead runs long after healing, yet before any buffer's max_wait.
func (w *world) checkAllRead() {
	for _, l := range w.logs {
		if l.owner != nil && slices.ContainsFunc(l.owner.worker.owned(), (*tenure).holdsACrash) {
			continue // that is an obstacle too, and cannot be skipped until it is the oldest
		}
		if l.owner == nil || l.owner.position != l.end {
			w.violate("no deadlock", "reading waits for max_wait: %s", w.describe())
		}
		if w.MaxIdle > 0 && l.owner.pending > 0 {
			w.violate("max_idle", "a buffer waits for max_wait: %s", w.describe())
		}
	}
	if w.Memory < 1<<20 {
		w.saw("read to the end without max_wait")
	}
}

func (t *tenure) holdsACrash() bool {
	return slices.ContainsFunc(t.entries, func(e entry) bool { return e.pending && e.nature == crashes && e.failures > 0 })
}

func (w *world) checkEnd() {
	for _, l := range w.logs {
		if l.offset != l.end {
			w.violate("lag reaches zero", "partition %d is committed at %d of %d: %s", l.partition, l.offset, l.end, w.describe())
		}
	}
	for _, k := range w.workers {
		if used, _ := k.engine.Usage(); used > w.roomForIDs() || k.totals.Unsettled() != 0 || k.onDisk != 0 {
			w.violate("the memory budget", "w%d ends with %d bytes and %d records", k.id, used, k.totals.Unsettled())
		}
	}
	// A key ends at its newest record, unless a replay could not deliver that.
	var wrong *row
	for _, r := range w.sink.rows {
		if r.current != r.newest && !r.stale && r.newest.letters == 0 && !r.newest.compacted && !r.newest.replaced && !r.newest.repeat &&
			(wrong == nil || r.current.String() < wrong.current.String()) {
			wrong = r
		}
	}
	if wrong != nil {
		w.violate("the final state", "a key ends at %v, not %v", wrong.current, wrong.newest)
	}
}

func (w *world) describe() (text string) {
	for _, l := range w.logs {
		if t := l.owner; t != nil {
			s := t.worker.engine.Status(w.now(), t.handle, time.Minute)
			text += fmt.Sprintf("\n  %v read to %d of %d, paused %q, hold %+v", t, s.Position, l.end, s.Paused, s.Hold)
		}
	}
	return text
}
