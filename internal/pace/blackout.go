package pace

import "time"

const (
	// blackoutRefusals is the fewest refusals in a row that make a blackout.
	blackoutRefusals = 4
	// Blackouts are taken for a quota's if one lasts at least this part of the time since the last ended.
	blackoutParts = 10
)

// blackouts are times, shorter than an outage, in which the destination refuses every write. A limit on
// writes at once lets one in whenever another ends. A quota refuses all from when it is spent until it is renewed.
type blackouts struct {
	// ended is when the last did, or 0, and served counts the writes since.
	ended  time.Duration
	served int
	// spaced says that the last was taken for a quota's, so writes have been spaced out since.
	spaced bool
	// backlog says that writes were waiting when the latest refusals began. If not, the rate was only that of the work.
	backlog bool
}

// end is told of a blackout that is over. If it looks like a quota's, it returns the writes a second
// that were served since the last. One that spacing has failed to prevent does not look so.
func (b *blackouts) end(began, ended time.Duration) (rate float64, quota bool) {
	cycle := ended - b.ended
	if quota = b.ended > 0 && b.backlog && !b.spaced && cycle <= blackoutParts*(ended-began); quota {
		rate = float64(b.served) / cycle.Seconds()
	}
	*b = blackouts{ended: ended, spaced: quota}
	return rate, quota
}
