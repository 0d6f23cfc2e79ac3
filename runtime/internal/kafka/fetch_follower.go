package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A leader that is told the client's rack may answer a fetch by naming a follower to ask instead
// (KIP-392). A follower can be behind or cut off without knowing it, so it is trusted only for its
// records. The log's end is still asked of the leader, and after any failure the partition goes back
// to the leader, which alone can say that a position is invalid.
const (
	// followFor is how long a referral holds before the leader is asked again, as in the Java consumer.
	followFor = 5 * time.Minute
	// followerPatience is how long a follower may take to reach an end that its leader has reported.
	followerPatience = 5 * time.Second

	// The leader would at once name the same follower again. So after a failure the rack is left out of
	// the partition's fetches for a while, which doubles with each failure. It is at least
	// avoidPerLost times the time that the failure cost.
	leastAvoidance   = time.Second
	longestAvoidance = 5 * time.Minute
	avoidPerLost     = 10
)

// target is where a fetch goes, and the rack that it states. One request states one rack for all
// its partitions, so those that avoid their followers need requests of their own.
type target struct{ addr, rack string }

// follower is what a partition knows of its replica in the fetcher's rack.
type follower struct {
	// All of this holds for one leader epoch. After an election the follower may have records
	// that it has yet to truncate.
	leaderEpoch int32

	addr  string // empty while the partition is fetched from its leader
	until time.Time
	end   int64 // the follower's own

	expected      int64 // an end that the leader has reported
	expectedSince time.Time

	avoidance  time.Duration
	avoidUntil time.Time
}

// targetOf returns where p is to be fetched, after dropping a referral that has lapsed. It needs f.mu.
func (f *Fetcher) targetOf(p *partition) target {
	if f.cfg.Rack == "" {
		return target{addr: p.leader.addr}
	}
	now, near := time.Now(), &p.follower
	if near.leaderEpoch != p.leader.epoch || near.addr != "" && now.After(near.until) {
		*near = follower{leaderEpoch: p.leader.epoch}
	}
	switch {
	case near.addr != "":
		return target{near.addr, f.cfg.Rack}
	case now.Before(near.avoidUntil):
		return target{addr: p.leader.addr}
	}
	return target{p.leader.addr, f.cfg.Rack}
}

// follow acts on a referral that the leader of the given epoch made. It needs f.mu.
func (f *Fetcher) follow(p *partition, replica, leaderEpoch int32) {
	addr := f.cluster.nodes[replica].addr
	if addr == "" || addr == p.leader.addr { // the leader's metadata is not the same as this client's
		p.follower.avoid(0)
		f.repair.raise()
		return
	}
	p.follower = follower{leaderEpoch: leaderEpoch, addr: addr, until: time.Now().Add(followFor), end: p.end, avoidance: p.follower.avoidance}
}

// expect notes the leader's end, unless the follower has yet to reach an earlier one.
func (near *follower) expect(end int64) {
	if near.addr != "" && near.end >= near.expected {
		near.expected, near.expectedSince = end, time.Now()
	}
}

func (near *follower) avoid(lost time.Duration) {
	avoidance := min(max(leastAvoidance, 2*near.avoidance, avoidPerLost*lost), longestAvoidance)
	*near = follower{leaderEpoch: near.leaderEpoch, avoidance: avoidance, avoidUntil: time.Now().Add(avoidance)}
}

// leaveBadFollowers sends back to their leaders the partitions of r whose follower has failed or
// fallen behind. It clears their errors, as the leader will repeat any that is real. It needs f.mu.
func (f *Fetcher) leaveBadFollowers(r *fetchRequest) {
	var cause error
	left := 0
	for i := range r.items {
		item := &r.items[i]
		p := item.source
		switch behindFor := r.sent.Sub(p.follower.expectedSince); {
		case !item.fromFollower || p.removed:
			continue
		case item.err != nil:
			cause, item.err, item.answered = item.err, nil, false
			p.follower.avoid(time.Since(r.sent) - r.wait)
		case item.answered && p.follower.end < p.follower.expected && behindFor > f.followerPatience:
			cause = partitionError(p.TopicPartition, fmt.Errorf("the follower has been behind its leader for %v", behindFor.Round(time.Second)))
			p.follower.avoid(behindFor)
		default:
			continue
		}
		left++
	}
	if left > 0 && !errors.Is(cause, context.Canceled) {
		f.client.log.Warn("fetching from the leaders for a while, in place of a follower", "follower", r.broker.addr, "partitions", left, "cause", cause)
	}
}

// checkRack warns once if the rack can have no effect. It needs f.mu.
func (f *Fetcher) checkRack() {
	if f.cfg.Rack == "" || f.warnedOfRack {
		return
	}
	var racks []string
	for _, n := range f.cluster.nodes {
		if n.rack == f.cfg.Rack {
			return
		}
		racks = append(racks, n.rack)
	}
	f.warnedOfRack = true
	f.client.log.Warn("no broker is in kafka.client_rack; set it to the broker.rack of the nearest brokers", "client_rack", f.cfg.Rack, "racks", sortedSet(racks))
}
