package kafka

import (
	"context"
	"fmt"
	"math"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Follower is told of a partition's records. Visit and CaughtUp are called one at a time.
type Follower struct {
	// Visit gets each record, whose bytes last until it returns.
	Visit func(*connectors.Record)
	// CaughtUp is called once, between the records that the range held and any later ones.
	CaughtUp  func()
	OnTrouble func(error)
}

// Follow reads a partition from the start of a range on, outside any group, until ctx ends or
// the log is no longer the one that it was reading. It always returns an error.
func (c *Client) Follow(ctx context.Context, r PartitionRange, follower Follower) error {
	caughtUp := false
	reach := func(offset int64) {
		if !caughtUp && offset >= r.End {
			caughtUp = true
			follower.CaughtUp()
		}
	}
	s := &scanner{visit: func(record *connectors.Record) error {
		reach(record.Offset)
		follower.Visit(record)
		return nil
	}}
	s.fetcher = c.NewFetcher(FetchConfig{MaxBytes: func() int64 { return scanBytes }, OnTrouble: follower.OnTrouble})
	ctx, stop := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		stop(s.fetcher.Run(ctx))
	}()

	s.fetcher.Add(Assignment{TopicPartition: r.TopicPartition, TopicID: r.TopicID, Epoch: 1, Offset: r.Start})
	for position := r.Start; ctx.Err() == nil; {
		reach(position)
		switch chunk, err := s.fetcher.Next(ctx); {
		case err != nil:
			<-stopped // and so its error is the cause
		case chunk.Gone != nil:
			stop(fmt.Errorf("%s/%d has changed: %s", r.Topic, r.Partition, chunk.Gone.Reason))
		default:
			if position, err = s.readChunk(ctx, chunk, math.MaxInt64); err != nil {
				stop(err)
			}
		}
	}
	<-stopped
	return context.Cause(ctx)
}
