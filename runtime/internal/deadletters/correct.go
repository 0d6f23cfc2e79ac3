package deadletters

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

// Correction is the value with which to replay one letter.
type Correction struct {
	decode.Text
	// Raw says that the value is encoded, as in Kafka.
	Raw bool
}

// ErrNotOneLetter is the error for filters that select none, or several, where a value needs one.
var ErrNotOneLetter = errors.New("a value belongs to one letter")

// only returns the one record's letter that filter selects, with a value and headers that last.
func (q *Queue) only(ctx context.Context, filter Filter, known fates) (only Entry, err error) {
	found := false
	_, err = q.walk(ctx, "finding the letter", filter, known, func(e *Entry) error {
		switch {
		case e.Repeat:
		case found:
			return fmt.Errorf("%w, but the filters select those of %s and %s; narrow them, as with --topic, --partition or --since", ErrNotOneLetter, only.Origin(), e.Origin())
		default:
			found, only = true, *e
			only.Record.Key, only.Record.Value, only.Record.Headers = nil, bytes.Clone(e.Record.Value), nil
			for _, header := range e.Record.Headers {
				header.Value = bytes.Clone(header.Value)
				only.Record.Headers = append(only.Record.Headers, header)
			}
		}
		return nil
	})
	if err == nil && !found {
		err = fmt.Errorf("%w, but the filters select none; --offset is the record's offset in its source topic, which dlq show gives as its origin", ErrNotOneLetter)
	}
	return only, err
}

// Value returns the value of the one letter that filter selects, in the form that a Correction has.
func (q *Queue) Value(ctx context.Context, filter Filter, own parts.Set, raw bool) ([]byte, error) {
	r := &replay{Queue: q, request: Request{Parts: own}}
	if err := r.compile(); err != nil {
		return nil, err
	}
	known, err := q.readReceipts(ctx)
	if err != nil {
		return nil, err
	}
	e, err := q.only(ctx, filter, known)
	if err != nil {
		return nil, err
	}
	text := e.Record.Value
	if !raw {
		text, err = r.preparer.ValueText(ctx, &e.Record)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the value of %s cannot be decoded, so type a correction afresh, or add --raw for its bytes: %w", e.Origin(), err)
	case text == nil:
		return nil, fmt.Errorf("%s is a tombstone, and has no value", e.Origin())
	}
	return text, nil
}

// aimCorrection finds the letter that the correction is for.
func (r *replay) aimCorrection(ctx context.Context, known fates) error {
	e, err := r.only(ctx, r.request.Filter, known)
	if err == nil && e.Fate.WasReplayed() && !r.request.Again {
		return fmt.Errorf("the letter of %s was %s before, so this value has not been sent; add --again to send it", e.Origin(), e.Fate)
	}
	r.corrected = &e.Place
	return err
}

func (r *replay) prepareCorrected(ctx context.Context, e *Entry, prepared *delivery.Intake) error {
	correction := r.request.Correction
	if !correction.Raw {
		return r.preparer.AddText(ctx, r.spec.Patience, &e.Record, correction.Text, prepared)
	}
	record := e.Record
	record.Value = correction.Value
	return r.preparer.AddWithin(ctx, r.spec.Patience, &record, prepared)
}
