package protocol

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/experimental"

	"github.com/holdfast-sink/holdfast/plugins/internal/buffers"
	"github.com/holdfast-sink/holdfast/plugins/internal/shared"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
	"github.com/holdfast-sink/holdfast/plugins/internal/socket"
)

const (
	// gRPC's stream workers are long-lived goroutines, which saves growing a new stack for each
	// call. Calls beyond this many get new goroutines.
	streamWorkers = 16
)

// NewServer returns a gRPC server that is sized for frames.
func NewServer(options []grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.ForceServerCodecV2(codec{}),
		experimental.BufferPool(buffers.Pool{}),
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.StaticStreamWindowSize(window),
		grpc.StaticConnWindowSize(window),
		grpc.ReadBufferSize(ioBuffer),
		grpc.NumStreamWorkers(streamWorkers),
	)...)
}

// Register serves service on a server from NewServer.
func Register(server *grpc.Server, service Plugin) {
	frames := shared.Attach()
	attached := socket.Attach(socketHandler(service, frames))
	describe := func(ctx context.Context, request *sinkpb.DescribeRequest) (*sinkpb.DescribeResponse, error) {
		response, err := service.Describe(ctx, request)
		if err == nil {
			response.WriteStream, response.SharedFrames, response.WriteSocket = true, frames != nil, attached
		}
		return response, err
	}
	writes, pieces := writeStream, piecesStream
	pieces.Handler = func(_ any, s grpc.ServerStream) error { return servePieces(service, frames, s) }
	writes.Handler = func(_ any, s grpc.ServerStream) error { return serveWrites(service, frames, s) }
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: serviceName,
		HandlerType: (*Service)(nil),
		Metadata:    "holdfast_sink.proto",
		Streams:     []grpc.StreamDesc{writes, pieces},
		Methods: []grpc.MethodDesc{
			method("Describe", describe),
			method("Validate", service.Validate),
			method("Open", service.Open),
			method("DefineSchemas", service.DefineSchemas),
			{MethodName: "Write", Handler: handleWrite},
			method("Assign", service.Assign),
			method("Metrics", service.Metrics),
			method("Close", service.Close),
		},
	}, service)
}

func method[Request, Response any](name string, call func(context.Context, *Request) (*Response, error)) grpc.MethodDesc {
	handle := func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := new(Request)
		if err := decode(request); err != nil {
			return nil, err
		}
		return call(ctx, request)
	}
	return grpc.MethodDesc{MethodName: name, Handler: handle}
}

func handleWrite(service any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	var write incomingWrite
	if err := decode(&write); err != nil {
		return nil, err
	}
	return write.serve(ctx, service.(Service))
}
