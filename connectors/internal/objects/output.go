package objects

import (
	"cmp"
	"errors"
	"hash/crc32"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/encode"
	"github.com/holdfast-sink/holdfast/connectors/internal/parts"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// output is one file of a batch in pieces on its way to the store. Its bytes stay in memory while
// they fit in one part, and otherwise go to a draft.
type output struct {
	*encoding
	fate *fate
	// dry drops the bytes, as the file is only being judged.
	dry bool

	receipt  receipt
	buffer   []byte
	partSize int
	draft    Draft
	// result is what publishing it gave.
	result error
}

// open implements [parts.Open].
func (w *writing) open(file *parts.File) (encode.Writer, error) {
	fate := w.fateOf(file)
	o := &output{fate: fate, partSize: w.Store.Traits().PartSize}
	o.dry = w.batch.Witness || w.postponed[file] || fate.stored != nil || fate.refusal != nil
	o.encoding = w.newEncoding(file, fate.style, o)
	w.outputs[o] = true
	return o, nil
}

func (o *output) Add(piece *connectors.Batch, indexes []int) ([]int, error) {
	named := o.first != nil
	kept, marks, err := o.add(piece, indexes)
	if err != nil {
		return nil, err
	}
	if !o.fate.judged {
		for index, outcome := range marks {
			piece.Mark(index, outcome)
		}
	}
	if !named && o.first != nil {
		// Offsets are padded, so a guess is as long as the name.
		name, err := o.guessName()
		if err != nil {
			return nil, err
		} else if err = o.w.Store.Check(name); err != nil {
			o.fate.refusal, o.dry = connectors.Reject(err), true
		} else {
			o.fate.longName = CheckSegments(name) != nil
		}
	}
	if o.fate.refusal == nil {
		return kept, nil
	}
	for _, index := range kept {
		piece.Mark(index, o.fate.refusal)
	}
	return nil, nil
}

// Write takes the encoder's bytes.
func (o *output) Write(data []byte) (int, error) {
	o.receipt.size += int64(len(data))
	o.receipt.checksum = crc32.Update(o.receipt.checksum, castagnoli, data)
	for rest := data; len(rest) > 0 && !o.dry; {
		if len(o.buffer) == o.partSize {
			if err := o.sendPart(); err != nil {
				return 0, err
			}
		}
		size := min(len(rest), o.partSize-len(o.buffer))
		if needed := len(o.buffer) + size; needed > cap(o.buffer) {
			o.buffer = append(make([]byte, 0, min(max(needed, 4*cap(o.buffer)), o.partSize)), o.buffer...)
		}
		o.buffer, rest = append(o.buffer, rest[:size]...), rest[size:]
	}
	return len(data), nil
}

func (o *output) sendPart() (err error) {
	if o.draft == nil {
		guess, err := o.guessName()
		if err != nil {
			return err
		}
		if o.draft, err = o.w.Store.Begin(o.w.ctx, cmp.Or(o.fate.name, guess), o.fate.sum); err != nil {
			return err
		}
	}
	o.buffer, err = o.draft.Add(o.buffer)
	o.partSize = cap(o.buffer)
	return err
}

func (o *output) Close() (err error) {
	if o.receipt.name, err = o.close(); err != nil {
		return err
	}
	o.fate.judged = true
	if o.receipt.name != "" && !o.dry {
		return o.w.hold(o)
	}
	o.drop()
	return nil
}

// drop ends a file that has nothing to publish in this round.
func (o *output) drop() {
	w, fate := o.w, o.fate
	switch {
	case o.receipt.name == "", fate.refusal != nil, w.batch.Witness:
	case fate.stored != nil && *fate.stored == o.receipt:
		w.batch.Stored(o.receipt.size)
		w.published = true
	default:
		fate.stored, w.again = nil, append(w.again, o.file)
	}
	o.discard()
	delete(w.outputs, o)
}

// finishDraft moves the rest of a closed file out of memory.
func (o *output) finishDraft() (err error) {
	if o.draft == nil {
		if o.draft, err = o.w.Store.Begin(o.w.ctx, o.name(), new(SumOf(o.buffer))); err != nil {
			return err
		}
	}
	err = o.draft.Finish(o.buffer)
	o.buffer = nil
	return err
}

func (o *output) name() string { return cmp.Or(o.fate.name, o.receipt.name) }

// publish may run beside that of other files.
func (o *output) publish() error {
	err := o.create()
	beside := errors.Is(err, ErrTaken) && o.w.batch.Seal == nil && o.name() == o.receipt.name && !o.mayTryWhole()
	if !beside && !errors.Is(err, ErrRedo) {
		return err
	}
	sum, failure := o.sum()
	if failure != nil {
		return failure
	}
	if o.fate.name, o.fate.sum = o.name(), &sum; beside {
		o.fate.name = o.w.beside(o.receipt.name, sum)
		err = o.create()
	}
	return err
}

func (o *output) mayTryWhole() bool { return !o.fate.style.whole && o.w.mayBeWhole(o.file) }

func (o *output) create() error {
	if o.draft != nil {
		return o.draft.Publish(o.name())
	}
	return o.w.Store.Create(o.w.ctx, o.name(), o.buffer)
}

func (o *output) sum() (Sum, error) {
	if o.draft != nil {
		return o.draft.Sum()
	}
	return SumOf(o.buffer), nil
}

func (o *output) discard() {
	if o.draft != nil {
		o.draft.Discard()
	}
	o.draft, o.buffer = nil, nil
}
