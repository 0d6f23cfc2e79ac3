package kafka

import (
	"context"
	"time"

	"github.com/holdfast-sink/holdfast/internal/sleep"
)

// Partitions with a backlog and those that are caught up go in separate
// requests. The first kind is answered at once. The second is a long poll, which
// cannot be added to once sent, so a partition that catches up later gets a poll
// of its own. A broker's polls all end at the same moment and merge into one.
const (
	maxPartitionBytes = 1 << 20
	minPartitionBytes = 64 << 10
	// usualPartitionBytes holds several batches' worth. It is what each of many
	// partitions gets, a few at a time, if the budget has room for usualChunks.
	usualPartitionBytes = 512 << 10
	usualChunks         = 128
	// A few partitions get more, as each waits for its own round trips.
	roundBytes      = 4 << 20
	maxRequestBytes = 16 << 20
	maxPollBytes    = 4 << 20

	maxBacklogRequests = 2 // per broker
	maxPolls           = 4 // per broker
	pollWait           = 500 * time.Millisecond
	lastPollWait       = 10 * time.Millisecond // keeps a slot free for the next partition that catches up

	// A poll waits this long for partitions that are about to join it. The part
	// per partition bounds the work that a trickle over many partitions causes.
	pollLinger         = 2 * time.Millisecond
	lingerPerPartition = 10 * time.Microsecond
	fewPartitions      = 64

	// After records had to be dropped for lack of room, this many requests go one
	// at a time. Otherwise the quickest broker would win the room every time.
	singleFileRequests = 32

	budgetRecheck = 20 * time.Millisecond // MaxBytes can grow without notice
)

// broker is the partitions that wait to be fetched from one leader.
type broker struct {
	addr     string
	behind   []*partition
	caughtUp []*partition

	backlogRequests int
	polls           int
	pollsEnd        time.Time
	waitingSince    time.Time // when caughtUp got its first entry
	lastWasEmpty    bool
	throttledUntil  time.Time
}

// enqueue puts a partition that is in no queue and no request where it belongs. It needs f.mu.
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
		b := f.brokers[p.leader.addr]
		if b == nil {
			b = &broker{addr: p.leader.addr}
			f.brokers[b.addr] = b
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

func (p *partition) hasBacklog() bool { return !p.quiet && (p.end < 0 || p.position < p.end) }

func (p *partition) needsRepair() bool {
	return p.needsLookup || p.outOfRange || p.otherTopic || p.mayBeTruncated()
}

func (p *partition) mayBeTruncated() bool { return p.seen.Epoch() >= 0 && p.checked != p.leader.epoch }

// keepScheduling hands send each request as it becomes due. send must not block.
func (f *Fetcher) keepScheduling(ctx context.Context, send func(*fetchRequest)) {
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

// scheduleBacklog returns how soon to look again, if nothing else happens.
func (f *Fetcher) scheduleBacklog(b *broker, behind int, send func(*fetchRequest)) time.Duration {
	worthWaitingFor := min(f.limit/usualChunks, usualPartitionBytes)
	least := max(worthWaitingFor, minPartitionBytes)
	most := min(max(roundBytes/int64(max(len(f.partitions), 1)), usualPartitionBytes), maxPartitionBytes)
	if f.largeBatches {
		most = maxPartitionBytes
	}
	for len(b.behind) > 0 && b.backlogRequests < maxBacklogRequests {
		// Taking half of what is left keeps room for other brokers, and for
		// other partitions if these chunks are held for long.
		room := f.limit - f.buffered - f.reserved
		if room <= worthWaitingFor || f.reserved > 0 && (room < minPartitionBytes || f.singleFile > 0) {
			return budgetRecheck
		}
		allowed := min(max(room/2, min(room, least)), maxRequestBytes)
		each := min(max(room/2/int64(behind), least), most, allowed)
		r := &fetchRequest{broker: b, partitionBytes: int32(each)}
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
			f.singleFile = max(f.singleFile-1, 0)
			b.backlogRequests++
			send(r)
		}
	}
	return time.Hour
}

// schedulePoll returns how soon to look again, if nothing else happens. A poll
// reserves no memory, as it mostly brings nothing; admit holds it to the budget.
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
	if b.polls == 0 || b.pollsEnd.Sub(now) < time.Millisecond {
		b.pollsEnd = now.Add(pollWait)
	}
	r := &fetchRequest{broker: b, wait: b.pollsEnd.Sub(now), maxBytes: int32(min(room/4+1, maxPollBytes))}
	r.partitionBytes = min(r.maxBytes, maxPartitionBytes)
	if b.polls == maxPolls-1 {
		r.wait = min(r.wait, lastPollWait)
	}
	waiting := b.caughtUp
	b.caughtUp = nil
	for _, p := range waiting {
		f.include(r, p)
	}
	if len(r.items) > 0 {
		b.polls++
		send(r)
	}
	return time.Hour
}

// include adds p to r, unless something has changed while it was queued.
func (f *Fetcher) include(r *fetchRequest, p *partition) bool {
	if p.removed || p.paused || p.needsRepair() || p.leader.addr != r.broker.addr {
		f.enqueue(p)
		return false
	}
	p.checked = p.leader.epoch
	r.items = append(r.items, fetchItem{source: p, topicID: p.topicID, offset: p.position, leaderEpoch: p.leader.epoch})
	return true
}
