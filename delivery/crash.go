package delivery

import (
	"encoding/hex"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// A crash takes down every write in the process, so it blames none of them. A
// batch that meets two in a row is then sent alone. Even a crash with one
// record proves nothing until the plugin has answered for another record in
// between, since the plugin may be crashing on everything.

const (
	crashesBeforeSolo = 2
	// largestWitness bounds the copy kept of the last record delivered.
	largestWitness = 64 << 10
)

// suspicion is the evidence that a parcel's records crash the plugin.
type suspicion struct {
	crashes     int
	solo        bool
	soloCrashes int
	convictions int
	// answersSeen is witness.answers at its last crash.
	answersSeen uint64
	probed      bool
}

// witness shows that the plugin survives other records.
type witness struct {
	answers uint64
	// record is the last one delivered, which can go again in order.
	record []byte
	part   *Partition
}

func (w *witness) forget() { w.part = nil }

func (e *Engine) remember(delivered *parcel) {
	w := &e.dispatch.witness
	w.forget()
	if e.cfg.ExactlyOnce || delivered.packed.into != nil {
		return
	}
	last := delivered.runs[len(delivered.runs)-1]
	if record := delivered.buffer.Last(); len(record) <= largestWitness {
		w.record, w.part = append(w.record[:0], record...), last.part
	}
}

func (e *Engine) suspect(pc *parcel, w *Write, verdict wire.Verdict) {
	if verdict != wire.Crashed {
		pc.solo = false
		return
	}
	answers := e.dispatch.witness.answers
	if w.solo {
		if pc.soloCrashes > 0 && answers != pc.answersSeen {
			pc.convictions++
		}
		pc.soloCrashes++
	}
	pc.crashes++
	pc.solo = w.solo || pc.crashes >= crashesBeforeSolo
	pc.answersSeen, pc.probed = answers, false
}

// nextSuspect sends the first suspect alone or, if no other record has been
// answered since it crashed, a probe ahead of it.
func (e *Engine) nextSuspect() *Write {
	d := &e.dispatch
	if d.inFlight > 0 {
		return nil
	}
	pc := d.suspects.first()
	if !e.cfg.ExactlyOnce && !pc.probed && pc.soloCrashes > 0 && pc.answersSeen == d.witness.answers {
		pc.probed = true
		if record := e.probeFor(pc); record != nil {
			frame := append([]byte(nil), record...)
			sum := xxh3.Hash128Seed(frame, e.salt).Bytes()
			d.inFlight, d.solo = 1, true
			return &Write{
				Request: wire.Request{ID: hex.EncodeToString(sum[:]), Attempt: 1, Frame: frame, Count: 1},
				Probe:   true, started: e.now,
			}
		}
	}
	return e.start(d.suspects.pop())
}

// probeFor returns the last record delivered or, with none, one from behind
// the suspect: a different one each time, in case that crashes the plugin too.
func (e *Engine) probeFor(suspect *parcel) wire.Record {
	if w := &e.dispatch.witness; w.part != nil && !w.part.draining {
		return w.record
	}
	var probe wire.Record
	skip := suspect.soloCrashes - suspect.convictions - 1
	for _, pc := range parcelsOf([]*Partition{suspect.runs[0].part}) {
		if pc == suspect || pc.state == stateLetter {
			continue
		}
		for frame := pc.buffer.Frame(); len(frame) > 0; skip-- {
			if probe, frame = wire.Next(frame); skip <= 0 {
				return probe
			}
		}
	}
	return probe
}
