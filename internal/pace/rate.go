// Package pace decides how fast a connector may write: within a rate that the user sets, and with
// as many writes in flight as the destination serves well. It has no clock; times are durations
// from any fixed moment.
package pace

import "time"

// Amount is what a write counts for, or how much a limit allows. A limit's zero fields do not apply.
type Amount struct{ Writes, Records, Bytes int64 }

const (
	// A window is longer than Per by this part of it, so that the network's jitter seldom shows the
	// destination more than the limit. A late timer may catch up by as much, but by no more than longestCatchUp.
	marginParts    = 100
	longestCatchUp = 10 * time.Millisecond
	// Writes that start within this part of Per are counted together, which bounds the memory.
	stampParts = 1000
)

// Rate spaces writes evenly, and keeps those that start within any span of Per to the limit.
type Rate struct {
	limit Amount
	per   time.Duration
	// next is when the last write has been paid for, and waited says that a write is waiting for its turn.
	next   time.Duration
	waited bool
	// recent are the writes in the window, oldest first, and sum is their total.
	recent []stamp
	sum    Amount
}

// stamp is writes that started from first to last.
type stamp struct {
	first, last time.Duration
	Amount
}

// NewRate allows limit in each span of per, which must not be zero if the rate is used.
func NewRate(limit Amount, per time.Duration) Rate { return Rate{limit: limit, per: per} }

func (r *Rate) window() time.Duration { return r.per + r.per/marginParts }

func (a Amount) plus(b Amount, sign int64) Amount {
	return Amount{a.Writes + sign*b.Writes, a.Records + sign*b.Records, a.Bytes + sign*b.Bytes}
}

// share returns the largest part of any limit that a takes.
func (r *Rate) share(a Amount) (most float64) {
	for _, of := range [][2]int64{{a.Writes, r.limit.Writes}, {a.Records, r.limit.Records}, {a.Bytes, r.limit.Bytes}} {
		if of[1] > 0 {
			most = max(most, float64(of[0])/float64(of[1]))
		}
	}
	return most
}

// Due returns when a write may start, which is not after now if it may at once. One that is larger
// than the limit goes alone in its window, and the next waits in proportion.
func (r *Rate) Due(now time.Duration, write Amount) time.Duration {
	for len(r.recent) > 0 && r.recent[0].last+r.window() <= now {
		r.sum, r.recent = r.sum.plus(r.recent[0].Amount, -1), r.recent[1:]
	}
	due, sum := r.next, r.sum.plus(write, 1)
	for i := 0; i < len(r.recent) && r.share(sum) > 1; i++ {
		due, sum = max(due, r.recent[i].last+r.window()), sum.plus(r.recent[i].Amount, -1)
	}
	r.waited = r.waited || due > now
	return due
}

// Start counts a write that is due.
func (r *Rate) Start(now time.Duration, write Amount) {
	from := now
	if r.waited {
		from = max(r.next, now-min(r.per/marginParts, longestCatchUp))
	}
	const longest = float64(1 << 61)
	r.next = from + time.Duration(min(r.share(write)*float64(r.window()), longest))
	r.waited, r.sum = r.waited && r.next <= now, r.sum.plus(write, 1)
	if n := len(r.recent) - 1; n >= 0 && now-r.recent[n].first < r.per/stampParts {
		r.recent[n].last, r.recent[n].Amount = now, r.recent[n].plus(write, 1)
	} else {
		r.recent = append(r.recent, stamp{now, now, write})
	}
}
