package inprocess

import (
	"context"
	"fmt"

	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

// pieceCall passes copies of pieces to a sink, so that one which is abandoned
// cannot reach the worker's.
type pieceCall struct {
	cancel context.CancelFunc
	pulls  chan *sinkpb.Pull
	pieces chan *sinkpb.Piece
	// Two buffers take turns: the sink reads one while the other is filled.
	staged, lent []byte

	// done is closed once answer and err are set.
	done   chan struct{}
	answer *sinkpb.PiecesAnswer
	err    error
}

// BeginPieces implements protocol.Client.
func (s *Sink) BeginPieces(ctx context.Context, batch *sinkpb.WriteRequest) (protocol.PieceCall, error) {
	if s.life.Err() != nil {
		return nil, fmt.Errorf("%w: %w", protocol.ErrNotSent, errEnded)
	}
	ctx, cancel := context.WithCancel(ctx)
	c := &pieceCall{cancel: cancel, pulls: make(chan *sinkpb.Pull), pieces: make(chan *sinkpb.Piece, 1), done: make(chan struct{})}
	write := func(ctx context.Context, batch *sinkpb.WriteRequest) (*sinkpb.PiecesAnswer, error) {
		return s.service.WritePieces(ctx, batch, func(pull *sinkpb.Pull) (*sinkpb.Piece, error) { return c.pull(ctx, pull) })
	}
	go func() {
		defer close(c.done)
		c.answer, c.err = call(ctx, s, write, batch)
	}()
	return c, nil
}

func (c *pieceCall) pull(ctx context.Context, pull *sinkpb.Pull) (*sinkpb.Piece, error) {
	select {
	case c.pulls <- pull:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case piece := <-c.pieces:
		return piece, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *pieceCall) Receive() (*sinkpb.PiecesResponse, error) {
	select {
	case pull := <-c.pulls:
		return &sinkpb.PiecesResponse{Step: &sinkpb.PiecesResponse_Pull{Pull: pull}}, nil
	case <-c.done:
		return &sinkpb.PiecesResponse{Step: &sinkpb.PiecesResponse_Answer{Answer: c.answer}}, c.err
	}
}

func (c *pieceCall) Stage(frame []byte) { c.staged = append(c.staged[:0], frame...) }

func (c *pieceCall) Send(piece *sinkpb.Piece) {
	if piece.RecordCount > 0 {
		piece.Frame, c.lent, c.staged = c.staged, c.staged, c.lent
	}
	select {
	case c.pieces <- piece:
	case <-c.done:
	}
}

func (c *pieceCall) Close() { c.cancel() }
