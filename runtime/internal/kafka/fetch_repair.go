package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/internal/sleep"
)

// keepRepairing looks leaders up, regularly and whenever a partition is
// parked, and decides whether a parked partition can go on.
func (f *Fetcher) keepRepairing(ctx context.Context) error {
	var delay retryDelay
	var lastFailure time.Time
	for sleep.OrWake(ctx, f.client.cfg.MetadataRefresh, f.repair) {
		if time.Since(lastFailure) > 2*retryPolicy.Max {
			delay = retryDelay{}
		}
		failing, err := f.repairParked(ctx)
		if err != nil {
			return err
		}
		if failing {
			lastFailure = time.Now()
			sleep.For(ctx, delay.next())
		}
	}
	return nil
}

// repairParked runs one round, and reports whether any partition in it had failed.
func (f *Fetcher) repairParked(ctx context.Context) (failing bool, fatal error) {
	f.mu.Lock()
	parked, topics := f.parked, topicsOf(sortedPartitions(f.partitions))
	f.parked = nil
	f.mu.Unlock()
	if len(topics) == 0 {
		return false, nil
	}
	lookUp := f.client.describe
	if len(parked) == 0 {
		// A leader that was replaced without knowing it gives no error. Only other brokers can tell.
		lookUp = f.client.crossCheck
	}
	cl, err := lookUp(ctx, topics)

	var round repairRound
	doubtful := f.sortParked(&round, parked, cl, err)
	if len(doubtful) == 0 {
		return round.failing, round.fatal
	}
	f.inquire(ctx, cl, doubtful)

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, q := range doubtful {
		p := q.source
		if q.err == nil && q.gone != nil && !p.removed {
			p.failure.set(nil)
			p.end = q.gone.End
			f.deliver(p, &Chunk{Gone: q.gone})
			continue
		}
		if q.err == nil {
			p.outOfRange, p.checked = false, p.leader.epoch
		}
		f.settle(&round, p, q.err)
	}
	return round.failing, round.fatal
}

// repairRound is how the partitions of one round have fared.
type repairRound struct {
	failing bool
	fatal   error
}

// sortParked applies a lookup or its failure, and returns the partitions whose leaders must be asked.
func (f *Fetcher) sortParked(round *repairRound, parked []*partition, cl *cluster, err error) (doubtful []*inquiry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		f.learn(cl)
	}
	for _, p := range parked {
		failure := err
		if err == nil {
			_, failure = cl.leader(p.TopicPartition)
			if p.otherTopic && errors.Is(failure, errNoPartition) {
				// The group will revoke it.
				failure = fmt.Errorf("topic %q was deleted and made again without partition %d", p.Topic, p.Partition)
			}
		}
		if p.needsLookup = false; failure == nil && !p.removed && p.needsRepair() {
			doubtful = append(doubtful, &inquiry{partition: *p, source: p})
		} else {
			f.settle(round, p, failure)
		}
	}
	return doubtful
}

// settle queues a partition again, for another lookup if err is set. It needs f.mu.
func (f *Fetcher) settle(round *repairRound, p *partition, err error) {
	if IsFatal(err) && !p.removed {
		round.fatal = err
	}
	if err != nil {
		p.failure.set(err)
	}
	round.failing = round.failing || p.failure.err != nil
	p.needsLookup = err != nil
	f.enqueue(p)
}

// learn applies a lookup to every partition. It needs f.mu.
func (f *Fetcher) learn(cl *cluster) {
	f.cluster = cl
	for tp, p := range f.partitions {
		info := cl.topic(tp.Topic)
		if info.err != nil {
			continue
		}
		if p.topicID == [16]byte{} {
			p.topicID = info.id
		}
		if l, err := cl.leader(tp); err == nil {
			p.leader = l
		}
		if info.id == [16]byte{} {
			// A lookup goes back to an older epoch only when every broker has.
			p.otherTopic = p.replaced || p.leader.olderThan(leader{epoch: p.fetchedUnder})
		} else {
			p.otherTopic = p.replaced || info.id != p.topicID
		}
		if p.resting {
			f.enqueue(p)
		}
	}
}
