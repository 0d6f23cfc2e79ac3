// Package backoff gives the delays between attempts. It reads no clock.
package backoff

import "time"

// Policy is a delay that starts at Initial, and doubles up to Max.
type Policy struct{ Initial, Max time.Duration }

// Delay returns the wait after that many failures in a row.
func (p Policy) Delay(failures int) time.Duration {
	delay := p.Initial
	for ; failures > 1 && delay < p.Max; failures-- {
		delay *= 2
	}
	return min(delay, p.Max)
}

// Next returns the wait that follows a wait of last, which is 0 before the first.
func (p Policy) Next(last time.Duration) time.Duration { return min(max(2*last, p.Initial), p.Max) }

// Jitter takes up to a quarter off a delay, so that callers which failed
// together do not retry together. random is like [math/rand/v2.Int64N].
func Jitter(delay time.Duration, random func(n int64) int64) time.Duration {
	return delay - time.Duration(random(int64(delay/4)+1))
}
