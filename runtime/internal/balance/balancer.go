// Package balance spreads batches over a plugin's instances.
package balance

import (
	"math/rand/v2"
	"time"

	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// cooldown is how long an instance is passed over after it has failed. Without
// it, one that fails fast would have the smallest backlog, and get every batch.
var cooldown = backoff.Policy{Initial: 100 * time.Millisecond, Max: 6400 * time.Millisecond}

// Balancer chooses which of a plugin's instances writes each batch. It is not
// safe for concurrent use.
type Balancer struct {
	roundRobin bool
	instances  []instanceLoad
	// next is where the search starts, so that ties go to each in turn.
	next int
}

type instanceLoad struct {
	received, finished int64
	failures           int
	avoidUntil         time.Time
}

// New returns a balancer whose first choice is set by seed.
func New(instances int, roundRobin bool, seed uint64) *Balancer {
	return &Balancer{
		roundRobin: roundRobin,
		instances:  make([]instanceLoad, instances),
		next:       rand.New(rand.NewPCG(seed, 1)).IntN(instances),
	}
}

// Pick returns the instance for a batch of that many records: one that is up
// and has not just failed, if there is any, with the smallest backlog.
func (b *Balancer) Pick(now time.Time, records int, up func(instance int) bool) int {
	best, bestRank := -1, 0
	for step := range b.instances {
		i, rank := (b.next+step)%len(b.instances), 0
		if !up(i) {
			rank = 2
		} else if !b.roundRobin && now.Before(b.instances[i].avoidUntil) {
			rank = 1
		}
		if best < 0 || rank < bestRank || rank == bestRank && !b.roundRobin && b.Backlog(i) < b.Backlog(best) {
			best, bestRank = i, rank
		}
	}
	b.next = best + 1
	b.instances[best].received += int64(records)
	return best
}

// Done records the result of a batch that Pick gave to instance.
func (b *Balancer) Done(now time.Time, instance, records int, verdict wire.Verdict) {
	load := &b.instances[instance]
	load.finished += int64(records)
	if verdict == wire.Delivered || verdict == wire.Rejected {
		load.failures, load.avoidUntil = 0, time.Time{}
		return
	}
	load.failures++
	load.avoidUntil = now.Add(cooldown.Delay(load.failures))
}

// Backlog returns the records that an instance has received and not finished.
func (b *Balancer) Backlog(instance int) int64 {
	return b.instances[instance].received - b.instances[instance].finished
}
