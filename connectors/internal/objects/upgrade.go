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
)

// The first release may have stored a sealed batch just before an upgrade, in other bytes than it
// gives today. Such a file counts as written, and its records get the marks that they got then.

// maxFormerSize is the largest batch that the first release could make.
const maxFormerSize = 1 << 30

// style is how a file differs from what is written today.
type style struct {
	// backdated has its records changed by [encode.Encoder.Backdate].
	backdated bool
	// whole has it encoded in one go, which holds it in memory.
	whole bool
}

func (f format) in(s style) encode.Streamer {
	if s.whole && f.former != nil {
		return f.former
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

// findFormer reports whether the store holds a part as the first release encoded these records.
func (s *Sink) findFormer(ctx context.Context, format format, batch *connectors.Batch, records []connectors.Record, part *parts.Part) (found bool, err error) {
	former, buffer := &connectors.Batch{Records: records}, new(encode.Buffer)
	kept, err := encodeAll(format.in(style{whole: true}), buffer, former, slices.Clone(part.Indexes))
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
	for index, outcome := range former.Marks() {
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

func (w *writing) mayBeWhole(file *parts.File) bool {
	return w.format.former != nil && file.Size <= maxFormerSize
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
