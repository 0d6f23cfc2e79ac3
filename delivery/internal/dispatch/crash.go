package dispatch

import (
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
)

// isolation finds the records that crash the plugin.
//
// A suspect is sent alone. Even then a crash proves nothing, since the plugin
// may be crashing on everything. So if no other write has been answered since the
// suspect's last crash, a probe goes first: a copy of some other record.
type isolation struct {
	// alone says that the one write in flight is a suspect or a probe.
	alone bool
	// round is how many other batches may still go before the next suspect or witness.
	round int
	// answers counts the writes that the plugin has answered.
	answers uint64
}

// Answers returns how many writes the plugin has answered.
func (d *Dispatcher) Answers() uint64 { return d.isolation.answers }

// nextSuspect starts the first suspect, or a probe ahead of it. No write may be in flight.
func (d *Dispatcher) nextSuspect() Attempt {
	suspect := d.suspects.First()
	if tried, due := suspect.History.Probe(d.isolation.answers); due && d.cfg.Probes {
		if probe := d.probeFor(suspect, tried); probe != nil {
			return d.startProbe(probe)
		}
	}
	d.isolation.round = d.cfg.CrashRound
	return d.start(d.suspects.Pop())
}

// probeFor returns the witness. Without one it returns an unsettled record of the
// suspect's partitions, another on each try in case that crashes the plugin too.
func (d *Dispatcher) probeFor(suspect *batch.Batch, tried int) *batch.Payload {
	if d.HasWitness() {
		return copyOf(d.witness.record, suspect.Partition())
	}
	total, candidates := 0, batch.Of(suspect.Partitions())
	for _, b := range candidates {
		_, count := d.sendable(b, suspect)
		total += count
	}
	index := tried % max(total, 1)
	for _, b := range candidates {
		frame, count := d.sendable(b, suspect)
		if index < count && b.Spooled() {
			return d.cfg.Store.Sample(b, index, d.cfg.Random.Uint64())
		} else if index < count {
			return copyOf(recordAt(frame, index), suspect.Partition())
		}
		index -= count
	}
	return nil
}

// sendable returns the records of a batch that may be a suspect's probe. A sink
// of merged records must never see a source, or a group that is still open.
func (d *Dispatcher) sendable(b, suspect *batch.Batch) (frame []byte, count int) {
	switch store := d.cfg.Store; {
	case b.State() == batch.DeadLetter, b.State() == batch.Repeat, store.Merges() && b.State() == batch.Open:
	case store.Merges():
		frame, count = store.Payload(b).Frame, store.Payload(b).Count
	case b.Spooled():
		count = b.Records().Len()
	default:
		frame, count = b.Records().Frame(), b.Records().Len()
	}
	if b == suspect && count == 1 {
		return nil, 0
	}
	return frame, count
}
