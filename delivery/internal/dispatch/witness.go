package dispatch

import (
	"slices"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// largestWitness bounds the copy kept of the last record delivered.
const largestWitness = 64 << 10

// witness is the last record delivered. Sending it again shows whether the sink
// works at all: it is known to be harmless, and it breaks no order if it goes alone.
type witness struct {
	// record counts only while of is set.
	record wire.Record
	of     *batch.Partition
	// asked says that it is to be sent, to tell an outage from bad data, and sent
	// that it is in flight for that.
	asked, sent bool
}

func (w *witness) usable() bool { return w.of != nil && w.of.Phase == batch.Reading }

// KeepWitness keeps the last of a write's records for which delivered is true.
func (d *Dispatcher) KeepWitness(a Attempt, delivered func(sent int) bool) {
	if !d.cfg.Probes {
		return
	}
	records, w := a.Batch.Records(), &d.witness
	index := records.Len()
	for _, r := range slices.Backward(a.Batch.Runs()) {
		for range r.Len() {
			if index--; !delivered(a.Payload.SentAs(index)) {
				continue
			}
			record := records.Last()
			if a.Payload.Folded() || index < a.Payload.Count-1 {
				record = recordAt(a.Payload.Frame, a.Payload.SentAs(index))
			}
			if w.of = nil; len(record) <= largestWitness {
				w.record, w.of = append(w.record[:0], record...), r.In.Partition
			}
			return
		}
	}
}

func recordAt(frame []byte, index int) (record wire.Record) {
	for range index + 1 {
		record, frame = wire.Next(frame)
	}
	return record
}

// HasWitness says that a record can be sent to see whether the sink rejects
// everything. A tombstone will not do, as a sink may pass over it unsent.
func (d *Dispatcher) HasWitness() bool { return d.witness.usable() && d.witness.record.Value() != nil }

// AskWitness has the witness sent, unless [Dispatcher.DismissWitness] comes first.
// Other batches get a round before it, as any success of theirs would do as well.
func (d *Dispatcher) AskWitness() {
	if !d.witness.asked && d.suspects.peek() == nil {
		d.isolation.round = d.cfg.CrashRound
	}
	d.witness.asked = true
}

// DismissWitness undoes [Dispatcher.AskWitness].
func (d *Dispatcher) DismissWitness() { d.witness.asked = false }

func (d *Dispatcher) nextWitness() Attempt {
	a := d.startProbe(d.witness.record, d.witness.of)
	d.witness.asked, d.witness.sent, a.Witness = false, true, true
	return a
}

// startProbe sends a copy of a record. No write may be in flight.
func (d *Dispatcher) startProbe(record wire.Record, of *batch.Partition) Attempt {
	d.inFlight, d.isolation.alone = 1, true
	return Attempt{Payload: batch.NewPayload(slices.Clone(record), 1, of.Salt), Number: 1, Started: d.cfg.Store.Now()}
}
