package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

const (
	// lettersPerRound bounds the messages built at once, headers and all.
	lettersPerRound = 1000
	// A round takes no more posts once it has bytesPerRound, as sending them makes copies.
	bytesPerRound = 8 << 20
	// letterLanes bounds the DLQ partitions that are used, and so the requests of a round.
	letterLanes   = 32
	recentLetters = 20
)

func (p *Pipeline) postLetters(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-p.postWake:
		}
		var posts []*delivery.Post
		p.locked(func(now time.Time) {
			for count, size := 0, 0; count < lettersPerRound && size < bytesPerRound; {
				post := p.engine.NextPost(now)
				if post == nil {
					break
				}
				posts, count, size = append(posts, post), count+post.Count, size+post.Size
			}
		})
		if err := p.post(ctx, slices.DeleteFunc(posts, p.failsToLoad)); err != nil {
			return err
		}
	}
}

// failsToLoad reads a post from the spool, if it lies there. It tells the engine of a failure.
func (p *Pipeline) failsToLoad(post *delivery.Post) bool {
	err := post.Load()
	if err != nil {
		p.locked(func(now time.Time) { p.engine.Posted(now, post, slices.Repeat([]error{err}, post.Count)) })
	}
	return err != nil
}

func (p *Pipeline) post(ctx context.Context, posts []*delivery.Post) error {
	var letters []dlq.Letter
	for _, post := range posts {
		records, err := new(wire.Decoder).Decode(post.Frame)
		if err != nil {
			return fmt.Errorf("unpack dead letters: %w", err)
		}
		for _, record := range records {
			letters = append(letters, dlq.Letter{
				Record: record, Cause: post.Cause, Connector: p.spec.Connector.Name, Component: p.componentAt(post.Cause.Stage), FailedAt: time.Now(),
			})
		}
	}
	var errs []error
	for round := range slices.Chunk(letters, lettersPerRound) {
		errs = append(errs, p.produce(ctx, round)...)
	}
	if len(errs) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}

	p.troubles.report("dlq", cmp.Or(errs...))
	p.locked(func(now time.Time) {
		p.noteLetters(letters, errs)
		for _, post := range posts {
			p.engine.Posted(now, post, errs[:post.Count])
			errs = errs[post.Count:]
		}
	})
	return nil
}

func (p *Pipeline) componentAt(stage string) string {
	switch c := p.spec.Connector; stage {
	case dlq.StageKey:
		return c.Key.Format
	case dlq.StageValue:
		return c.Value.Format
	case dlq.StageTransform:
		return "transforms"
	default:
		return "holdfast-sink-" + c.Sink.Plugin
	}
}

// produce keeps each source partition's letters in one partition of the DLQ,
// in order.
func (p *Pipeline) produce(ctx context.Context, letters []dlq.Letter) []error {
	spreads, messages := make([]uint32, len(letters)), make([]kafka.Message, len(letters))
	for i := range letters {
		r := &letters[i].Record
		spreads[i] = (crc32.ChecksumIEEE([]byte(r.SourceTopic)) + uint32(r.Partition)) % letterLanes
		messages[i] = kafka.Message{Key: r.Key, Value: r.Value, Headers: letters[i].Headers(), Timestamp: r.Timestamp}
	}
	errs := p.writeLetters(ctx, spreads, messages)
	for i, err := range errs {
		if r := &letters[i].Record; err != nil {
			errs[i] = fmt.Errorf("the dead letter for %s/%d offset %d: %w", r.SourceTopic, r.Partition, r.Offset, err)
		}
	}
	return errs
}

func (p *Pipeline) noteLetters(letters []dlq.Letter, errs []error) {
	recent := p.report.recentLetters
	for i, letter := range letters {
		if errs[i] != nil {
			continue
		}
		r := letter.Record
		recent = append(recent, status.DeadLetter{
			Time: letter.FailedAt, Topic: r.SourceTopic, Partition: r.Partition, Offset: r.Offset,
			Stage: letter.Stage, Kind: letter.Kind, Message: letter.Message,
		})
		if skipped, due := p.report.letterLog.allow(letter.FailedAt); due {
			p.log.Warn("dead letter", "topic", r.SourceTopic, "partition", r.Partition, "offset", r.Offset,
				"kind", letter.Kind, "cause", letter.Message, "not_logged", skipped)
		}
	}
	p.report.recentLetters = slices.Clone(recent[max(len(recent)-recentLetters, 0):])
}
