// Package hold tells an outage from bad data when everything is being rejected.
//
// A few rejections in a row are believed, and become dead letters. Further ones
// are held back until something succeeds. The caller may ask a witness, which is
// something that succeeded before. If that is now rejected alike, the outage is
// proved and the hold lasts as long as it does. Otherwise the hold runs out.
//
// The package has no goroutines, clocks or I/O. Times count from any one origin.
package hold

import (
	"cmp"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

const (
	// Believed is how many records in a row may be rejected before the rest are held.
	Believed = 32
	// Each witness that succeeds doubles that number, up to mostBelieved, so that
	// a long run of bad records needs few witnesses.
	mostBelieved = 1024
	// An excuse lasts this long after its last use, or hold_for if that is longer.
	leastExcuse = time.Hour
	// A hold that has met no rejection for this much longer than hold_for is over.
	// Its records have gone to another worker, or have been failing in another way.
	staleAfter = 10 * time.Minute
)

// Gate decides which rejections are believed. It is not safe for concurrent use.
type Gate struct {
	// For is dlq.hold_for. If it is zero, every rejection is believed.
	For time.Duration
	// Threshold replaces [Believed], if it is set.
	Threshold int

	streak streak
	// doublings counts the witnesses that have succeeded since any other record did.
	doublings int
	excuse    excuse
}

// streak is the rejections since the last success.
type streak struct {
	// believed counts those let through, the first of which came at began.
	believed int
	began    time.Duration
	cause    cause
	message  string

	// The records have been held from heldSince, and were last rejected at heldLast.
	holding             bool
	heldSince, heldLast time.Duration
	// proved says that the last witness was rejected alike, and unlike that it was
	// rejected for some other cause, which proves nothing.
	proved, unlike bool
	// released says that a hold has ended in this streak.
	released bool
}

// excuse is the cause of the last hold that ran out or was released.
type excuse struct {
	cause cause
	until time.Duration
}

// Rejected says whether to believe that records, which were just rejected, are at
// fault. message is the first one's reason, and others may have the reasons of more.
// hasWitness says that the caller has a witness, and will ask it if they are held.
func (g *Gate) Rejected(now time.Duration, message string, records int, hasWitness bool, others ...string) (believed bool) {
	if g.For == 0 {
		return true
	}
	s := &g.streak
	if s.holding && now-s.heldLast > g.For+staleAfter {
		s.holding, s.proved = false, false
	}
	if !hasWitness {
		g.setProved(now, false)
	}
	blind := !hasWitness || s.unlike
	overdue := s.holding || s.believed+records > min(cmp.Or(g.Threshold, Believed)<<g.doublings, mostBelieved)
	if (s.released || overdue && blind) && now < g.excuse.until && g.excuse.cause.matches(message) {
		g.excuse.until = now + max(g.For, leastExcuse)
		return true
	}
	if s.note(now, message, others); !overdue {
		s.believed += records
		return true
	}
	if s.heldLast = now; !s.holding {
		s.holding, s.heldSince = true, now
	}
	return blind && now >= s.heldSince+g.For && g.Release(now)
}

func (s *streak) note(now time.Duration, message string, others []string) {
	if s.cause == nil {
		s.began = now
	}
	s.cause, s.message = s.cause.narrow(message), message
	for _, other := range others[:min(len(others), Believed)] {
		s.cause = s.cause.narrow(other)
	}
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
	if g.streak.cause != nil && started < g.streak.began {
		return false // it may have been just ahead of the outage
	}
	recovered = g.streak.holding
	g.streak, g.doublings = streak{}, 0
	return recovered
}

// Unquestioned says that no rejection has come since the last success, so that
// another success would tell the gate nothing.
func (g *Gate) Unquestioned() bool {
	return g.streak.cause == nil && !g.streak.released && g.doublings == 0
}

// WitnessSucceeded ends the hold. The outage may have just ended, so the held
// records must be tried again before their rejection is believed.
func (g *Gate) WitnessSucceeded() {
	if g.streak = (streak{}); 1<<g.doublings < mostBelieved {
		g.doublings++
	}
}

// WitnessRejected says whether the witness was rejected like the held records,
// which proves the outage. If not, the hold runs out as it would without one.
func (g *Gate) WitnessRejected(message string) (proved bool) {
	if s := &g.streak; s.holding {
		s.unlike = !s.cause.resembles(message)
		g.setProved(s.heldLast, !s.unlike)
	}
	return g.streak.proved
}

// Holding says that records are being held.
func (g *Gate) Holding() bool { return g.streak.holding }

// Until returns when the hold runs out, or false if there is none that will.
func (g *Gate) Until() (time.Duration, bool) {
	return g.streak.heldSince + g.For, g.streak.holding && !g.streak.proved
}

// Release ends the hold, and excuses its cause from another. It says whether there was one.
func (g *Gate) Release(now time.Duration) bool {
	if !g.streak.holding {
		return false
	}
	excused := g.streak.cause
	if words := strings.Join(excused, " "); now < g.excuse.until && g.excuse.cause.resembles(words) {
		excused = g.excuse.cause.narrow(words) // the last excuse had words of one record, so it missed these
	}
	g.excuse = excuse{excused, now + max(g.For, leastExcuse)}
	g.streak = streak{released: true}
	return true
}

// Outage describes the hold, or is nil if there is none.
func (g *Gate) Outage(now time.Duration, source string) *status.Outage {
	if !g.streak.holding {
		return nil
	}
	outage := &status.Outage{Source: source, Cause: g.streak.message, Seconds: (now - g.streak.heldSince).Seconds()}
	if until, timed := g.Until(); timed {
		outage.SecondsLeft = new(max(until-now, 0).Seconds())
	}
	return outage
}
