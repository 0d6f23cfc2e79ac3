package dispatch

import (
	"slices"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// largestWitness bounds the copy kept of the last record delivered.
const largestWitness = 64 << 10

// isolation finds the records that crash the plugin.
//
// A suspect is sent alone. Even then a crash proves nothing, since the plugin
// may be crashing on everything. So if no other write has been answered since the
// suspect's last crash, a probe goes first: a copy of some other record.
type isolation struct {
	// alone says that the one write in flight is a suspect or a probe.
	alone bool
	// round is how many other batches may still go before the next suspect.
	round int
	// answers counts the writes that the plugin has answered.
	answers uint64
	// witness is the last record delivered, which makes the best probe: it is known
	// to be harmless, and sending it again breaks no order. It counts only while
	// witnessOf is set.
	witness   []byte
	witnessOf *batch.Partition
}

// Answers returns how many writes the plugin has answered.
func (d *Dispatcher) Answers() uint64 { return d.isolation.answers }

// KeepWitness keeps the last of a write's records for which delivered is true.
func (d *Dispatcher) KeepWitness(a Attempt, delivered func(sent int) bool) {
	if !d.cfg.Probes {
		return
	}
	records, iso := a.Batch.Records(), &d.isolation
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
			if iso.witnessOf = nil; len(record) <= largestWitness {
				iso.witness, iso.witnessOf = append(iso.witness[:0], record...), r.In.Partition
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

// nextSuspect starts the first suspect, or a probe ahead of it. No write may be in flight.
func (d *Dispatcher) nextSuspect() Attempt {
	suspect := d.suspects.First()
	if tried, due := suspect.History.Probe(d.isolation.answers); due && d.cfg.Probes {
		if record := d.probeFor(suspect, tried); record != nil {
			d.inFlight, d.isolation.alone = 1, true
			return Attempt{Payload: batch.NewPayload(slices.Clone(record), 1, suspect.Partition().Salt), Number: 1, Started: d.cfg.Store.Now()}
		}
	}
	d.isolation.round = d.cfg.CrashRound
	return d.start(d.suspects.Pop())
}

// probeFor returns the witness. Without one it returns an unsettled record of the
// suspect's partitions, another on each try in case that crashes the plugin too.
func (d *Dispatcher) probeFor(suspect *batch.Batch, tried int) wire.Record {
	if iso := &d.isolation; iso.witnessOf != nil && iso.witnessOf.Phase == batch.Reading {
		return iso.witness
	}
	candidates := slices.DeleteFunc(batch.Of(suspect.Partitions()), func(b *batch.Batch) bool {
		return b.State() == batch.DeadLetter || b == suspect && b.Records().Len() == 1
	})
	total := 0
	for _, b := range candidates {
		total += b.Records().Len()
	}
	index := tried % max(total, 1)
	for _, b := range candidates {
		if index < b.Records().Len() {
			return recordAt(b.Records().Frame(), index)
		}
		index -= b.Records().Len()
	}
	return nil
}
