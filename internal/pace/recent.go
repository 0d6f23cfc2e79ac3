package pace

import "time"

const (
	recentParts = 20
	recentPart  = time.Second / recentParts
)

// recent counts the events of the last second.
type recent struct {
	// Each part of the second has its count in a ring. newest is the number of the last part, from time 0.
	ring   [recentParts]int
	newest int64
	sum    int
}

func (r *recent) add(now time.Duration) {
	r.count(now)
	r.ring[r.newest%recentParts]++
	r.sum++
}

func (r *recent) count(now time.Duration) int {
	for part := int64(now / recentPart); r.newest < part; {
		r.newest = max(r.newest+1, part-recentParts+1)
		r.sum -= r.ring[r.newest%recentParts]
		r.ring[r.newest%recentParts] = 0
	}
	return r.sum
}
