package kafka

import (
	"cmp"
	"context"
	"time"

	"github.com/holdfast-sink/holdfast/internal/sleep"
)

// Partitions with a backlog and those that are caught up are fetched in separate requests. The
// broker answers a backlog request at once. A request for caught-up partitions is a long poll, and
// no partition can be added to it once it is sent, so one that catches up later gets a poll of its
// own. All polls to a broker are timed to end together, and their partitions then share the next
// one.
const (
	maxPartitionBytes = 1 << 20
	minPartitionBytes = 64 << 10
	// usualPartitionBytes holds several record batches. With many partitions, a few at a time are
	// fetched with this limit each, if the budget has room for usualChunks of them.
	usualPartitionBytes = 512 << 10
	usualChunks         = 128
	// With few partitions, roundBytes is divided among them. Each has only one fetch in flight, so
	// it needs larger fetches to keep up.
	roundBytes      = 4 << 20
	maxRequestBytes = 16 << 20 // the default of fetch.max_bytes
	maxPollBytes    = 4 << 20

	maxBacklogRequests = 2                      // per broker
	maxPolls           = 4                      // per broker
	pollWait           = 500 * time.Millisecond // the default of fetch.max_wait
	// The last free poll is this many times shorter, so a partition that catches up soon finds one.
	lastPollShorter = 50

	// A poll is delayed this long, so that partitions which are about to catch up can join it. The
	// delay grows with the number of partitions, which bounds the CPU cost of a trickle of records
	// over many of them.
	pollLinger         = 2 * time.Millisecond
	lingerPerPartition = 10 * time.Microsecond
	fewPartitions      = 64

	// After fetched records were dropped because the budget was full, this many backlog requests
	// are sent one at a time. Otherwise the fastest broker would always take the free memory, and
	// the others would starve.
	serialRequests = 32

	budgetRecheck = 20 * time.Millisecond // MaxBytes can grow without notice
)

// broker is the partitions that wait to be fetched from one target.
type broker struct {
	target
	behind   []*partition
	caughtUp []*partition

	backlogRequests int
	polls           int
	pollsEnd        time.Time
	waitingSince    time.Time // when caughtUp got its first entry
	lastWasEmpty    bool
	throttledUntil  time.Time
}

// enqueue puts a partition in the queue that its state calls for. It must not be in a queue or a
// request already. It needs f.mu.
func (f *Fetcher) enqueue(p *partition) {
	p.resting = false
	switch {
	case p.removed:
	case p.needsRepair():
		f.parked = append(f.parked, p)
		f.repair.raise()
	case p.paused:
		p.resting = true
		p.failure.set(nil)
	default:
		to := f.targetOf(p)
		b := f.brokers[to]
		if b == nil {
			b = &broker{target: to}
			f.brokers[to] = b
		}
		if p.hasBacklog() {
			b.behind = append(b.behind, p)
		} else {
			if len(b.caughtUp) == 0 {
				b.waitingSince = time.Now()
			}
			b.caughtUp = append(b.caughtUp, p)
		}
		f.schedule.raise()
	}
}

func (p *partition) hasBacklog() bool {
	end := p.end
	if p.follower.addr != "" {
		end = p.follower.end
	}
	return !p.quiet && (end < 0 || p.position < end)
}

func (p *partition) needsRepair() bool {
	return p.needsLookup || p.outOfRange || p.otherTopic || p.mayBeTruncated()
}

func (p *partition) mayBeTruncated() bool { return p.seen.Epoch() >= 0 && p.checked != p.leader.epoch }

// scheduleLoop hands send each request as it becomes due. send must not block.
func (f *Fetcher) scheduleLoop(ctx context.Context, send func(*fetchRequest)) {
	for {
		limit := max(f.cfg.MaxBytes(), 1)
		f.mu.Lock()
		f.limit = limit
		now, wait, behind := time.Now(), time.Hour, 0
		for _, b := range f.brokers {
			behind += len(b.behind)
		}
		for _, b := range f.brokers {
			if len(b.behind)+len(b.caughtUp) == 0 {
				continue
			}
			if throttled := b.throttledUntil.Sub(now); throttled > 0 {
				wait = min(wait, throttled)
				continue
			}
			wait = min(wait, f.scheduleBacklog(b, behind, send), f.schedulePoll(b, now, send))
		}
		f.mu.Unlock()
		if !sleep.OrWake(ctx, wait, f.schedule) {
			return
		}
	}
}

// scheduleBacklog sends as many backlog requests to b as the budget allows. It returns how long the
// scheduler may sleep.
func (f *Fetcher) scheduleBacklog(b *broker, behind int, send func(*fetchRequest)) time.Duration {
	worthWaitingFor := min(f.limit/usualChunks, usualPartitionBytes)
	least := max(worthWaitingFor, minPartitionBytes)
	most := f.partitionLimit()
	for len(b.behind) > 0 && b.backlogRequests < maxBacklogRequests {
		// A request reserves half of the free budget. That leaves room for other brokers, and for
		// other partitions if these chunks are not released soon.
		room := f.limit - f.buffered - f.reserved
		if room <= worthWaitingFor || f.reserved > 0 && (room < minPartitionBytes || f.serialLeft > 0) {
			return budgetRecheck
		}
		allowed := min(max(room/2, min(room, least)), int64(f.cfg.Tuning.MaxBytes))
		each := min(max(room/2/int64(behind), least), most, allowed)
		r := &fetchRequest{broker: b, minBytes: 1, partitionBytes: int32(each)}
		// A partition whose end is unknown may well be empty, so it takes no share of the request.
		for shares := allowed / each; len(b.behind) > 0 && shares > 0; {
			p := b.behind[0]
			b.behind = b.behind[1:]
			if f.include(r, p) && p.end >= 0 {
				shares--
			}
		}
		if len(r.items) > 0 {
			r.maxBytes = int32(min(allowed, each*int64(len(r.items))))
			f.reserved += int64(r.maxBytes)
			f.serialLeft = max(f.serialLeft-1, 0)
			b.backlogRequests++
			send(r)
		}
	}
	return time.Hour
}

// partitionLimit returns the most that a backlog request asks of one partition.
func (f *Fetcher) partitionLimit() int64 {
	switch {
	case f.cfg.Tuning.PartitionMaxBytes > 0:
		return int64(f.cfg.Tuning.PartitionMaxBytes)
	case f.largeBatches:
		return maxPartitionBytes
	}
	return min(max(roundBytes/int64(max(len(f.partitions), 1)), usualPartitionBytes), maxPartitionBytes)
}

// schedulePoll sends a long poll to b if one is due, and returns how long the scheduler may sleep.
// A poll reserves no memory, as it usually returns nothing. If it does return records, admit checks
// the budget.
func (f *Fetcher) schedulePoll(b *broker, now time.Time, send func(*fetchRequest)) time.Duration {
	if len(b.caughtUp) == 0 || b.polls == maxPolls {
		return time.Hour
	}
	room := f.limit - f.buffered
	if room <= 0 {
		return budgetRecheck
	}
	nobodyToWaitFor := b.polls == 0 && b.backlogRequests == 0 && f.buffered == 0
	if !nobodyToWaitFor || b.lastWasEmpty || len(b.caughtUp) > fewPartitions {
		linger := pollLinger + time.Duration(len(b.caughtUp))*lingerPerPartition
		if left := b.waitingSince.Add(linger).Sub(now); left > 0 {
			return left
		}
	}
	r := f.newPoll(b, now, room)
	waiting := b.caughtUp
	b.caughtUp = nil
	for _, p := range waiting {
		f.include(r, p)
	}
	if len(r.items) > 0 {
		// A broker that is asked for more than it may send would always wait out the poll.
		r.minBytes = int32(min(int64(f.cfg.Tuning.MinBytes), int64(r.maxBytes), int64(r.partitionBytes)*int64(len(r.items))))
		b.polls++
		send(r)
	}
	return time.Hour
}

// newPoll returns a poll with no partitions yet, which ends with b's others.
func (f *Fetcher) newPoll(b *broker, now time.Time, room int64) *fetchRequest {
	t := f.cfg.Tuning
	if b.polls == 0 || b.pollsEnd.Sub(now) < time.Millisecond {
		b.pollsEnd = now.Add(t.MaxWait)
	}
	most := min(max(maxPollBytes, t.MinBytes), t.MaxBytes)
	r := &fetchRequest{broker: b, wait: b.pollsEnd.Sub(now), maxBytes: int32(min(room/4+1, int64(most)))}
	r.partitionBytes = min(r.maxBytes, int32(cmp.Or(t.PartitionMaxBytes, max(maxPartitionBytes, t.MinBytes))))
	if b.polls == maxPolls-1 && t.MinBytes == 1 { // whoever raised min_bytes prefers fewer fetches to prompt ones
		r.wait = min(r.wait, t.MaxWait/lastPollShorter)
	}
	return r
}

// include adds p to r, unless something has changed while it was queued.
func (f *Fetcher) include(r *fetchRequest, p *partition) bool {
	if p.removed || p.paused || p.needsRepair() || f.targetOf(p) != r.broker.target {
		f.enqueue(p)
		return false
	}
	p.checked = p.leader.epoch
	r.items = append(r.items, fetchItem{source: p, topicID: p.topicID, offset: p.position, leaderEpoch: p.leader.epoch, fromFollower: p.follower.addr != ""})
	return true
}
