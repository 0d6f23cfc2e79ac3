package delivery

import (
	"encoding/hex"
	"slices"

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

// remember keeps the batch's last record among those that delivered picks.
func (e *Engine) remember(pc *parcel, delivered func(sent int) bool) {
	if e.cfg.ExactlyOnce {
		return
	}
	p, source := pc.packed, pc.buffer.Len()
	for _, r := range slices.Backward(pc.runs) {
		for range r.count {
			if source--; !delivered(p.sentAs(source)) {
				continue
			}
			record := pc.buffer.Last()
			if p.into != nil || source < p.count-1 {
				record = recordAt(p.frame, p.sentAs(source))
			}
			w := &e.dispatch.witness
			if w.part = nil; len(record) <= largestWitness {
				w.record, w.part = append(w.record[:0], record...), r.part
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
	d.othersRound = e.cfg.MaxInFlight
	return e.start(d.suspects.pop())
}

// probeFor returns the last record delivered or, with none, another of the
// suspect's partition: the next one each time, in case that crashes it too.
func (e *Engine) probeFor(suspect *parcel) wire.Record {
	if w := &e.dispatch.witness; w.part != nil && !w.part.draining {
		return w.record
	}
	var parts []*Partition
	for _, r := range suspect.runs {
		if !slices.Contains(parts, r.part) {
			parts = append(parts, r.part)
		}
	}
	candidates := slices.DeleteFunc(parcelsOf(parts), func(pc *parcel) bool {
		return pc.state == stateLetter || pc == suspect && pc.buffer.Len() == 1
	})
	total := 0
	for _, pc := range candidates {
		total += pc.buffer.Len()
	}
	index := (suspect.soloCrashes - suspect.convictions - 1) % max(total, 1)
	for _, pc := range candidates {
		if index < pc.buffer.Len() {
			return recordAt(pc.buffer.Frame(), index)
		}
		index -= pc.buffer.Len()
	}
	return nil
}
