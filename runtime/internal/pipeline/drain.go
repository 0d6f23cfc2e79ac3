package pipeline

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// leastFinalCommit is how long the last commit gets, however short the timeout.
const leastFinalCommit = 2 * time.Second

func (p *Pipeline) shutDown() {
	var parts []*partition
	p.locked(func(time.Time) {
		p.state = status.Stopping
		parts = slices.Collect(maps.Values(p.byHandle))
	})
	p.handOver(p.working, parts, p.spec.ShutdownTimeout)
	p.locked(func(now time.Time) {
		p.remember(now, parts)
		p.drop(now, parts)
	})
}

// handOver flushes partitions and commits them, within the time allowed. New
// writes stop early, so that those in flight can end and be counted: an
// attempt cut short would be repeated by the next owner.
func (p *Pipeline) handOver(ctx context.Context, parts []*partition, allowed time.Duration) {
	began := time.Now()
	var handles []*delivery.Partition
	p.locked(func(time.Time) {
		for _, part := range parts {
			part.leaving = true
			p.stopReading(part)
		}
	})
	p.shed(ctx, parts, allowed/10)
	p.locked(func(now time.Time) {
		handles = handlesOf(parts)
		p.engine.Drain(now, handles...)
	})

	flushing, cancel := context.WithDeadline(ctx, began.Add(allowed*6/10))
	defer cancel()
	p.awaitDrained(flushing, handles, func() bool { return p.engine.Err() != nil })
	p.locked(func(now time.Time) { p.engine.Halt(now, handles...) })

	finishing, cancel := context.WithDeadline(ctx, began.Add(allowed*9/10))
	defer cancel()
	p.awaitDrained(finishing, handles, func() bool { return false })

	committing, cancel := context.WithTimeout(ctx, max(allowed-time.Since(began), leastFinalCommit))
	defer cancel()
	if err := p.commitUntilDone(committing); err != nil {
		p.log.Warn("the last commit failed; the next owner will repeat some records", "error", err)
	}
}

// awaitDrained returns when the partitions have drained, ctx ends, or hopeless
// says so; that is asked under the lock.
func (p *Pipeline) awaitDrained(ctx context.Context, handles []*delivery.Partition, hopeless func() bool) {
	for {
		p.mu.Lock()
		for len(handles) > 0 && p.engine.Drained(handles[0]) {
			handles = handles[1:]
		}
		if len(handles) == 0 || hopeless() {
			p.mu.Unlock()
			return
		}
		if p.progress == nil {
			p.progress = make(chan struct{})
		}
		progress := p.progress
		p.mu.Unlock()

		select {
		case <-progress:
		case <-ctx.Done():
			return
		}
	}
}
