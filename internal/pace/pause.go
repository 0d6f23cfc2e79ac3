package pace

import "time"

// A delay longer than ShortDelay may be meant for one tenant or key alone. So it holds all writes
// for no longer than that, and only until another that was in flight succeeds. That bound grows by
// pauseGrowth for as long as nothing succeeds in between.
const (
	ShortDelay  = 10 * time.Second
	pauseGrowth = 6
	lastPause   = time.Hour
)

// Pause holds all writes when the destination asks for a delay. The zero value holds none.
type Pause struct {
	until time.Duration
	// resumed is when the pause before had ended.
	resumed time.Duration
	// longest bounds the pause, and long says that more than ShortDelay was asked.
	longest time.Duration
	long    bool
	// served says that a write has succeeded since the pause before.
	served bool
}

// Until returns when the last pause ends.
func (p *Pause) Until() time.Duration { return p.until }

// Asked is told of the delay in the answer to a write.
func (p *Pause) Asked(now, started, delay time.Duration) {
	if started >= p.until {
		longest := min(max(p.longest*pauseGrowth, ShortDelay), lastPause)
		if p.served {
			longest = ShortDelay
		}
		*p = Pause{resumed: p.until, longest: longest}
	}
	p.until, p.long = max(p.until, now+min(delay, p.longest)), p.long || delay > ShortDelay
}

// Served is told of a write that the destination has taken.
func (p *Pause) Served(now, started time.Duration) {
	if p.served = p.served || started >= p.resumed; p.long {
		p.until = min(p.until, now)
	}
}
