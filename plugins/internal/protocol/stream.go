package protocol

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
	"github.com/holdfast-sink/holdfast/plugins/internal/socket"
)

const (
	// smallFrame is the largest frame that is sent inside a message of a stream or the socket.
	smallFrame = 16 << 10
	// maxIdleStreams is how many are kept open between writes.
	maxIdleStreams = 256
)

var writeStream = grpc.StreamDesc{StreamName: "WriteStream", ServerStreams: true, ClientStreams: true}

// stream carries one write at a time. Reusing it spares each write the headers
// and the hundreds of allocations of a call.
type stream struct {
	grpc.ClientStream
	cancel context.CancelFunc
}

// writeFast sends a small frame on the socket or a stream, and a larger one in shared memory.
// If it can do neither, taken is false.
func (c *client) writeFast(ctx context.Context, request *sinkpb.WriteRequest) (response *sinkpb.WriteResponse, taken bool, err error) {
	frame := request.Frame
	if !c.streams && !c.usesSocket {
		return nil, false, nil
	}
	if len(frame) <= smallFrame {
		response, err = c.exchange(ctx, request)
		return response, true, err
	}
	start := c.frames.Put(frame)
	if start == 0 {
		return nil, false, nil
	}
	request.Frame, request.SharedStart, request.SharedLength = nil, uint64(start), uint64(len(frame))
	// Without a response the plugin may still be reading the frame, so its blocks are not freed.
	if response, err = c.exchange(ctx, request); err == nil || errors.Is(err, ErrNotSent) {
		c.frames.Free(start, len(frame))
	} else {
		c.frames.Abandon()
	}
	return response, true, err
}

func (c *client) exchange(ctx context.Context, request *sinkpb.WriteRequest) (*sinkpb.WriteResponse, error) {
	if !c.usesSocket {
		return c.exchangeOnStream(ctx, request)
	}
	response := new(sinkpb.WriteResponse)
	return response, c.socket.Call(ctx, request, response)
}

func (c *client) exchangeOnStream(ctx context.Context, request *sinkpb.WriteRequest) (*sinkpb.WriteResponse, error) {
	var s stream
	select {
	case s = <-c.idle:
	default:
		var life context.Context
		life, s.cancel = context.WithCancel(context.Background())
		keep := context.AfterFunc(ctx, s.cancel)
		opened, err := c.conn.NewStream(life, &writeStream, methodPrefix+writeStream.StreamName)
		if keep(); err != nil {
			s.cancel()
			return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
		}
		s.ClientStream = opened
	}

	keep := context.AfterFunc(ctx, s.cancel)
	response := new(sinkpb.WriteResponse)
	err := s.SendMsg(request)
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrNotSent, err)
	} else {
		err = s.RecvMsg(response)
	}
	if keep() && err == nil {
		select {
		case c.idle <- s:
			return response, nil
		default:
		}
	}
	s.cancel()
	return response, err
}

// serveWrites answers a stream's writes in turn. frames may be nil.
func serveWrites(service Service, frames []byte, s grpc.ServerStream) error {
	for write := new(incomingWrite); ; write.request.Reset() {
		if err := s.RecvMsg(write); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		response, err := write.serveFast(s.Context(), service, frames)
		if err == nil {
			err = s.SendMsg(response)
		}
		if err != nil {
			return err
		}
	}
}

func socketHandler(service Service, frames []byte) socket.Handler {
	return func(ctx context.Context, request *[]byte) (proto.Message, error) {
		write := &incomingWrite{buffer: request}
		if err := write.parse(); err != nil {
			return nil, err
		}
		return write.serveFast(ctx, service, frames)
	}
}

// serveFast serves a write whose frame may lie in the shared memory.
func (w *incomingWrite) serveFast(ctx context.Context, service Service, frames []byte) (_ *sinkpb.WriteResponse, err error) {
	if start, length := w.request.SharedStart, w.request.SharedLength; length > 0 {
		if w.request.Frame, err = view(frames, start, length); err != nil {
			return nil, err
		}
	}
	return w.serve(ctx, service)
}

func view(frames []byte, start, length uint64) ([]byte, error) {
	if start > uint64(len(frames)) || length > uint64(len(frames))-start {
		return nil, errors.New("the frame lies outside the shared memory")
	}
	return frames[start : start+length : start+length], nil
}
