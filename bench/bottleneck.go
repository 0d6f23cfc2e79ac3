package main

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// limits are what a destination can take. It has either a capacity or a quota.
type limits struct {
	// capacity is how many requests it serves at once. Others get 503, unless it queues them.
	capacity int
	queues   bool
	// quota is how many requests it takes in any second. Others get 429.
	quota int
	// The limits last for one phase. If halves is set, a second follows at half the capacity.
	phase  time.Duration
	halves bool
}

func (l limits) lasts() time.Duration {
	if l.halves {
		return 2 * l.phase
	}
	return l.phase
}

// most returns how many requests can be served while the limits last.
func (l limits) most() int {
	if l.quota > 0 {
		return l.quota * int((l.phase+time.Second-1)/time.Second)
	}
	slots := l.capacity
	if l.halves {
		slots += l.capacity / 2
	}
	return slots * int(l.phase/httpDelay+1)
}

// bottleneck holds a destination to its limits, counting from the first request. When
// they end it lets everything through, so that the rest of the backlog can be checked.
type bottleneck struct {
	limits
	next  http.Handler
	slots *semaphore.Weighted

	mu     sync.Mutex
	first  time.Time
	taken  []time.Duration
	visits visits
}

// visit is one request. It waited from arrived to began, and was served from then to ended.
type visit struct {
	arrived, began, ended time.Duration
	refused               bool
}

func newBottleneck(l limits, next http.Handler) *bottleneck {
	return &bottleneck{limits: l, next: next, slots: semaphore.NewWeighted(int64(l.capacity))}
}

func (b *bottleneck) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrived, inQuota := b.arrive()
	v, slots := visit{arrived: arrived}, b.slotsTakenAt(arrived)
	switch {
	case !inQuota:
		v.refused = true
		refuse(w, r, http.StatusTooManyRequests)
	case b.queues && b.slots.Acquire(r.Context(), slots) == nil, b.slots.TryAcquire(slots):
		v.began = time.Since(b.first)
		b.next.ServeHTTP(w, r)
		v.ended = time.Since(b.first)
		b.slots.Release(slots)
	default:
		v.refused = true
		refuse(w, r, http.StatusServiceUnavailable)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.visits = append(b.visits, v)
}

func refuse(w http.ResponseWriter, r *http.Request, status int) {
	_, _ = io.Copy(io.Discard, r.Body) // so that the connection can be used again
	w.WriteHeader(status)
}

func (b *bottleneck) arrive() (now time.Duration, inQuota bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.first.IsZero() {
		b.first = time.Now()
	}
	now = time.Since(b.first)
	if b.quota == 0 || now >= b.lasts() {
		return now, true
	}
	if n := len(b.taken); n >= b.quota && now-b.taken[n-b.quota] < time.Second {
		return now, false
	}
	b.taken = append(b.taken, now)
	return now, true
}

// slotsTakenAt halves the capacity by having each request take two slots.
func (l limits) slotsTakenAt(now time.Duration) int64 {
	switch {
	case l.capacity == 0 || now >= l.lasts():
		return 0
	case now >= l.phase:
		return 2
	}
	return 1
}

type visits []visit

func (b *bottleneck) seen() visits {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.visits)
}

func (all visits) arrivedIn(from, to time.Duration) visits {
	return slices.DeleteFunc(slices.Clone(all), func(v visit) bool { return v.arrived < from || v.arrived >= to })
}

// rate returns the requests served in a second, between two times. One that crosses either
// time counts in part, since answers come in waves and a short span would gain or lose one.
func (all visits) rate(from, to time.Duration) (served float64) {
	for _, v := range all {
		if within := min(v.ended, to) - max(v.began, from); within > 0 {
			served += float64(within) / float64(v.ended-v.began)
		}
	}
	return served / (to - from).Seconds()
}

func (all visits) percentRefused() (refused float64) {
	for _, v := range all {
		if v.refused {
			refused++
		}
	}
	return 100 * refused / float64(max(len(all), 1))
}

// meanAnswer returns how long the served requests took, with their time in the queue.
func (all visits) meanAnswer() time.Duration {
	var sum, count time.Duration
	for _, v := range all {
		if !v.refused {
			sum, count = sum+v.ended-v.arrived, count+1
		}
	}
	return sum / max(count, 1)
}

// largestBurst returns the most requests that arrived within any span of that length.
func (all visits) largestBurst(span time.Duration) (most int) {
	var times []time.Duration
	for _, v := range all {
		times = append(times, v.arrived)
	}
	slices.Sort(times)
	for first, at := range times {
		end, _ := slices.BinarySearch(times, at+span)
		most = max(most, end-first)
	}
	return most
}
