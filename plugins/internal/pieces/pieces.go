// Package pieces calls a [connectors.PieceSink], and turns what it does to the
// pieces into one result for the batch.
package pieces

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

var (
	// ErrUnread refuses the success of a sink that cannot have stored the whole batch.
	ErrUnread = errors.New("the sink answered OK after reading only a part of the batch; this is a bug in the plugin")

	errTooMany = connectors.Reject(fmt.Errorf("more than %d records of the batch are rejected", wire.MaxMarks))
	errIgnored = errors.New("the sink did not return the error that ended its pieces; this is a bug in the plugin")
	errNested  = connectors.Fatal(errors.New("the sink ranged over its pieces twice at once; this is a bug in the plugin"))
	errLate    = errors.New("the pieces cannot be read after WritePieces has returned")
)

// Source returns the next piece's records, which last until its next call. With
// restart it returns the first.
type Source func(restart bool) (records []connectors.Record, last bool, err error)

// Write gives sink a batch of count records from source, which it does not call
// after returning. There are rejections only if the error is nil.
func Write(ctx context.Context, sink connectors.PieceSink, batch *connectors.Batch, count int, source Source) (Rejections, error) {
	w := &write{batch: *batch, source: source, rejections: Rejections{count: count}}
	if done := batch.DoneReading; done != nil {
		w.batch.DoneReading, batch.DoneReading = nil, func() time.Time { return w.outsideALoop(done) }
	}
	err := sink.WritePieces(ctx, batch, func(yield func(*connectors.Batch, error) bool) { w.pass(ctx, yield) })

	w.mu.Lock()
	defer w.mu.Unlock()
	w.gather()
	batch.Stored(w.largest)
	err, w.failure = w.verdict(err), errLate
	if err != nil {
		return Rejections{}, err
	}
	return w.rejections, nil
}

// write is the state of one call. It has a lock because a sink may range over
// the pieces on any goroutine, and fail to wait for it.
type write struct {
	mu     sync.Mutex
	batch  connectors.Batch // what each piece is a copy of
	source Source

	// piece is the one that the sink holds, or nil. Its records are from start to end in the batch.
	piece      *connectors.Batch
	start, end int

	begun, readAll bool
	// failure has ended a pass, and ends every later one.
	failure    error
	rejections Rejections
	largest    int64
}

// outsideALoop ignores a call while the sink has a piece, whose memory the worker would take back.
func (w *write) outsideALoop(done func() time.Time) time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.piece != nil || w.failure != nil {
		return time.Now()
	}
	return done()
}

func (w *write) pass(ctx context.Context, yield func(*connectors.Batch, error) bool) {
	for restart, last := true, false; !last; restart = false {
		var piece *connectors.Batch
		var err error
		if piece, last, err = w.take(ctx, restart); err != nil {
			yield(nil, err)
			return
		}
		more := yield(piece, nil)
		if err := w.giveBack(more); !more {
			return
		} else if err != nil {
			yield(nil, err)
			return
		}
	}
}

func (w *write) take(ctx context.Context, restart bool) (piece *connectors.Batch, last bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil && w.piece != nil {
		w.failure = errNested
	}
	if w.failure == nil {
		w.failure = context.Cause(ctx)
	}
	if w.failure != nil {
		return nil, false, w.failure
	}
	piece = new(w.batch)
	if piece.Records, last, w.failure = w.source(restart); w.failure != nil {
		return nil, false, w.failure
	}
	if restart {
		w.end = 0
	}
	w.piece, w.start, w.end = piece, w.end, w.end+len(piece.Records)
	if w.end > w.rejections.count {
		w.piece, w.failure = nil, fmt.Errorf("the pieces hold more than the batch's %d records", w.rejections.count)
		return nil, false, w.failure
	}
	w.begun, w.readAll = true, w.readAll || last
	return piece, last, nil
}

// giveBack ends the sink's use of a piece. A sink that has left its loop can be
// told nothing more, so its rejections stand however many they are.
func (w *write) giveBack(listening bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.gather()
	inDoubt := w.batch.Seal != nil && w.batch.Seal.InDoubt
	if w.failure == nil && listening && !inDoubt && w.rejections.total > wire.MaxMarks {
		w.failure = errTooMany
	}
	return w.failure
}

// gather takes the marks off the sink's piece, while the bytes that their errors may quote still last.
func (w *write) gather() {
	piece := w.piece
	if piece == nil {
		return
	}
	// Without its records, a later Mark panics. Otherwise it would be lost, and its record with it.
	w.piece, piece.Records, w.largest = nil, nil, max(w.largest, piece.LargestStored())
	marks := piece.Marks()
	for index := 0; len(marks) > 0 && index < w.end-w.start; index++ {
		mark := marks[index]
		if mark == nil {
			continue
		}
		// Any other mark fails the whole batch. It is not wrapped, as it may
		// hold an ErrUnwritten that is true of its record alone.
		switch class, delay := connectors.Classify(mark); {
		case class == connectors.ClassReject:
			w.rejections.add(w.start+index, mark)
		case class == connectors.ClassFatal:
			w.failure = connectors.Fatal(errors.New(mark.Error()))
		case w.failure == nil:
			w.failure = connectors.RetryAfter(errors.New(mark.Error()), delay)
		}
	}
}

// verdict corrects what the sink returned, if its pieces ended early.
func (w *write) verdict(returned error) error {
	switch {
	case errors.Is(w.failure, errTooMany) && returned == nil:
		return errIgnored
	case errors.Is(w.failure, errTooMany):
		return returned // only the sink knows that it wrote nothing
	case w.failure != nil && (returned == nil || classOf(returned) != classOf(w.failure)):
		return w.failure
	case returned == nil && w.begun && !w.readAll:
		return ErrUnread
	}
	return returned
}

func classOf(err error) connectors.Class {
	class, _ := connectors.Classify(err)
	return class
}
