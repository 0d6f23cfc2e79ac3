package pace

import "time"

// typicalOf is how many recent writes make the typical one.
const typicalOf = 64

// load measures what the destination serves.
type load struct {
	inFlight int
	at       time.Duration
	// Since the last restart, served and refused count writes, and busy sums the time in flight of all but the refused.
	served, refused int
	busy            time.Duration
	// typical is a running mean of the time that timed served writes took.
	typical    time.Duration
	timed      int
	lastSecond recent        // of the served
	lastStart  time.Duration // of those too
	// refusing says that the last write to end was refused, as all have been since refusedSince.
	// quick counts those of them that did not time out.
	refusing     bool
	refusedSince time.Duration
	quick        int
}

func (l *load) restart(now time.Duration) { l.at, l.served, l.refused, l.busy = now, 0, 0, 0 }

func (l *load) count(now time.Duration, writes int) {
	l.busy += time.Duration(l.inFlight) * (now - l.at)
	l.inFlight, l.at = l.inFlight+writes, now
}

func (l *load) serve(now, started time.Duration) {
	l.count(now, -1)
	l.served, l.timed, l.refusing, l.quick = l.served+1, min(l.timed+1, typicalOf), false, 0
	l.lastSecond.add(now)
	l.lastStart = max(l.lastStart, started)
	l.typical += (now - started - l.typical) / time.Duration(l.timed)
}

// discount counts a write out, as if it had never been in flight.
func (l *load) discount(now, started, restarted time.Duration) {
	l.count(now, -1)
	l.busy -= now - max(started, restarted)
}

func (l *load) refuse(now, started, restarted time.Duration) {
	l.discount(now, started, restarted)
	if l.refused++; !l.refusing {
		l.refusing, l.refusedSince = true, now
	}
	if !l.timedOut(now, started) {
		l.quick++
	}
}

// timedOut says that a write failed too slowly to have been turned away.
func (l *load) timedOut(now, started time.Duration) bool { return now-started > 2*l.typical }

// serving returns how many writes the destination has been serving at once.
func (l *load) serving(now, restarted time.Duration) float64 {
	return float64(l.busy) / float64(max(now-restarted, 1))
}

// rate returns how many writes were served in the last second.
func (l *load) rate(now time.Duration) float64 { return float64(l.lastSecond.count(now)) }

// sustained returns how many slots it would take to go on serving as many writes as in the last second.
func (l *load) sustained(now time.Duration) int {
	return int(l.rate(now) * l.typical.Seconds())
}

// inBlackout says that every write had been refused for longer than one takes, by that time.
func (l *load) inBlackout(at time.Duration) bool {
	return l.quick >= blackoutRefusals && at-l.refusedSince >= l.typical
}

// longTime is more than a second's quota or a slow write explains.
func (l *load) longTime() time.Duration { return max(shortestOutage, 2*l.typical) }

// inOutage says that nothing had been served for long, by that time.
func (l *load) inOutage(at time.Duration) bool {
	return l.refusing && at-l.refusedSince >= l.longTime()
}
