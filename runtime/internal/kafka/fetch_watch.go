package kafka

import (
	"context"
	"time"

	"github.com/holdfast-sink/holdfast/internal/sleep"
)

const endOffsetInterval = 2 * time.Second

// endOffsetLoop keeps End fresh for partitions that are not being fetched from their leaders.
func (f *Fetcher) endOffsetLoop(ctx context.Context) {
	for sleep.For(ctx, min(endOffsetInterval, max(f.client.cfg.MetadataRefresh, pollWait))) {
		stale := map[TopicPartition]*partition{}
		f.mu.Lock()
		cl := f.cluster
		for tp, p := range f.partitions {
			if !p.endIsNew {
				stale[tp] = p
			}
			p.endIsNew = false
		}
		f.mu.Unlock()
		if cl == nil || len(stale) == 0 {
			continue
		}
		asked := time.Now()
		ends := f.listEnds(ctx, cl, sortedPartitions(stale))
		f.mu.Lock()
		for tp, p := range stale {
			if end := ends[tp]; end.err != nil {
				f.repair.raise() // its leader may have moved
			} else if !p.endIsNew {
				p.end, p.endAsked = end.offset, asked
				p.follower.expect(end.offset)
			}
		}
		f.mu.Unlock()
	}
}

// doubtLoop compares the brokers again while too few answer, so that a short
// silence does not leave the ends in doubt until the next metadata_refresh.
func (f *Fetcher) doubtLoop(ctx context.Context) {
	for sleep.For(ctx, endOffsetInterval) {
		if f.Doubt() == nil {
			continue
		}
		if cl, err := f.client.crossCheck(ctx, nil); err == nil && cl.confirmed {
			f.repair.raise() // the leaders may have moved meanwhile
		}
	}
}

// listEnds lists the partitions' end offsets. While it waits for a slow leader, it keeps triggering
// metadata refreshes, which cancel the request if that broker has left the cluster.
func (f *Fetcher) listEnds(ctx context.Context, cl *cluster, parts []TopicPartition) offsetAnswers {
	answered := make(chan offsetAnswers)
	go func() { answered <- f.client.listOffsets(ctx, cl, parts, logEnd(f.cfg.ReadCommitted)) }()
	for {
		select {
		case ends := <-answered:
			return ends
		case <-time.After(endOffsetInterval):
			f.repair.raise()
		}
	}
}

// troubleLoop tells OnTrouble of the partition that has been failing longest.
func (f *Fetcher) troubleLoop(ctx context.Context) {
	reported := false
	for f.cfg.OnTrouble != nil && sleep.For(ctx, troubleAfter/2) {
		var worst condition
		f.mu.Lock()
		for _, p := range f.partitions {
			if p.failure.lasting() && (worst.err == nil || p.failure.since.Before(worst.since)) {
				worst = p.failure
			}
		}
		f.mu.Unlock()
		if worst.err != nil || reported {
			f.cfg.OnTrouble(worst.err)
		}
		reported = worst.err != nil
	}
}
