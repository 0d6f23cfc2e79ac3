package protocol

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"

	"github.com/holdfast-sink/holdfast/plugins/internal/shared"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

// Puller gets a piece for the plugin. Its frame lasts until the next call.
type Puller func(*sinkpb.Pull) (*sinkpb.Piece, error)

// PieceCall is the worker's side of one WritePieces call. It is not safe for concurrent use.
type PieceCall interface {
	// Receive waits for the plugin's next pull, or its answer.
	Receive() (*sinkpb.PiecesResponse, error)
	// Stage copies a frame for the next Send, in place of any that was staged before.
	Stage(frame []byte)
	// Send answers a pull, with the staged frame unless the piece has no records. If it fails, so does Receive.
	Send(*sinkpb.Piece)
	// Close cancels the call if it has no answer yet.
	Close()
}

var piecesStream = grpc.StreamDesc{StreamName: "WritePieces", ServerStreams: true, ClientStreams: true}

type pieceCall struct {
	stream
	frames *shared.Memory
	// lent is the frame that the plugin may be reading, until it next sends.
	staged, lent placed
	// copied is the staged frame if the shared memory had no room for it.
	copied []byte
}

// placed is a frame in shared memory, or none if start is 0.
type placed struct{ start, length int }

func (c *client) BeginPieces(ctx context.Context, batch *sinkpb.WriteRequest) (PieceCall, error) {
	ctx, cancel := context.WithCancel(ctx)
	opened, err := c.conn.NewStream(ctx, &piecesStream, methodPrefix+piecesStream.StreamName)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	call := &pieceCall{stream: stream{opened, cancel}, frames: c.frames}
	call.send(&sinkpb.PiecesRequest{Step: &sinkpb.PiecesRequest_Batch{Batch: batch}})
	return call, nil
}

// send leaves a failure to RecvMsg, which is where gRPC gives its cause.
func (c *pieceCall) send(request *sinkpb.PiecesRequest) { _ = c.SendMsg(request) }

func (c *pieceCall) Receive() (*sinkpb.PiecesResponse, error) {
	response := new(sinkpb.PiecesResponse)
	if err := c.RecvMsg(response); errors.Is(err, io.EOF) {
		return nil, errors.New("it ended WritePieces without an answer")
	} else if err != nil {
		return nil, err
	}
	c.free(&c.lent)
	return response, nil
}

func (c *pieceCall) free(frame *placed) {
	if frame.start != 0 {
		c.frames.Free(frame.start, frame.length)
	}
	*frame = placed{}
}

func (c *pieceCall) Stage(frame []byte) {
	c.free(&c.staged)
	c.staged, c.copied = placed{c.frames.Put(frame), len(frame)}, c.copied[:0]
	if c.staged.start == 0 {
		c.copied = append(c.copied, frame...)
	}
}

func (c *pieceCall) Send(piece *sinkpb.Piece) {
	switch {
	case piece.RecordCount == 0:
	case c.staged.start == 0:
		piece.Frame = c.copied
	default:
		piece.SharedStart, piece.SharedLength = uint64(c.staged.start), uint64(c.staged.length)
		c.lent, c.staged = c.staged, placed{}
	}
	c.send(&sinkpb.PiecesRequest{Step: &sinkpb.PiecesRequest_Piece{Piece: piece}})
}

func (c *pieceCall) Close() {
	c.cancel()
	if c.free(&c.staged); c.lent.start != 0 {
		c.frames.Abandon()
	}
}

// servePieces answers one WritePieces call. frames may be nil.
func servePieces(service Plugin, frames []byte, s grpc.ServerStream) error {
	first := new(sinkpb.PiecesRequest)
	if err := s.RecvMsg(first); err != nil {
		return err
	}
	if first.GetBatch() == nil {
		return errors.New("the call does not begin with a batch")
	}
	answer, err := service.WritePieces(s.Context(), first.GetBatch(), func(pull *sinkpb.Pull) (*sinkpb.Piece, error) {
		return pullPiece(s, frames, pull)
	})
	if err != nil {
		return err
	}
	return s.SendMsg(&sinkpb.PiecesResponse{Step: &sinkpb.PiecesResponse_Answer{Answer: answer}})
}

func pullPiece(s grpc.ServerStream, frames []byte, pull *sinkpb.Pull) (*sinkpb.Piece, error) {
	request := new(sinkpb.PiecesRequest)
	err := s.SendMsg(&sinkpb.PiecesResponse{Step: &sinkpb.PiecesResponse_Pull{Pull: pull}})
	if err == nil {
		err = s.RecvMsg(request)
	}
	piece := request.GetPiece()
	switch {
	case err != nil:
		// It is not wrapped, as a sink might take an io.EOF for the end of the batch.
		return nil, errors.New("the worker sent no piece: " + err.Error())
	case piece == nil:
		return nil, errors.New("the worker answered a pull with no piece")
	case piece.SharedLength > 0:
		piece.Frame, err = view(frames, piece.SharedStart, piece.SharedLength)
	}
	return piece, err
}
