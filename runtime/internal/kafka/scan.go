package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/recordbatch"
)

const scanBytes = 8 << 20

// ScanConfig says how to read ranges, and how to keep the user informed.
type ScanConfig struct {
	ReadCommitted bool
	// Patience is how long a partition may give nothing.
	Patience time.Duration
	// Note is told of records that were deleted before they could be read.
	Note func(string)
	// Progress, if set, is called for each record, with counts of offsets.
	Progress func(done, total int64)
}

type scanner struct {
	cfg     ScanConfig
	visit   func(*connectors.Record) error
	fetcher *Fetcher
	trouble atomic.Pointer[error]
	// done and total count offsets.
	done, total int64
}

// Scan reads fixed ranges, one after another, outside any group. It stops at
// visit's first error. A record's bytes last until visit returns.
func (c *Client) Scan(ctx context.Context, cfg ScanConfig, ranges []PartitionRange, visit func(*connectors.Record) error) error {
	s := &scanner{cfg: cfg, visit: visit}
	for _, r := range ranges {
		s.total += r.End - r.Start
	}
	s.fetcher = c.NewFetcher(FetchConfig{
		ReadCommitted: cfg.ReadCommitted,
		MaxBytes:      func() int64 { return scanBytes },
		OnTrouble:     func(err error) { s.trouble.Store(&err) },
	})
	ctx, stop := context.WithCancelCause(ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- s.fetcher.Run(ctx) }()

	var err error
	for i := 0; i < len(ranges) && err == nil; i++ {
		err = s.readPartition(ctx, ranges[i])
	}
	stop(nil)
	if fatal := <-stopped; fatal != nil && err != nil {
		return fatal
	}
	return err
}

func (s *scanner) readPartition(ctx context.Context, r PartitionRange) error {
	if r.Start >= r.End {
		return nil
	}
	start := Assignment{TopicPartition: r.TopicPartition, TopicID: r.TopicID, Epoch: 1, Offset: r.Start}
	s.fetcher.Add(start)
	for position := r.Start; position < r.End; {
		chunk, err := s.nextChunk(ctx, r)
		if err != nil {
			return err
		}
		from := position
		switch gone := chunk.Gone; {
		case gone == nil:
			if position, err = s.readChunk(ctx, chunk, r.End); err != nil {
				return err
			}
		case gone.TopicID == r.TopicID && gone.Start > position:
			s.cfg.Note(fmt.Sprintf("offsets %d to %d of %s/%d were deleted before they could be read", position, gone.Start-1, r.Topic, r.Partition))
			position, start.Offset = gone.Start, gone.Start
			s.fetcher.Add(start)
		default:
			return fmt.Errorf("%s/%d changed while it was read (%s); run the command again", r.Topic, r.Partition, gone.Reason)
		}
		s.done += min(position, r.End) - from
	}
	s.fetcher.Remove(r.TopicPartition)
	return nil
}

func (s *scanner) nextChunk(ctx context.Context, r PartitionRange) (*Chunk, error) {
	waiting, cancel := context.WithTimeout(ctx, s.cfg.Patience)
	defer cancel()
	chunk, err := s.fetcher.Next(waiting)
	switch {
	case err == nil:
		return chunk, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	if trouble := s.trouble.Load(); trouble != nil && *trouble != nil {
		err = *trouble
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("its leader did not answer")
	}
	return nil, fmt.Errorf("could not read %s/%d for %v: %w", r.Topic, r.Partition, s.cfg.Patience, err)
}

func (s *scanner) readChunk(ctx context.Context, chunk *Chunk, end int64) (position int64, err error) {
	var cursor recordbatch.Cursor
	cursor.Reset(chunk.Data, chunk.From, chunk.Aborted, s.cfg.ReadCommitted)
	record := connectors.Record{Topic: chunk.Topic, SourceTopic: chunk.Topic, Partition: chunk.Partition}
	for err == nil && cursor.Next(&record) && record.Offset < end {
		if err = context.Cause(ctx); err == nil {
			if s.cfg.Progress != nil {
				s.cfg.Progress(s.done+record.Offset-chunk.From, s.total)
			}
			err = s.visit(&record)
		}
	}
	cursor.Close()
	if position = cursor.Position(); err == nil && position < end && cursor.Err() != nil {
		err = fmt.Errorf("read %s/%d at offset %d: %w", chunk.Topic, chunk.Partition, position, cursor.Err())
	}
	if err != nil || position >= end {
		s.fetcher.Remove(chunk.TopicPartition) // or a fetch would wait at the log's end
	}
	chunk.Release(position, cursor.LeaderEpoch())
	return position, err
}
