package protocol

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"

	"github.com/holdfast-sink/holdfast/plugins/internal/shared"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
	"github.com/holdfast-sink/holdfast/plugins/internal/socket"
)

var (
	// ErrNotSent marks a write of which the plugin saw nothing.
	ErrNotSent = socket.ErrNotSent
	// ErrInterrupted marks a write that is known not to have caused the crash
	// that ended it.
	ErrInterrupted = errors.New("the write was interrupted")
)

// gRPC interleaves concurrent messages, so the plugin would buffer pieces of every frame in flight,
// on top of the frames that it is writing. To bound that memory, only maxLargeSends large frames
// are sent at a time.
const (
	largeFrame    = 2 * pieceSize
	maxLargeSends = 2
)

// DialOptions tunes a gRPC connection for sending frames.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		experimental.WithBufferPool(pool),
		grpc.WithStaticStreamWindowSize(window),
		grpc.WithStaticConnWindowSize(window),
		grpc.WithWriteBufferSize(ioBuffer),
		grpc.WithIdleTimeout(0),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(
			grpc.ForceCodecV2(codec{}),
			grpc.MaxRetryRPCBufferSize(0),
			grpc.MaxCallRecvMsgSize(maxMessage),
		),
	}
}

type client struct {
	conn    *grpc.ClientConn
	sending chan struct{}
	offered *shared.Memory
	socket  *socket.Client

	// These are set by Describe, before any write.
	streams, usesSocket bool
	frames              *shared.Memory // nil unless the plugin has attached to it
	idle                chan stream
}

// NewClient calls a plugin over a connection made with DialOptions. The plugin was offered
// the socket, and the memory unless that is nil.
func NewClient(conn *grpc.ClientConn, offered *shared.Memory, writes *socket.Client) Client {
	return &client{conn: conn, offered: offered, socket: writes, sending: make(chan struct{}, maxLargeSends), idle: make(chan stream, maxIdleStreams)}
}

const methodPrefix = "/" + serviceName + "/"

func invoke[Response any](ctx context.Context, c *client, method string, request any, options ...grpc.CallOption) (*Response, error) {
	response := new(Response)
	if err := c.conn.Invoke(ctx, method, request, response, options...); err != nil {
		return nil, err
	}
	return response, nil
}

func (c *client) Write(ctx context.Context, request *sinkpb.WriteRequest) (*sinkpb.WriteResponse, error) {
	if response, taken, err := c.writeFast(ctx, request); taken {
		return response, err
	}
	write := &outgoingWrite{request: request}
	if len(request.Frame) > largeFrame {
		if err := c.awaitSendSlot(ctx, time.UnixMilli(request.DeadlineUnixMillis)); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
		}
		write.sent = sync.OnceFunc(func() { <-c.sending })
		defer write.sent()
	}
	defer write.detach()
	response, err := invoke[sinkpb.WriteResponse](ctx, c, methodPrefix+"Write", write)
	if err != nil && !write.marshalled {
		err = fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	return response, err
}

func (c *client) awaitSendSlot(ctx context.Context, deadline time.Time) error {
	select {
	case c.sending <- struct{}{}:
		return nil
	default:
	}
	select {
	case c.sending <- struct{}{}:
		return nil
	case <-time.After(time.Until(deadline)):
		return context.DeadlineExceeded
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *client) Describe(ctx context.Context, request *sinkpb.DescribeRequest) (*sinkpb.DescribeResponse, error) {
	response, err := invoke[sinkpb.DescribeResponse](ctx, c, methodPrefix+"Describe", request)
	if c.streams = response.GetWriteStream(); response.GetSharedFrames() {
		c.frames = c.offered
	}
	if c.usesSocket = response.GetWriteSocket(); c.usesSocket {
		c.socket.Start()
	}
	return response, err
}

func (c *client) Validate(ctx context.Context, request *sinkpb.ValidateRequest) (*sinkpb.ValidateResponse, error) {
	return invoke[sinkpb.ValidateResponse](ctx, c, methodPrefix+"Validate", request)
}

func (c *client) Open(ctx context.Context, request *sinkpb.OpenRequest) (*sinkpb.OpenResponse, error) {
	return invoke[sinkpb.OpenResponse](ctx, c, methodPrefix+"Open", request)
}

func (c *client) DefineSchemas(ctx context.Context, request *sinkpb.DefineSchemasRequest) (*sinkpb.DefineSchemasResponse, error) {
	return invoke[sinkpb.DefineSchemasResponse](ctx, c, methodPrefix+"DefineSchemas", request)
}

func (c *client) Assign(ctx context.Context, request *sinkpb.AssignRequest) (*sinkpb.AssignResponse, error) {
	return invoke[sinkpb.AssignResponse](ctx, c, methodPrefix+"Assign", request)
}

func (c *client) Metrics(ctx context.Context, request *sinkpb.MetricsRequest) (*sinkpb.MetricsResponse, error) {
	return invoke[sinkpb.MetricsResponse](ctx, c, methodPrefix+"Metrics", request, grpc.MaxCallRecvMsgSize(maxMetrics))
}

func (c *client) Close(ctx context.Context, request *sinkpb.CloseRequest) (*sinkpb.CloseResponse, error) {
	return invoke[sinkpb.CloseResponse](ctx, c, methodPrefix+"Close", request)
}
