package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/parts"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

const (
	// writersMemory is what a batch's open files may take together. One is open whatever it takes.
	writersMemory  = 40 << 20
	rowGroupMemory = 35 << 20
	maxWriters     = 16
	// maxRounds is more than a file needs, unless the store's answers keep changing.
	maxRounds = 8
)

var errUnsettled = errors.New("the store's answers about the batch's files keep changing")

// writing is one attempt at a batch in pieces.
//
// Too many rejections halve a batch, so nothing is published until every record has been through
// its encoder. Until then the largest files are held back, in memory or as drafts. Any others are
// encoded only to judge their records, and again in a second round. So is a file that was
// uploaded under a name that turned out wrong.
type writing struct {
	*Sink
	ctx    context.Context
	batch  *connectors.Batch
	format format
	split  *parts.Splitter
	// shapes lists, for each name, the shapes that it was seen with.
	shapes map[string][]string
	fates  fates

	backdates  bool
	mayPublish bool
	published  bool
	// postponed has the files that are only judged in the first round.
	postponed map[*parts.File]bool
	// again has the files for the next round.
	again []*parts.File
	// outputs are those that are open or held.
	outputs   map[*output]bool
	held      []*output
	heldBytes int
}

// WritePieces implements [connectors.PieceSink].
func (s *Sink) WritePieces(ctx context.Context, batch *connectors.Batch, pieces iter.Seq2[*connectors.Batch, error]) error {
	format, err := s.formatFor(batch, pieces)
	if err != nil {
		return err
	}
	w := &writing{
		Sink: s, ctx: ctx, batch: batch, format: format, fates: s.unfinished.take(batch),
		shapes: map[string][]string{}, postponed: map[*parts.File]bool{}, outputs: map[*output]bool{},
	}
	w.split = &parts.Splitter{
		Pieces: pieces, Key: w.appendKey, Alike: w.alike,
		Writers: min(writersMemory/(format.memory+s.Store.Traits().Memory), maxWriters),
	}
	defer w.discardAll()
	if err = w.run(); err == nil {
		return nil
	}
	class, _ := connectors.Classify(err)
	if class == connectors.ClassReject && w.published && batch.Seal != nil {
		// The store refused names that looked fine. The halves would repeat what is published,
		// whereas a retry is in doubt, and may reject any number of records.
		err, class = fmt.Errorf("part of the batch is stored, so it is tried again whole: %s", err.Error()), connectors.ClassRetry
	}
	if class == connectors.ClassRetry {
		s.unfinished.keep(batch, w.fates)
	}
	return err
}

func (w *writing) run() error {
	files, err := w.survey()
	if err != nil {
		return err
	}
	// A batch in doubt is never halved.
	if w.mayPublish = inDoubt(w.batch); !w.mayPublish {
		w.postponeSmallest(files)
	}
	if err := w.split.Write(files, w.open); err != nil {
		return err
	}
	w.mayPublish, w.postponed = true, nil
	if err := w.tryLongNamesFirst(); err != nil {
		return err
	}
	return w.finish()
}

// finish publishes the files that are held, and writes those that need another round.
func (w *writing) finish() error {
	for range maxRounds {
		if err := w.publishHeld(); err != nil || len(w.again) == 0 {
			return err
		}
		files := w.again
		w.again = nil
		if err := w.split.Write(files, w.open); err != nil {
			return err
		}
	}
	return errUnsettled
}

// tryLongNamesFirst finishes the files whose names some stores refuse, and leaves the others for
// another round. A refusal rejects records, and too many of those halve the batch.
func (w *writing) tryLongNamesFirst() error {
	var long, others []*parts.File
	for _, file := range w.split.Files() {
		if w.fateOf(file).longName {
			long = append(long, file)
		} else {
			others = append(others, file)
		}
	}
	if len(long) == 0 || len(others) == 0 || inDoubt(w.batch) {
		return nil
	}
	w.discard(w.held)
	w.held, w.heldBytes, w.again = nil, 0, long
	err := w.finish()
	w.again = others
	return err
}

// survey finds the batch's files, and returns those that it could not write along the way.
func (w *writing) survey() ([]*parts.File, error) {
	switch pieces := w.split.Pieces; {
	case inDoubt(w.batch):
		w.split.Pieces = w.watchBackdating(pieces)
		files, err := w.split.Survey(nil)
		if w.split.Pieces = pieces; err == nil && w.backdates {
			err = w.findStyles(files)
		}
		return files, err
	case w.Store.Traits().NamesFirst && w.Name.Uses(template.LastOffset):
		return w.split.Survey(nil)
	}
	return w.split.Survey(w.open)
}

func (w *writing) postponeSmallest(files []*parts.File) {
	bySize := slices.SortedFunc(slices.Values(files), func(a, b *parts.File) int { return cmp.Compare(b.Size, a.Size) })
	for _, file := range bySize[min(len(bySize), maxHeld):] {
		w.postponed[file] = true
	}
}

// appendKey splits as [parts.Split] does. A key is a name without its offsets and batch id, then a
// newline, which no name has, and the variant.
func (w *writing) appendKey(dst []byte, r *connectors.Record) ([]byte, error) {
	dst, err := w.Name.Append(dst, r, template.Scope{})
	if err != nil {
		return nil, connectors.Reject(err)
	}
	variant := 0
	if w.format.shaper != nil {
		shape, known := w.format.shaper.Shape(r), w.shapes[string(dst)]
		if variant = slices.Index(known, shape); variant < 0 {
			variant, w.shapes[string(dst)] = len(known), append(known, shape)
		}
	}
	return strconv.AppendInt(append(dst, '\n'), int64(variant), 10), nil
}

func variantOf(file *parts.File) int {
	variant, _ := strconv.Atoi(file.Key[strings.LastIndexByte(file.Key, '\n')+1:])
	return variant
}

func (w *writing) alike(a, b *connectors.Record) bool {
	return a.ValueSchema == b.ValueSchema && w.Name.Alike(a, b)
}
