package iceberg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/storage"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
)

const (
	// A pass over a batch has at most maxOpen files open, which may hold maxBuffered bytes
	// together. A batch that is in memory is cheap to pass over, and has fewer open.
	maxOpen         = 32
	maxOpenInMemory = 4
	maxBuffered     = 32 << 20
	// finishAtOnce is how many closed files may be on their way to the store.
	finishAtOnce = 4
)

// group is the records of one partition of one table, which make one file.
type group struct {
	to        *target
	number    uint16
	partition map[int]any
	// last is the place of its last record, once the first pass is over.
	last int
	// deferred says that it must wait for a later pass, and done that it needs none.
	deferred, done bool
	file           *dataFile
}

type dataFile struct {
	location string
	draft    storage.Draft
	writer   *parquet.Writer
}

// splitter writes a batch's files in bounded memory, by passing over the batch until each has had its turn.
type splitter struct {
	*round
	// numbers has the group of each record, or 0.
	numbers   []uint16
	open      []*group
	limit     int
	finishing errgroup.Group
}

func (r *round) writeFiles(ctx context.Context) error {
	s := &splitter{round: r, limit: maxOpen}
	if len(r.batch.Records) > 0 {
		s.limit = maxOpenInMemory
	}
	s.finishing.SetLimit(finishAtOnce)
	err := s.pass(ctx, true)
	for err == nil && !r.overflow && slices.ContainsFunc(r.groups, func(g *group) bool { return !g.done }) {
		err = s.pass(ctx, false)
	}
	for len(s.open) > 0 {
		s.deferLast()
	}
	if finishErr := s.finishing.Wait(); err == nil {
		return finishErr
	}
	return err
}

func (s *splitter) pass(ctx context.Context, isFirst bool) error {
	for _, g := range s.groups {
		g.deferred = false
	}
	err := s.each(ctx, func(place int, piece *connectors.Batch, index int) (err error) {
		var g *group
		record := &piece.Records[index]
		if isFirst {
			g, err = s.route(ctx, place, record)
			if s.numbers = append(s.numbers, 0); g != nil {
				s.numbers[place], g.last = g.number, place
			}
		} else if number := s.numbers[place]; number != 0 {
			g = s.groups[number-1]
		}
		if g == nil || g.done || g.deferred {
			return err
		}
		if err = s.add(ctx, g, place, record); err == nil && !isFirst && place == g.last && g.file != nil {
			s.finish(g)
		}
		return err
	})
	for err == nil && len(s.open) > 0 {
		s.finish(s.open[0])
	}
	return err
}

func (s *splitter) add(ctx context.Context, g *group, place int, record *connectors.Record) error {
	if g.file == nil {
		if g.deferred = len(s.open) >= s.limit; g.deferred {
			return nil
		}
		if err := s.start(ctx, g); err != nil {
			return err
		}
	}
	refusal, err := g.file.writer.Write(record)
	if refusal != nil && !s.rejections.places.Has(place) {
		s.refuse(g.to, place, record, refusal)
	}
	if len(s.open) > 1 && (place%16 == 0 || len(record.Value) > 16<<10) {
		// The files that remain are as many as later passes should try.
		for len(s.open) > 1 && s.buffered() > maxBuffered {
			s.deferLast()
			s.limit = max(len(s.open), 2)
		}
	}
	return err
}

func (s *splitter) buffered() (size int64) {
	for _, g := range s.open {
		size += g.file.writer.Buffered() + g.file.draft.Buffered()
	}
	return size
}

// start gives the file a random name, so that a worker which was frozen cannot replace a committed one.
func (s *splitter) start(ctx context.Context, g *group) (err error) {
	file := &dataFile{location: g.to.version.DataPath(fmt.Sprintf("%s-%s.parquet", s.batch.ID, randomName())), draft: nowhere{io.Discard}}
	if !s.batch.Witness {
		if file.draft, err = g.to.table.files.Create(ctx, file.location); err != nil {
			g.to.table.forget()
			return err
		}
	}
	file.writer = g.to.version.layout.files.NewWriter(file.draft)
	g.file, s.open = file, append(s.open, g)
	return nil
}

// deferLast gives up the file that was opened last, which has cost the least so far.
func (s *splitter) deferLast() {
	g := s.open[len(s.open)-1]
	g.file.draft.Abort()
	g.file, g.deferred, s.open = nil, true, s.open[:len(s.open)-1]
}

func (s *splitter) finish(g *group) {
	file, to := g.file, g.to
	g.file, g.done, s.open = nil, true, slices.DeleteFunc(s.open, func(other *group) bool { return other == g })
	// Files are closed in turn, since closing copies what a writer holds.
	closeErr := file.writer.Close()
	location, draft, stats := file.location, file.draft, parquet.Stats{}
	if closeErr == nil {
		stats = file.writer.Stats()
	}
	s.finishing.Go(func() error {
		if closeErr != nil || stats.Rows == 0 || s.batch.Witness {
			draft.Abort()
			return closeErr
		}
		described, err := to.version.layout.describe(location, g.partition, stats, to.version.Properties)
		if err = errors.Join(err, draft.Finish()); err != nil {
			draft.Abort()
			to.table.forget()
			return err
		}
		to.mu.Lock()
		defer to.mu.Unlock()
		to.written = append(to.written, described)
		return nil
	})
}

// nowhere takes a witness's file.
type nowhere struct{ io.Writer }

func (nowhere) Buffered() int64 { return 0 }
func (nowhere) Finish() error   { return nil }
func (nowhere) Abort()          {}

func randomName() string { return strings.ToLower(rand.Text()) }

func pathsOf(files []iceberg.DataFile) (paths []string) {
	for _, file := range files {
		paths = append(paths, file.FilePath())
	}
	return paths
}
