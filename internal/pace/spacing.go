package pace

import "time"

// Spaced writes are sped up by a share that grows each round. It grows slowly, as a destination
// that allows bursts refuses nothing until some time after its rate was passed.
const (
	firstQuickening  = 0.005
	quickeningGrowth = 1.15
)

// Rounds are counted in writes, so a rate that is far too low would also be slow to mend. So it is
// sped up by the clock too, from longestHold after the last refusal.
const (
	longestHold  = 15 * time.Second
	longestRound = 500 * time.Millisecond
)

// stepBack is the share of their rate that spaced writes keep at a first refusal.
const stepBack = 0.9

// spacing keeps writes to a rate that was learnt from refusals. The zero value allows any.
type spacing struct {
	gap, next time.Duration
	// binds says that it has held writes back lately, and waited that it has in this round.
	binds, waited bool
	quickening    float64
	// quickenBy is when it is sped up at the latest.
	quickenBy time.Duration
}

func newSpacing(now time.Duration, rate float64) spacing {
	gap := time.Duration(float64(time.Second) / rate)
	return spacing{gap: gap, next: now + gap, binds: true, quickening: firstQuickening, quickenBy: now + longestHold}
}

func (s *spacing) due(now time.Duration) time.Duration {
	if s.next > now {
		if s.waited = true; now >= s.quickenBy {
			s.quicken(now)
		}
	}
	return s.next
}

// start lets a write that may have waited for those in flight catch up.
func (s *spacing) start(now time.Duration, inFlight int) {
	s.next = max(s.next, now-time.Duration(inFlight)*s.gap) + s.gap
}

// endRound ends one that had no refusals.
func (s *spacing) endRound(now time.Duration) {
	if s.binds, s.waited = s.waited, false; s.binds {
		s.quicken(now)
	}
}

func (s *spacing) quicken(now time.Duration) {
	s.gap = time.Duration(float64(s.gap) / (1 + s.quickening))
	s.quickening, s.quickenBy = min(quickeningGrowth*s.quickening, 1), now+longestRound
}
