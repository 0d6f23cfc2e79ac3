// Package protocol carries holdfast_sink.proto over go-plugin's gRPC, for both
// the worker and the plugin.
package protocol

import (
	"context"
	"math"

	"github.com/hashicorp/go-plugin"

	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

const (
	// Version changes only when an old plugin could not serve a new worker.
	Version = 1
	// CookieKey and CookieValue tell a plugin that a worker started it.
	CookieKey   = "HOLDFAST_PLUGIN"
	CookieValue = "sink"
	// LogLevelKey is the environment variable with the lowest level that the worker logs.
	LogLevelKey = "HOLDFAST_PLUGIN_LOG_LEVEL"

	// MaxFrame leaves room for a write's other fields in gRPC's largest message.
	MaxFrame = maxMessage - 1<<20 + 1

	maxMessage  = math.MaxInt32
	serviceName = "holdfast.sink.v1.Sink"
	window      = 16 << 20
	ioBuffer    = 256 << 10
)

// Handshake is go-plugin's part of the protocol.
func Handshake() plugin.HandshakeConfig {
	return plugin.HandshakeConfig{ProtocolVersion: Version, MagicCookieKey: CookieKey, MagicCookieValue: CookieValue}
}

// Plugin is the Sink service of the .proto file, as a plugin serves it.
type Plugin interface {
	Service
	// WritePieces does not call pull, or touch a piece, after it returns.
	WritePieces(ctx context.Context, batch *sinkpb.WriteRequest, pull Puller) (*sinkpb.PiecesAnswer, error)
}

// Client is the Sink service as a worker calls it.
type Client interface {
	Service
	// BeginPieces starts a WritePieces call, which lasts at most as long as ctx.
	BeginPieces(ctx context.Context, batch *sinkpb.WriteRequest) (PieceCall, error)
}

// Service is the calls that look the same from both sides.
type Service interface {
	Describe(context.Context, *sinkpb.DescribeRequest) (*sinkpb.DescribeResponse, error)
	Validate(context.Context, *sinkpb.ValidateRequest) (*sinkpb.ValidateResponse, error)
	Open(context.Context, *sinkpb.OpenRequest) (*sinkpb.OpenResponse, error)
	DefineSchemas(context.Context, *sinkpb.DefineSchemasRequest) (*sinkpb.DefineSchemasResponse, error)
	// Write does not touch the request's frame after it returns.
	Write(context.Context, *sinkpb.WriteRequest) (*sinkpb.WriteResponse, error)
	Assign(context.Context, *sinkpb.AssignRequest) (*sinkpb.AssignResponse, error)
	Metrics(context.Context, *sinkpb.MetricsRequest) (*sinkpb.MetricsResponse, error)
	Close(context.Context, *sinkpb.CloseRequest) (*sinkpb.CloseResponse, error)
}
