package dispatch

import (
	"slices"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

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

// KeepWitness keeps the last of a write's records for which delivered is true.
//
// A tombstone makes a poor witness, as a sink may pass over it unsent. So the last other
// record is kept instead, or else the old witness, provided that no tombstone has its key.
func (d *Dispatcher) KeepWitness(a Attempt, delivered func(sent int) bool) {
	if !d.cfg.Probes {
		return
	}
	w, runs := &d.witness, a.Batch.Runs()
	if sent := a.Payload.SentAs(a.Batch.Records().Len() - 1); a.Payload.Pieces == nil && sent != batch.NotSent && delivered(sent) {
		last := a.Batch.Records().Last()
		if a.Payload.Folded() {
			last = recordAt(a.Payload.Frame, sent)
		}
		if last.Value() != nil {
			w.keep(last, runs[len(runs)-1].In.Partition)
			return
		}
	}

	records := a.Payload.Ending()
	unseen := a.Payload.Count - len(records)
	index, deleted := a.Batch.Records().Len(), map[string]bool{}
	for _, r := range slices.Backward(runs) {
		for range r.Len() {
			index--
			sent := a.Payload.SentAs(index)
			if sent == batch.NotSent || !delivered(sent) {
				continue
			}
			if sent < unseen { // it lies in the spool, and may have overwritten the old witness
				w.of = nil
				return
			}
			switch record := records[sent-unseen]; {
			case record.Value() == nil:
				deleted[string(record.Key())] = true
			case !deleted[string(record.Key())]:
				w.keep(record, r.In.Partition)
				return
			}
		}
	}
	if w.of != nil && deleted[string(w.record.Key())] {
		w.of = nil
	}
}

func (w *witness) keep(record wire.Record, of *batch.Partition) {
	if w.of = nil; len(record) <= batch.LargestWitness {
		w.record, w.of = append(w.record[:0], record...), of
	}
}

func recordAt(frame []byte, index int) (record wire.Record) {
	for range index + 1 {
		record, frame = wire.Next(frame)
	}
	return record
}

// HasWitness says that a record can be sent to see whether the sink works.
func (d *Dispatcher) HasWitness() bool {
	return d.witness.of != nil && d.witness.of.Phase == batch.Reading
}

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
	a := d.startProbe(copyOf(d.witness.record, d.witness.of))
	d.witness.asked, d.witness.sent, a.Witness = false, true, true
	return a
}

func copyOf(record wire.Record, of *batch.Partition) *batch.Payload {
	return batch.NewPayload(slices.Clone(record), 1, of.Salt)
}

// startProbe sends a copy of a record. No write may be in flight.
func (d *Dispatcher) startProbe(probe *batch.Payload) Attempt {
	d.paceStart(nil)
	d.inFlight, d.isolation.alone = 1, true
	return Attempt{Payload: probe, Number: 1, Started: d.cfg.Store.Now()}
}
