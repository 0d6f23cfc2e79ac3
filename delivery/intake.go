package delivery

import (
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/delivery/internal/buffering"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Intake is the next records of a partition. The engine copies them.
type Intake struct {
	// Frame holds the records to deliver, in offset order.
	Frame []byte
	// Originals holds the same records as they were fetched. Only dead letters need them,
	// so a connector that has no DLQ, or neither decodes nor transforms, leaves it empty.
	Originals []byte
	// Labels has an entry for each of those records, or none.
	Labels []aggregation.Label
	// Refused is the original of a record, after those in Frame, that could
	// not be decoded or transformed, and Cause is why.
	Refused wire.Record
	Cause   dlq.Cause
	// Dropped counts the records that a transform dropped.
	Dropped int
	// Position is the next offset to read. Whatever lies before it and was
	// never admitted counts as settled.
	Position int64
	Fetched  time.Time

	addresses buffering.Addresses
	hashed    bool
}

// Hash does the part of [Engine.Admit] that needs none of the engine's state: it finds each
// record's group and key. It may be left out. It may also run beside any other call, if the
// dimensions of GroupBy can. The intake must not then change before it is admitted or hashed again.
func (e *Engine) Hash(in *Intake) {
	e.buffers.Address(&in.addresses, in.Frame, in.Labels)
	in.hashed = true
}

// Admit takes a partition's next records.
func (e *Engine) Admit(now time.Time, p *Partition, in *Intake) {
	e.setTime(now)
	if !in.hashed {
		e.Hash(in)
	}
	in.hashed = false
	part, totals := p.part, e.cfg.Totals
	if part.Phase != batch.Reading {
		return
	}
	if part.Oldest() == nil {
		part.Progressed = e.store.Now()
	}
	readBefore, fetched := totals.Read, min(in.Fetched.Sub(e.origin), e.store.Now())
	heldBefore, fromReserve := part.Holds(), e.budget.Tight() && !p.stream.Rebuilding()

	e.placeAll(p, in, fetched)
	// Metadata with seals cannot be cut, so scattered bad records must not swell it.
	// They leave no trace in the ledger, and seals reach across them.
	if record := (batch.Record{Packed: in.Refused, Partition: part, Fetched: fetched}); in.Refused != nil && e.enter(&record, !e.cfg.ExactlyOnce) {
		e.outcomes.Refuse(&record, in.Cause)
	}
	totals.Read += int64(in.Dropped)
	totals.Dropped += int64(in.Dropped)
	totals.StageSeconds[status.StageIntake] += float64(totals.Read-readBefore) * (e.store.Now() - fetched).Seconds()

	held := part.Holds()
	e.budget.Admitted(&part.Share, budget.Slab{
		Records: held.Records - heldBefore.Records, Bytes: held.Bytes - heldBefore.Bytes, Cost: held.Cost() - heldBefore.Cost(),
		FromReserve: fromReserve,
	})
	part.Ledger.Advance(in.Position)
	if p.stream.FinishRebuilding(); !p.stream.Rebuilding() {
		e.merges.Restored(part)
	}
	e.buffers.CloseWide(part, p.stream.TooWide)
	e.release()
	e.store.Spill()
}

func (e *Engine) placeAll(p *Partition, in *Intake, fetched time.Duration) {
	e.buffers.Warm(p.part, in.addresses.All)
	record := batch.Record{Partition: p.part, Fetched: fetched}
	for index, rest := 0, (batch.Cursor{Frame: in.Frame, Originals: in.Originals}); len(rest.Frame) > 0; index++ {
		var label aggregation.Label
		if index < len(in.Labels) {
			label = in.Labels[index]
		}
		record.Packed, record.Original = rest.Next()
		if e.place(p, &record, label, in.addresses.At(index)) {
			followers := e.buffers.AddFollowers(p.part, &rest, &in.addresses, index)
			e.cfg.Totals.Read += int64(followers)
			index += followers
		}
	}
}

// place admits one record, and says whether the next ones may simply follow it.
func (e *Engine) place(p *Partition, record *batch.Record, label aggregation.Label, address buffering.Address) (buffered bool) {
	record.Closes, record.Domain, record.Merged, record.First = label.Closes, nil, nil, nil
	group := e.buffers.GroupOf(record.Partition, address)
	if !e.enter(record, true) {
		e.buffers.Interrupt(group, record.Partition)
		e.merges.Remembered(group, label.Closes)
		return false
	}
	if e.ids.IsRepeat(record, label.ID, group) {
		return false
	}
	switch sealed := p.stream.BatchFor(record.Entry.Offset, group); {
	case sealed == nil:
		e.buffers.Add(record, group, address.Key)
	case e.store.Merges():
		e.buffers.Interrupt(group, record.Partition)
		e.merges.Restore(sealed, record, group)
	default:
		e.buffers.AddTo(sealed, record, address.Key)
	}
	return !p.stream.Rebuilding()
}

// enter gives a record its entry in the ledger. It returns false if an earlier owner has settled it.
func (e *Engine) enter(record *batch.Record, listed bool) (unsettled bool) {
	e.cfg.Totals.Read++
	if record.Entry, unsettled = record.Partition.Ledger.Admit(record.Packed.Offset(), listed); !unsettled {
		e.cfg.Totals.Remembered++
	}
	return unsettled
}

// MoveOn goes on reading at a later offset, as the log has lost the records
// before it. What was read, settled or sealed stays so, but for restored seals
// that can no longer be rebuilt.
func (e *Engine) MoveOn(now time.Time, p *Partition, offset int64) {
	p.stream.SkipTo(offset)
	e.Admit(now, p, &Intake{Position: offset, Fetched: now})
}
