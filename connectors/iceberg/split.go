package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/holdfast-sink/holdfast/connectors"
)

const (
	// A pass over a batch has at most maxOpen files open, which may hold maxBuffered bytes
	// together. A batch that is in memory is cheap to pass over, and has fewer open.
	maxOpen         = 16
	maxOpenInMemory = 4
	maxBuffered     = 32 << 20
	// A group of up to maxSmall bytes takes less memory as records than as an open file.
	// A pass copies up to maxCopied bytes of them, and writes each at its last record.
	maxSmall  = 1 << 20
	maxCopied = 8 << 20
)

// group is the records of one partition of one table, which make one file.
type group struct {
	to        *target
	number    uint16
	partition map[int]any
	// Once the first pass is over, last is the place of its last record, and size is what copies of them all take.
	last, records, size int

	// deferred says that it must wait for a later pass, and done that it needs none.
	deferred, done bool
	file           *dataFile
	copies         []placedRecord
}

type placedRecord struct {
	place int
	connectors.Record
}

// splitter writes a batch's files in bounded memory, by passing over the batch until each has had its turn.
//
// Unlike parts.Splitter it marks nothing, since a round's rejections do not stand until its commit does.
type splitter struct {
	*round
	finisher *finisher
	// numbers has the group of each record, or 0.
	numbers       []uint16
	open          []*group
	limit, copied int
	// hasTurn says that the batch holds a place in the sink's encoding.
	hasTurn bool
}

func (r *round) writeFiles(ctx context.Context) error {
	s := &splitter{round: r, limit: maxOpen}
	if len(r.batch.Records) > 0 {
		s.limit = maxOpenInMemory
	}
	s.finisher, ctx = newFinisher(ctx)
	err := s.pass(ctx, s.survey)
	for err == nil && !r.overflow && slices.ContainsFunc(r.groups, func(g *group) bool { return !g.done }) {
		err = s.pass(ctx, s.revisit)
	}
	for len(s.open) > 0 {
		s.deferLast()
	}
	if s.hasTurn {
		<-s.sink.encoding
	}
	if cause := s.finisher.wait(); cause != nil && (err == nil || errors.Is(err, context.Canceled)) {
		return cause
	}
	return err
}

func (s *splitter) pass(ctx context.Context, visit func(context.Context, int, *connectors.Record) error) error {
	for _, g := range s.groups {
		g.deferred = false
	}
	err := s.each(ctx, func(place int, piece *connectors.Batch, index int) error {
		return visit(ctx, place, &piece.Records[index])
	})
	for err == nil && len(s.open) > 0 {
		err = s.finish(ctx, s.open[0])
	}
	return err
}

// survey is the first pass. It finds the groups and writes the first few, which are most often all.
func (s *splitter) survey(ctx context.Context, place int, record *connectors.Record) error {
	g, err := s.route(ctx, place, record)
	if s.numbers = append(s.numbers, 0); g == nil {
		return err
	}
	s.numbers[place], g.last, g.records = g.number, place, g.records+1
	g.size += len(record.Key) + len(record.Value) + int(unsafe.Sizeof(placedRecord{}))
	return s.stream(ctx, g, place, record)
}

func (s *splitter) revisit(ctx context.Context, place int, record *connectors.Record) error {
	if s.numbers[place] == 0 {
		return nil
	}
	switch g := s.groups[s.numbers[place]-1]; {
	case g.done || g.deferred:
		return nil
	case g.size <= maxSmall:
		return s.collect(ctx, g, place, record)
	default:
		if err := s.stream(ctx, g, place, record); err != nil || place != g.last || g.deferred {
			return err
		}
		return s.finish(ctx, g)
	}
}

// stream adds a record to its file, if there is room to have that open.
func (s *splitter) stream(ctx context.Context, g *group, place int, record *connectors.Record) error {
	if g.deferred = g.deferred || g.file == nil && len(s.open) >= s.limit; g.deferred {
		return nil
	}
	err := s.add(ctx, g, place, record)
	if place%16 == 0 || len(record.Value) > 16<<10 {
		for len(s.open) > 1 && s.buffered() > maxBuffered {
			s.deferLast()
			s.limit = max(len(s.open), 2) // later passes need not learn this again
		}
	}
	return err
}

func (s *splitter) collect(ctx context.Context, g *group, place int, r *connectors.Record) error {
	if g.copies == nil {
		if g.deferred = s.copied+g.size > maxCopied; g.deferred {
			return nil
		}
		g.copies, s.copied = make([]placedRecord, 0, g.records), s.copied+g.size
	}
	copied := placedRecord{place, *r}
	copied.Topic, copied.Headers = "", nil
	copied.SourceTopic, copied.Key, copied.Value = strings.Clone(r.SourceTopic), bytes.Clone(r.Key), bytes.Clone(r.Value)
	if g.copies = append(g.copies, copied); place != g.last {
		return nil
	}
	for i := range g.copies {
		if err := s.add(ctx, g, g.copies[i].place, &g.copies[i].Record); err != nil {
			return err
		}
	}
	g.copies, s.copied = nil, s.copied-g.size
	return s.finish(ctx, g)
}

func (s *splitter) add(ctx context.Context, g *group, place int, record *connectors.Record) (err error) {
	if g.file == nil {
		if err := s.awaitTurn(ctx); err != nil {
			return err
		}
		if g.file, err = newDataFile(ctx, s.batch, g); err != nil {
			return err
		}
		s.open = append(s.open, g)
	}
	refusal, err := g.file.writer.Write(record)
	if refusal != nil && !s.rejections.places.Has(place) {
		s.refuse(g.to, place, record, refusal)
	}
	return err
}

// awaitTurn spares the memory of more encoders than the cores can run. Batches
// in pieces are few and slow, so they neither wait nor make others wait. But
// many that shared a commit may have to be written again together.
func (s *splitter) awaitTurn(ctx context.Context) error {
	if s.hasTurn || len(s.batch.Records) == 0 && !s.shared {
		return nil
	}
	select {
	case s.sink.encoding <- struct{}{}:
		s.hasTurn = true
		return nil
	case <-ctx.Done():
		return fmt.Errorf("wait for other batches to be encoded: %w", ctx.Err())
	}
}

func (s *splitter) buffered() (size int64) {
	for _, g := range s.open {
		size += g.file.writer.Buffered() + g.file.draft.Buffered()
	}
	return size + int64(s.copied)
}

// deferLast gives up the file that was opened last, which has cost the least so far.
func (s *splitter) deferLast() {
	g := s.open[len(s.open)-1]
	g.file.draft.Abort()
	g.file, g.deferred, s.open = nil, true, s.open[:len(s.open)-1]
}

func (s *splitter) finish(ctx context.Context, g *group) error {
	file := g.file
	g.file, g.done, s.open = nil, true, slices.DeleteFunc(s.open, func(other *group) bool { return other == g })
	return s.finisher.finish(ctx, file)
}
