package sim

import (
	"slices"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// mostDoubts is how often a record at fault may be rejected, while there is a
// witness, before it must be a dead letter. Halving takes up to ten of them.
const mostDoubts = 25

// holdModel bounds the good records that a spell of rejections may drain into the DLQ.
type holdModel struct {
	// witnesses counts the probes that succeeded since any other record did.
	witnesses int
	// allowed grows by a threshold when a rejection in the spell follows a success.
	// That is once, unless answers cross the spell's start or end.
	allowed, drained int
	inStreak         bool
	// excused lifts the bound.
	excused bool
	// everBlind says that it met the spell without a witness.
	everBlind bool
}

func (w *world) inSpell() bool { return w.SpellFrom <= w.elapsed && w.elapsed < w.SpellUntil }

// rejectAll answers as a destination that rejects everything. A sink that writes
// record by record may have stored the first few when the spell began.
func (k *worker) rejectAll(c *call) wire.Result {
	k.saw("rejected in a spell")
	c.inSpell = true
	refusal := wire.Outcome{Verdict: wire.Rejected, Message: "no entry for anyone"}
	if !k.SinkMarks {
		return wire.Result{Outcome: refusal}
	}
	result, early := verdict(wire.Delivered), !k.ExactlyOnce && !c.write.Probe && k.elapsed < k.SpellFrom+k.SinkLatency
	for i, e := range c.sent {
		if early = early && e.nature == healthy && k.chance(.7); early {
			k.saw("spell began in mid-batch")
			k.store(c, e)
		} else {
			result.Marks = append(result.Marks, wire.Mark{Index: i, Outcome: refusal})
		}
	}
	return result
}

func (k *worker) learnOfHold(c *call) {
	if outage := k.engine.Outage(k.now()); outage != nil && outage.SecondsLeft == nil {
		k.saw("outage proved")
	} else if outage != nil && k.witness == nil {
		k.saw("held without a witness")
	}
	marked := func(v wire.Verdict) bool {
		return slices.ContainsFunc(c.result.Marks, func(m wire.Mark) bool { return m.Verdict == v })
	}
	if c.result.Verdict == wire.Delivered && len(c.result.Marks) < len(c.sent) || marked(wire.Delivered) {
		if k.inStreak = false; c.write.Probe {
			k.witnesses++
		}
		// If something succeeds amid the rejections, it is no outage.
		k.excused = k.excused || k.allowed > 0 && k.SpellFrom <= c.answeredAt && c.answeredAt < k.SpellUntil
	}
	if c.inSpell && !k.inStreak {
		k.inStreak, k.allowed = true, k.allowed+k.HoldThreshold<<min(k.witnesses, 10)
	}
	hasWitness := !k.ExactlyOnce && k.witness != nil && !k.witness.leaving
	k.everBlind = k.everBlind || c.inSpell && !hasWitness
	for _, e := range c.sources {
		switch {
		case !e.pending:
		case c.inSpell:
			e.metSpell = true
		case !e.metSpell && k.elapsed < k.SpellUntil+faultyTime:
			e.failedBefore = true
		}
		if e.pending && !c.inSpell && k.healed && hasWitness && (c.result.Verdict == wire.Rejected || marked(wire.Rejected)) {
			if e.doubts++; e.doubts > mostDoubts {
				k.violate("bad records are not held", "%v was rejected %d times, though a witness could be had", e.record, e.doubts)
			}
		}
	}
}

// mayDrain says whether a good record that met the spell may be a dead letter.
func (k *worker) mayDrain(e *entry) bool {
	k.saw("drained by a spell")
	if !k.Policy.Isolate && !k.SinkMarks && k.everBlind {
		return true // without a witness, a whole batch counts as one threshold
	}
	// A record that was held beside bad ones just before the spell shares their fate.
	if k.Policy.HoldFor < longHold || k.Policy.GiveUpAfter > 0 || k.excused || e.failedBefore || e.lettered || e.survivor != e {
		return true
	}
	if k.drained++; k.drained > k.allowed {
		k.violate("an outage is not drained", "%v is good record number %d in the DLQ, of %d allowed", e.record, k.drained, k.allowed)
	}
	return true
}

func (k *worker) releaseHeld() {
	if k.engine.ReleaseHeld(k.now()) {
		k.log("w%d releases its hold", k.id)
		k.saw("hold released")
		k.excused = true
	}
}
