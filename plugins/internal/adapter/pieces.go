package adapter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/pieces"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

var errStalled = fmt.Errorf("the sink took no piece within delivery.timeout: %w", context.DeadlineExceeded)

func (a *adapter[C]) WritePieces(ctx context.Context, request *sinkpb.WriteRequest, pull protocol.Puller) (*sinkpb.PiecesAnswer, error) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	sink, takes := a.sink.(connectors.PieceSink)
	if !takes {
		return nil, errors.New("no sink that takes pieces is open")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.UnixMilli(request.DeadlineUnixMillis)
	timeout := time.AfterFunc(time.Until(deadline), func() { cancel(errStalled) })
	defer timeout.Stop()

	batch, decoder := a.batchOf(request), &wire.Decoder{Schemas: &a.decoders.schemas}
	batch.DoneReading = func() time.Time {
		_, _ = pull(&sinkpb.Pull{Done: true}) // if the worker is gone, the answer will find that too
		return deadline
	}
	rejections, err := pieces.Write(ctx, sink, batch, int(request.RecordCount), func(restart bool) ([]connectors.Record, bool, error) {
		timeout.Stop() // the worker's disk is not the sink's delay
		piece, err := pull(&sinkpb.Pull{Restart: restart})
		if err == nil && piece.Error != "" {
			err = errors.New(piece.Error)
		}
		if err != nil {
			cancel(err)
			return nil, false, err
		}
		deadline = time.UnixMilli(piece.DeadlineUnixMillis)
		timeout.Reset(time.Until(deadline))
		records, err := decode(decoder, piece.Frame, piece.RecordCount)
		return records, piece.Last, err
	})
	outcome := wire.OutcomeOf(err)
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), errStalled) {
		outcome.Message = errStalled.Error() + ": " + outcome.Message
	}
	return rejections.Answer(outcome, batch.LargestStored()), nil
}
