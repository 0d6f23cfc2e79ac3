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
	timeout := time.AfterFunc(time.Until(time.UnixMilli(request.DeadlineUnixMillis)), func() { cancel(errStalled) })
	defer timeout.Stop()

	batch, decoder := a.batchOf(request), &wire.Decoder{Schemas: &a.decoders.schemas}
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
		timeout.Reset(time.Until(time.UnixMilli(piece.DeadlineUnixMillis)))
		records, err := decode(decoder, piece.Frame, piece.RecordCount)
		return records, piece.Last, err
	})
	outcome := wire.OutcomeOf(err)
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), errStalled) {
		outcome.Message = errStalled.Error() + ": " + outcome.Message
	}
	return rejections.Answer(outcome, batch.LargestStored()), nil
}
