package sinktest

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/pieces"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
)

// WritePieces gives sink the batch in pieces of perPiece records, under a worker's rules, for a
// sink's own tests. Like Write, it leaves the rejections in the batch's Marks, and the size in its
// LargestStored. Each piece is overwritten by the next, to catch a sink that keeps its bytes.
func WritePieces(ctx context.Context, sink connectors.PieceSink, batch *connectors.Batch, perPiece int) error {
	count := len(batch.Records)
	if count == 0 || perPiece < 1 {
		return errors.New("a batch and its pieces need at least one record")
	}
	var frame []byte
	decoder, next := wire.Decoder{Schemas: new(wire.Schemas)}, 0
	head := &connectors.Batch{ID: batch.ID, Connector: batch.Connector, Attempt: batch.Attempt, Seal: batch.Seal, Logs: batch.Logs, Witness: batch.Witness}
	rejections, err := pieces.Write(ctx, sink, head, count, func(restart bool) ([]connectors.Record, bool, error) {
		if restart {
			next = 0
		}
		clear(frame)
		frame = frame[:0]
		for end := next + min(perPiece, count-next); next < end; next++ {
			record := &batch.Records[next]
			key, keyErr := decoder.Schemas.Register(record.KeySchema)
			value, valueErr := decoder.Schemas.Register(record.ValueSchema)
			if err := errors.Join(keyErr, valueErr); err != nil {
				return nil, false, err
			}
			frame = wire.Append(frame, record, key, value)
		}
		records, err := decoder.Decode(frame)
		return records, next == count, err
	})
	batch.Stored(head.LargestStored())

	answer := rejections.Answer(wire.OutcomeOf(err), 0)
	for index, mark := range protocol.AddRejected(protocol.DecodeResult(answer.Response, count), answer.MoreRejected, answer.MoreRejectedMessage, count).Marked() {
		cause := errors.New(mark.Message)
		if mark.Duplicate {
			cause = fmt.Errorf("%w%.0w", cause, connectors.ErrDuplicate)
		}
		batch.Mark(index, connectors.Reject(cause))
	}
	return err
}
