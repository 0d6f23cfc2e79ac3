package delivery

import (
	"iter"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/dispatch"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Write is one attempt to deliver a batch. Every Write must be finished.
type Write struct {
	wire.Request
	// Probe says that the record is a copy, sent only to see whether the sink
	// crashes on everything or rejects everything. Its result settles nothing.
	Probe bool

	attempt  dispatch.Attempt
	finished bool
}

// Identify sets the write's ID, which may take a pass over its bytes. It is needed only with
// the LazyIDs of a [Config], and may run beside any call but the write's own [Engine.Finish].
func (w *Write) Identify() { w.ID = w.attempt.Payload.ID() }

// Halted says that some of the batch's records are of a partition that has been
// halted or dropped since, and so should not be sent.
func (w *Write) Halted() bool {
	return !w.Probe && slices.ContainsFunc(w.attempt.Batch.Runs(), func(r *batch.Run) bool { return r.In.Partition.Phase >= batch.Halted })
}

// ClosedBy returns why the write's buffer closed, as a merged record's holdfast.closed_by
// does. It is empty for a probe, and for a batch that an earlier owner sealed.
func (w *Write) ClosedBy() string {
	if w.Probe {
		return ""
	}
	return string(w.attempt.Batch.ClosedBy)
}

// Sources yields each record that the write stands for, with the index of the sent
// record whose delivery settles it. It must be called before the write is finished.
// For a write in Pieces it reads the spool, and ends early if that fails.
func (w *Write) Sources() iter.Seq2[int, aggregation.Record] {
	return func(yield func(int, aggregation.Record) bool) {
		if w.Probe {
			return
		}
		payload, index := w.attempt.Payload, 0
		for frame := range w.sourceFrames() {
			for ; len(frame) > 0; index++ {
				var record wire.Record
				record, frame = wire.Next(frame)
				if _, failed := payload.Fault(index); !failed && !yield(payload.SentAs(index), record) {
					return
				}
			}
		}
	}
}

func (w *Write) sourceFrames() iter.Seq2[[]byte, error] {
	if pieces := w.attempt.Payload.Pieces; pieces != nil {
		return pieces.Sources()
	}
	return func(yield func([]byte, error) bool) { yield(w.attempt.Batch.Records().Frame(), nil) }
}

// DescribeLogs tells the sink about the partitions that the batch was read
// from. end gives a partition's end offset, which the engine does not know.
func (w *Write) DescribeLogs(end func(connectors.TopicPartition) (offset int64, known bool)) {
	if w.Probe {
		return
	}
	for _, p := range w.attempt.Batch.Partitions() {
		log := connectors.Log{TopicPartition: p.Name, Tag: uint32(p.Topic)}
		if offset, known := end(p.Name); known {
			log.End = max(offset, p.Ledger.Position())
		}
		w.Logs = append(w.Logs, log)
	}
}

// NextWrite returns the next batch to send, or nil. Ask until it is nil after
// every event, and at the [Engine.Deadline].
func (e *Engine) NextWrite(now time.Time) *Write {
	e.fireTimers(now)
	e.closeForMemory()
	a, ok := e.dispatcher.Next()
	if !ok {
		return nil
	}
	w := &Write{Request: wire.Request{Attempt: a.Number, Frame: a.Payload.Frame, Count: a.Payload.Count, Witness: a.Witness}, Probe: a.Batch == nil, attempt: a}
	if a.Payload.Pieces != nil {
		w.Pieces = a.Payload.Pieces
	}
	if !e.cfg.LazyIDs {
		w.Identify()
	}
	if w.Probe {
		return w
	}
	if w.Seal = e.sealer.Sending(a.Batch); a.Number == 1 {
		e.buffers.Sent(a.Batch)
		e.cfg.Totals.BatchRecords.Observe(float64(w.Count), 1)
		e.cfg.Totals.BatchBytes.Observe(float64(a.Payload.Size()), 1)
	}
	return w
}

// DoneReading is told that the sink holds little memory for a write in pieces, so that others may start.
func (e *Engine) DoneReading(w *Write) {
	if !w.finished {
		e.dispatcher.Lighten(&w.attempt)
	}
}

// Finish takes the result of a write. A second result is ignored, and so is
// whatever a result says of a partition that has been dropped.
func (e *Engine) Finish(now time.Time, w *Write, result wire.Result) {
	e.setTime(now)
	if w.finished {
		return
	}
	w.finished = true
	w.attempt.Payload.ID() // the result may free the frame
	if pieces := w.attempt.Payload.Pieces; pieces != nil && pieces.Err() != nil {
		if result = (wire.Result{Outcome: wire.Outcome{Verdict: wire.Retry, Message: pieces.Err().Error()}}); !w.Probe {
			e.fail(pieces.Err()) // a probe's record may just have settled
		}
	}
	e.cfg.Totals.WriteSeconds.Observe((e.store.Now() - w.attempt.Started).Seconds(), 1)
	e.outcomes.Finish(w.attempt, result)
	e.release()
}
