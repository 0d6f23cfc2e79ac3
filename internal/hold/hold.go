// Package hold tells an outage from bad data when everything is being rejected.
//
// A few rejections in a row are believed, and become dead letters. Further ones
// are held back until something succeeds. The caller may ask a witness, which is
// something that succeeded before. If that is now rejected alike, the outage is
// proved and the hold lasts as long as it does. Otherwise the hold runs out.
//
// The package has no goroutines, clocks or I/O. Times count from [Gate.Origin].
package hold

import (
	"cmp"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

const (
	// Believed is how many records in a row may be rejected before the rest are held.
	Believed = 32
	// MostBelieved bounds that number, which each witness that succeeds doubles, so that
	// a long run of bad records needs few witnesses.
	MostBelieved = 1024
	// An excuse lasts this long after its last use, or hold_for if that is longer.
	leastExcuse = time.Hour
	// A hold that has met no rejection for this much longer than hold_for is over.
	// Its records have gone to another worker, or have been failing in another way.
	staleAfter = 10 * time.Minute
	// The rejections of a hold with this many causes have nothing in common.
	unrelatedCauses = 24
)

// Limits is a gate's settings.
type Limits struct {
	// For is dlq.hold_for. If it is zero, every rejection is believed.
	For time.Duration
	// Most, if set, ends even a hold whose outage is proved.
	Most time.Duration
	// Threshold replaces [Believed], if it is set.
	Threshold int
}

// Gate decides which rejections are believed. It is not safe for concurrent use.
type Gate struct {
	Limits
	origin time.Time

	streak streak
	// doublings counts the witnesses that have succeeded since any other record did.
	doublings int
	// excused has the causes of holds that ran out or were released, until excusedUntil.
	excused      causes
	excusedUntil time.Duration
}

// streak is the rejections since the last success.
type streak struct {
	// believed counts those let through. The first rejection came at began.
	believed int
	began    time.Duration
	causes   causes
	message  string

	// The records have been held from heldFirst, and were last rejected at heldLast.
	// hold_for counts from heldSince.
	holding                        bool
	heldFirst, heldSince, heldLast time.Duration
	// proved says that the last witness was rejected alike, and useless that it
	// failed in some other way, which proves nothing.
	proved, useless bool
	// released says that a hold has ended in this streak, and anyCause that its causes were unrelated.
	released, anyCause bool
}

// Origin returns the time from which the gate counts, which is the first that it was given here.
func (g *Gate) Origin(now time.Time) time.Time {
	g.origin = cmp.Or(g.origin, now)
	return g.origin
}

// Rejected says whether to believe that records, which were just rejected, are at
// fault. hasWitness says that the caller has a witness, and will ask it if they are held.
func (g *Gate) Rejected(now time.Duration, rejections []Rejection, hasWitness bool) (believed bool) {
	if g.For == 0 {
		return true
	}
	s, sample := &g.streak, rejections[:min(len(rejections), Believed)]
	if s.holding && now-s.heldLast > g.For+staleAfter {
		s.holding, s.proved = false, false
	}
	if !hasWitness {
		g.setProved(now, false)
	}
	blind := !hasWitness || s.useless
	overdue := s.holding || s.believed+len(rejections) > min(cmp.Or(g.Threshold, Believed)<<g.doublings, MostBelieved)
	if (s.released || overdue && blind) && now < g.excusedUntil && (s.anyCause || g.excused.hasMost(sample)) {
		g.excusedUntil = now + max(g.For, leastExcuse)
		return true
	}
	if s.note(now, sample); !overdue {
		s.believed += len(rejections)
		return true
	}
	if s.heldLast = now; !s.holding {
		s.holding, s.heldFirst, s.heldSince = true, now, now
	}
	over := blind && !s.proved && now >= s.heldSince+g.For || g.Most > 0 && now >= s.heldFirst+g.Most
	return over && g.Release(now)
}

func (s *streak) note(now time.Duration, rejections []Rejection) {
	if s.causes == nil {
		s.began = now
	}
	for _, r := range rejections {
		s.causes = s.causes.with(r)
	}
	s.message = rejections[0].Message
}

// setProved starts hold_for afresh when the proof is lost.
func (g *Gate) setProved(now time.Duration, proved bool) {
	if g.streak.proved && !proved {
		g.streak.heldSince = now
	}
	g.streak.proved = proved
}

// Succeeded is told of a record that succeeded in an attempt which began at
// started. It says whether that ended a hold.
func (g *Gate) Succeeded(started time.Duration) (recovered bool) {
	if g.streak.causes != nil && started < g.streak.began {
		return false // it may have been just ahead of the outage
	}
	recovered = g.streak.holding
	g.streak, g.doublings = streak{}, 0
	return recovered
}

// Unquestioned says that no rejection has come since the last success, so that
// another success would tell the gate nothing.
func (g *Gate) Unquestioned() bool {
	return g.streak.causes == nil && !g.streak.released && g.doublings == 0
}

// WitnessSucceeded ends the hold. The outage may have just ended, so the held
// records must be tried again before their rejection is believed.
func (g *Gate) WitnessSucceeded() {
	if g.streak = (streak{}); 1<<g.doublings < MostBelieved {
		g.doublings++
	}
}

// WitnessRejected says whether the witness was rejected like the held records,
// which proves the outage. If not, the hold runs out as it would without one.
func (g *Gate) WitnessRejected(witness Rejection) (proved bool) {
	if s := &g.streak; s.holding {
		s.useless = !s.causes.has(witness)
		g.setProved(s.heldLast, !s.useless)
	}
	return g.streak.proved
}

// WitnessFailed is told of a witness that was neither taken nor rejected. It may
// never be, so a hold that has no proof yet can run out.
func (g *Gate) WitnessFailed() { g.streak.useless = g.streak.holding && !g.streak.proved }

// Holding says that records are being held.
func (g *Gate) Holding() bool { return g.streak.holding }

// Until returns when the hold runs out, or false if there is none that will.
func (g *Gate) Until() (time.Duration, bool) {
	s := &g.streak
	until := s.heldSince + g.For
	if most := s.heldFirst + g.Most; g.Most > 0 && (s.proved || most < until) {
		return most, s.holding
	}
	return until, s.holding && !s.proved
}

// Release ends the hold, and excuses its causes from another. It says whether there was one.
func (g *Gate) Release(now time.Duration) bool {
	if !g.streak.holding {
		return false
	}
	if now >= g.excusedUntil {
		g.excused = nil
	}
	g.excused, g.excusedUntil = g.excused.and(g.streak.causes), now+max(g.For, leastExcuse)
	g.streak = streak{released: true, anyCause: len(g.streak.causes) >= unrelatedCauses}
	return true
}

// Outage describes the hold, or is nil if there is none.
func (g *Gate) Outage(now time.Duration, source string) *status.Outage {
	if !g.streak.holding {
		return nil
	}
	outage := &status.Outage{Source: source, Cause: g.streak.message, Seconds: (now - g.streak.heldFirst).Seconds()}
	if until, timed := g.Until(); timed {
		outage.SecondsLeft = new(max(until-now, 0).Seconds())
	}
	return outage
}
