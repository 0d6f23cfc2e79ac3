// Package serve turns a sink into a plugin binary.
package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/collector"
	"github.com/holdfast-sink/holdfast/plugins/internal/adapter"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

const (
	// gcPercent is low because a sink's garbage is mostly encoded batches: large,
	// and cheap to collect.
	gcPercent = 50
	// busyGarbage may gather beside even a small heap, in a plugin that allocates fast.
	busyGarbage = 8 << 20
)

// Main serves p to the worker that started this process, and never returns.
// Run by hand, it says what the binary is.
//
// Whatever is logged through log/slog's default logger reaches the worker's
// log at its level. So does anything printed.
func Main[C any](p connectors.Plugin[C]) {
	if os.Getenv(protocol.CookieKey) != protocol.CookieValue {
		os.Exit(introduce(p))
	}
	// The plugin disregards these signals, because the worker needs it for the final flush and
	// stops it afterwards. It does not use signal.Ignore, which the processes that the sink starts
	// would inherit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go exitWithWorker()
	if os.Getenv("GOGC") == "" {
		collector.Pace(gcPercent, busyGarbage)
	}

	var level slog.Level
	_ = level.UnmarshalText([]byte(os.Getenv(protocol.LogLevelKey))) // info if unset
	stdout, stderr := os.Stdout, os.Stderr
	slog.SetDefault(slog.New(slog.NewJSONHandler(stderr, &slog.HandlerOptions{Level: level})))

	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: protocol.Handshake(),
		GRPCServer:      protocol.NewServer,
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error, Output: stderr, DisableTime: true}),
		Plugins: plugin.PluginSet{"sink": &sinkPlugin{service: &directOutput{
			Plugin:  adapter.New(p),
			restore: sync.OnceFunc(func() { os.Stdout, os.Stderr = stdout, stderr }),
		}}},
	})
	os.Exit(1)
}

// exitWithWorker waits for the end of stdin, a pipe that only the worker holds.
func exitWithWorker() {
	collector.BeforeBlocking()
	_, _ = io.Copy(io.Discard, os.Stdin)
	// os.Exit would linger for a second in a binary built with -race.
	syscall.Exit(0)
}

func introduce[C any](p connectors.Plugin[C]) (exitCode int) {
	fmt.Printf("holdfast-sink-%s %s (plugin protocol %d)\n", p.Name, p.Version, protocol.Version)
	if p.Summary != "" {
		fmt.Println(p.Summary)
	}
	fmt.Printf(`
This is a sink plugin, which a Holdfast worker starts. Put it beside the holdfast
binary or in a folder of plugins.dirs, and set "sink.plugin: %s" in a connector.
"holdfast plugins" lists its options.
`, p.Name)
	if len(os.Args) == 2 {
		switch os.Args[1] {
		case "-h", "-help", "--help", "help", "-version", "--version", "version":
			return 0
		}
	}
	return 2
}

// directOutput restores os.Stdout and os.Stderr, which go-plugin redirects through gRPC. That would
// lose what a plugin prints just before it dies. It does so in Describe, because that is the
// worker's first call.
type directOutput struct {
	protocol.Plugin
	restore func()
}

func (d *directOutput) Describe(ctx context.Context, request *sinkpb.DescribeRequest) (*sinkpb.DescribeResponse, error) {
	d.restore()
	return d.Plugin.Describe(ctx, request)
}

type sinkPlugin struct {
	plugin.NetRPCUnsupportedPlugin
	service protocol.Plugin
}

func (s *sinkPlugin) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	protocol.Register(server, s.service)
	return nil
}

func (*sinkPlugin) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}
