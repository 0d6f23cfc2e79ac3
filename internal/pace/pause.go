package pace

import "time"

// A delay may be meant for one tenant or key alone, so it holds all writes for no longer than
// firstPause. That grows by pauseGrowth for as long as nothing succeeds in between.
const (
	firstPause  = 10 * time.Second
	pauseGrowth = 6
	lastPause   = time.Hour
)

// Pause holds all writes when the destination asks for a delay. The zero value holds none.
type Pause struct {
	until time.Duration
	// longest bounds the present pause, and is 0 once a write that began after it has succeeded.
	longest time.Duration
}

// Until returns when the last pause ends.
func (p *Pause) Until() time.Duration { return p.until }

// Asked is told of the delay in the answer to a write.
func (p *Pause) Asked(now, started, delay time.Duration) {
	if p.longest == 0 || started >= p.until {
		p.longest = min(max(p.longest*pauseGrowth, firstPause), lastPause)
	}
	p.until = max(p.until, now+min(delay, p.longest))
}

// Served is told of a write that the destination has answered.
func (p *Pause) Served(started time.Duration) {
	if started >= p.until {
		p.longest = 0
	}
}
