package kafka

import (
	"context"
	"time"

	"github.com/holdfast-sink/holdfast/internal/sleep"
)

const surveyInterval = 2 * time.Second

// keepSurveying keeps End fresh for partitions that are not being fetched.
func (f *Fetcher) keepSurveying(ctx context.Context) {
	for sleep.For(ctx, min(surveyInterval, max(f.client.cfg.MetadataRefresh, pollWait))) {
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
		ends := f.survey(ctx, cl, sortedPartitions(stale))
		f.mu.Lock()
		for tp, p := range stale {
			if end := ends[tp]; end.err != nil {
				f.repair.raise() // its leader may have moved
			} else if !p.endIsNew {
				p.end = end.offset
			}
		}
		f.mu.Unlock()
	}
}

// survey asks for the partitions' ends. While a leader is silent, it has lookups find out whether that one was replaced.
func (f *Fetcher) survey(ctx context.Context, cl *cluster, parts []TopicPartition) offsetAnswers {
	answered := make(chan offsetAnswers)
	go func() { answered <- f.client.listOffsets(ctx, cl, parts, logEnd(f.cfg.ReadCommitted)) }()
	for {
		select {
		case ends := <-answered:
			return ends
		case <-time.After(surveyInterval):
			f.repair.raise()
		}
	}
}

// keepReporting tells OnTrouble of the partition that has been failing longest.
func (f *Fetcher) keepReporting(ctx context.Context) {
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
