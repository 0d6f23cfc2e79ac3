package objects

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/parts"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

// The same records may be stored in other bytes than a write gives now. A large file is encoded in
// one go if its batch comes whole, and streamed if it comes in pieces. And the first release read a
// few records differently. Such a file counts as written, and its records get the marks that they got then.

// maxWholeSize bounds a batch that comes whole, which must fit in one message.
const maxWholeSize = 2 << 30

// style is how a file differs from what a batch in pieces gives.
type style struct {
	// backdated has its records changed by [encode.Encoder.Backdate].
	backdated bool
	// whole has it encoded in one go, which holds it in memory.
	whole bool
}

func (f format) in(s style) encode.Streamer {
	if s.whole && f.whole != nil {
		return f.whole
	}
	return f.Streamer
}

func inDoubt(batch *connectors.Batch) bool { return batch.Seal != nil && batch.Seal.InDoubt }

func (s *Sink) needsBackdating(records []connectors.Record) bool {
	var scratch connectors.Record
	for i := range records {
		if scratch = records[i]; s.Encoder.Backdate(&scratch) {
			return true
		}
	}
	return false
}

// backdatedRecords returns a backdated copy of the batch's records. It returns nil if the batch
// cannot have been stored, or if the copy would be the same.
func (s *Sink) backdatedRecords(batch *connectors.Batch) []connectors.Record {
	if !inDoubt(batch) || !s.needsBackdating(batch.Records) {
		return nil
	}
	records := slices.Clone(batch.Records)
	for i := range records {
		s.Encoder.Backdate(&records[i])
	}
	return records
}

// findStored reports whether the store holds a part as that format encodes these records.
func (s *Sink) findStored(ctx context.Context, format encode.Streamer, batch *connectors.Batch, records []connectors.Record, part *parts.Part) (found bool, err error) {
	view, buffer := &connectors.Batch{Records: records}, new(encode.Buffer)
	kept, err := encodeAll(format, buffer, view, slices.Clone(part.Indexes))
	if err != nil || len(kept) == 0 {
		return false, err
	}
	name, err := s.nameOf(&batch.Records[kept[0]], (&parts.Part{Indexes: kept}).Scope(batch), part.Variant)
	if err != nil {
		return false, err
	}
	sum := SumOf(buffer.Bytes)
	if err = s.Store.Compare(ctx, name, sum); errors.Is(err, ErrTaken) || errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	for index, outcome := range view.Marks() {
		batch.Mark(index, outcome)
	}
	part.Indexes = kept
	batch.Stored(sum.Size)
	// Its writer may have died before making it durable.
	return true, s.Store.Create(ctx, name, buffer.Bytes)
}

// watchBackdating sets w.backdates if any record in the pieces would be changed.
func (w *writing) watchBackdating(pieces iter.Seq2[*connectors.Batch, error]) iter.Seq2[*connectors.Batch, error] {
	return func(yield func(*connectors.Batch, error) bool) {
		for piece, err := range pieces {
			w.backdates = w.backdates || err == nil && w.needsBackdating(piece.Records)
			if !yield(piece, err) {
				return
			}
		}
	}
}

// findStyles learns which files of a batch in pieces are stored backdated. That decides their
// marks, so it comes before any is made. Holding a file in memory is the last resort.
func (w *writing) findStyles(files []*parts.File) (err error) {
	for _, tried := range []style{{backdated: true}, {}, {backdated: true, whole: true}} {
		files = slices.DeleteFunc(slices.Clone(files), func(file *parts.File) bool {
			return w.fateOf(file).styled || tried.whole && !w.mayBeWhole(file)
		})
		err = w.split.Write(files, func(file *parts.File) (encode.Writer, error) {
			return w.newProbe(file, tried), nil
		})
		if err != nil {
			break
		}
	}
	return err
}

// mayBeWhole reports whether a file whose name is taken is worth holding in memory, to compare it as
// encoded in one go. A name without the batch's id is more likely to hold other records.
func (w *writing) mayBeWhole(file *parts.File) bool {
	return w.format.whole != nil && file.Size <= maxWholeSize && w.Name.Uses(template.BatchID)
}

// probe encodes a file in one style, only to compare it with what is stored.
type probe struct {
	*encoding
	summer *Summer
}

func (w *writing) newProbe(file *parts.File, tried style) *probe {
	summer := NewSummer()
	return &probe{encoding: w.newEncoding(file, tried, summer), summer: summer}
}

func (p *probe) Add(piece *connectors.Batch, indexes []int) ([]int, error) {
	kept, _, err := p.add(piece, indexes)
	return kept, err
}

func (p *probe) Close() error {
	name, err := p.close()
	if err != nil {
		return err
	}
	err = fs.ErrNotExist
	if name != "" {
		err = p.w.Store.Compare(p.w.ctx, name, p.summer.Sum())
	}
	switch fate := p.w.fateOf(p.file); {
	case err == nil:
		fate.style, fate.styled = p.style, true
	case errors.Is(err, fs.ErrNotExist):
		fate.styled = p.style.backdated // the first release did not store it
	case !errors.Is(err, ErrTaken):
		return err
	}
	return nil
}
