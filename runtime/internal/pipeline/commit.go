package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

const (
	// Commits are refused for a moment in every rebalance, which is no trouble.
	commitTroubleAfter = 5 * time.Second

	// largestCommit is half of the brokers' default limit on a message.
	largestCommit = 512 << 10
	// commitOverhead allows for the group's name and an entry's fixed fields.
	commitOverhead = 320
)

var commitBackoff = backoff.Policy{Initial: 10 * time.Millisecond, Max: time.Second}

func (p *Pipeline) commitRegularly(ctx context.Context) error {
	ticker := time.NewTicker(p.spec.Connector.CommitInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		case <-p.commitWake:
		}
		if err := p.commitUntilDone(ctx); err != nil {
			return err
		}
	}
}

// commitUntilDone returns an error only if it is fatal or ctx has ended.
func (p *Pipeline) commitUntilDone(ctx context.Context) error {
	began := time.Now()
	for failures := 1; ; failures++ {
		err := p.commit(ctx)
		if err == nil || time.Since(began) > commitTroubleAfter {
			p.troubles.report("commit", err)
		}
		if err == nil || kafka.IsFatal(err) || !sleep.For(ctx, commitBackoff.Delay(failures)) {
			return err
		}
	}
}

// firstRequest returns as many commits as the offsets topic takes in one message.
func firstRequest(commits []kafka.Commit) []kafka.Commit {
	size := 0
	for i, commit := range commits {
		if size += len(commit.Topic) + len(commit.Metadata) + commitOverhead; size > largestCommit {
			return commits[:i]
		}
	}
	return commits
}

// commit sends every changed partition. Commits never overlap, and the group
// fences one that went unanswered, so none can overtake a later one.
func (p *Pipeline) commit(ctx context.Context) error {
	select {
	case p.committing <- struct{}{}:
		defer func() { <-p.committing }()
	case <-ctx.Done():
		return errors.New("the commit before it got no answer in time")
	}

	var (
		checkpoints []delivery.Checkpoint
		commits     []kafka.Commit
	)
	p.locked(func(now time.Time) {
		for _, c := range p.engine.Checkpoints(now) {
			part := p.byHandle[c.Partition]
			if part.deleted {
				// The partition will have no next owner, so its seals need no commit.
				p.engine.Committed(now, c)
				continue
			}
			checkpoints = append(checkpoints, c)
			commits = append(commits, kafka.Commit{TopicPartition: part.TopicPartition, Epoch: part.Epoch, Offset: c.Offset, Metadata: c.Metadata, Seen: part.Seen})
		}
	})
	if len(commits) == 0 {
		return nil
	}
	var errs []error
	for len(errs) < len(commits) {
		errs = append(errs, p.group.Commit(ctx, firstRequest(commits[len(errs):]))...)
	}

	var failure error
	p.locked(func(now time.Time) {
		for i, err := range errs {
			switch {
			case err == nil:
				p.engine.Committed(now, checkpoints[i])
			case errors.Is(err, kafka.ErrNotOwner): // the group is about to say so
			case errors.Is(err, kafka.ErrMetadataTooLarge):
				p.engine.TooLarge(checkpoints[i])
				failure = err
			default:
				failure = err
			}
		}
		if failure == nil {
			p.totals.Commits++
		} else {
			p.totals.CommitFailures++
		}
	})
	return failure
}
