package wire

import (
	"errors"
	"iter"
	"math/bits"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Request is one write, on its way to a sink.
type Request struct {
	ID      string
	Attempt int
	Seal    *connectors.Seal
	Logs    []connectors.Log
	// Witness is [connectors.Batch.Witness].
	Witness bool
	// Frame holds Count records. It is reused once the write returns.
	Frame []byte
	Count int
	// Pieces, if it is set, has the records in place of Frame.
	Pieces Pieces
	// Withdrawn, if set, is called after the write has waited for the plugin to restart. If it
	// returns true, the batch is not sent.
	Withdrawn func() bool
	// DoneReading, if set, is called when the sink says that it holds little memory for the Pieces.
	DoneReading func()
}

// MaxMarks is how many rejected records of a batch in pieces keep a reason of their own.
// With more, the batch is rejected whole unless it is in doubt.
const MaxMarks = 10_000

// Pieces is a frame that is read a piece at a time, as it lies on disk.
type Pieces interface {
	// Size returns about how long the whole frame is.
	Size() int64
	// Frames yields the frame from its start, in pieces of whole records that are not empty
	// and have about 1 MiB. Each lasts until the next. An error ends them.
	Frames() iter.Seq2[[]byte, error]
}

// Verdict is what became of a batch or of one record.
type Verdict uint8

// The zero Verdict is Retry, so that a missing answer settles nothing.
const (
	Retry Verdict = iota
	Delivered
	Rejected
	Fatal
	// Crashed says that the plugin's process died while it had the batch.
	Crashed
)

// Outcome is a verdict and its reason.
type Outcome struct {
	Verdict Verdict
	Message string
	// Delay is the least time before a retry.
	Delay time.Duration
	// Unwritten says that a failed attempt certainly stored nothing.
	Unwritten bool
	// Duplicate says that the destination refused a rejected record because it already has it.
	Duplicate bool
}

// Mark is the outcome of the record at Index in a request's frame.
type Mark struct {
	Index int
	Outcome
}

// Result answers a request. Its Outcome stands for every unmarked record.
type Result struct {
	Outcome
	Marks []Mark
	// More has a bit for each further record that is rejected, all for MoreReason. Record n is bit
	// n%8 of byte n/8. Only a batch in pieces has it, and only beside Marks.
	More       []byte
	MoreReason string
	// Stored is the size of the largest file that the batch became, or 0.
	Stored int64
}

// Marked yields the index and outcome of each record in Marks, and then of those in More, which share one.
func (r Result) Marked() iter.Seq2[int, *Outcome] {
	return func(yield func(int, *Outcome) bool) {
		for i, mark := range r.Marks {
			if !yield(mark.Index, &r.Marks[i].Outcome) {
				return
			}
		}
		if len(r.More) == 0 {
			return
		}
		shared := &Outcome{Verdict: Rejected, Message: r.MoreReason}
		for i, eight := range r.More {
			for ; eight != 0; eight &= eight - 1 {
				if !yield(8*i+bits.TrailingZeros8(eight), shared) {
					return
				}
			}
		}
	}
}

// OutcomeOf classifies what a sink returned.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Outcome{Verdict: Delivered}
	}
	class, delay := connectors.Classify(err)
	outcome := Outcome{Verdict: Retry, Message: err.Error(), Delay: delay, Unwritten: errors.Is(err, connectors.ErrUnwritten)}
	switch class {
	case connectors.ClassReject:
		outcome.Verdict, outcome.Duplicate = Rejected, errors.Is(err, connectors.ErrDuplicate)
	case connectors.ClassFatal:
		outcome.Verdict = Fatal
	case connectors.ClassRetry:
	}
	return outcome
}

// ResultOf gathers what a sink returned for a batch and what it marked.
func ResultOf(batch *connectors.Batch, err error) Result {
	result := Result{Outcome: OutcomeOf(err), Stored: batch.LargestStored()}
	for index, outcome := range batch.Marks() {
		result.Marks = append(result.Marks, Mark{index, OutcomeOf(outcome)})
	}
	slices.SortFunc(result.Marks, func(a, b Mark) int { return a.Index - b.Index })
	return result
}
