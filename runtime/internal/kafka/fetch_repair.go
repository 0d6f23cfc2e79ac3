package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/internal/sleep"
)

// metadataLoop refreshes metadata periodically, and whenever a partition is parked. A partition is
// parked when it is new or its fetch has failed, and is fetched again once its leader is known and
// its position is valid.
func (f *Fetcher) metadataLoop(ctx context.Context) error {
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
		// A leader that has been replaced but does not know it keeps serving fetches without error.
		// Only the metadata of other brokers reveals that.
		lookUp = f.client.crossCheck
	}
	cl, err := lookUp(ctx, topics)

	var round repairRound
	doubtful := f.sortParked(&round, parked, cl, err)
	if len(doubtful) == 0 {
		return round.failing, round.fatal
	}
	f.validatePositions(ctx, cl, doubtful)

	f.mu.Lock()
	defer f.mu.Unlock()
	for _, q := range doubtful {
		p := q.source
		if q.err == nil && q.gone != nil && !p.removed {
			p.failure.set(nil)
			p.end, p.endAsked = q.gone.End, time.Now()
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

// repairRound collects the failures of one call of repairParked.
type repairRound struct {
	failing bool
	fatal   error
}

// sortParked applies the result of a metadata lookup to the parked partitions. It returns those
// whose position must be validated, and queues the others.
func (f *Fetcher) sortParked(round *repairRound, parked []*partition, cl *cluster, err error) (doubtful []*positionCheck) {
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
			doubtful = append(doubtful, &positionCheck{partition: *p, source: p})
		} else {
			f.settle(round, p, failure)
		}
	}
	return doubtful
}

// settle queues a partition again. If err is set, it is parked for another lookup. It needs f.mu.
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

// learn updates every partition's leader and topic id from new metadata. It needs f.mu.
func (f *Fetcher) learn(cl *cluster) {
	f.cluster = cl
	f.checkRack()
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
			// Without topic ids, a leader epoch that goes backwards shows a topic that was created
			// again. A lookup returns a lower epoch only if every broker compared reports it.
			p.otherTopic = p.replaced || p.leader.olderThan(leader{epoch: p.fetchedUnder})
		} else {
			p.otherTopic = p.replaced || info.id != p.topicID
		}
		if p.resting {
			f.enqueue(p)
		}
	}
}
