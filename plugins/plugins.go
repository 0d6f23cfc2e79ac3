// Package plugins finds sink plugins, runs them and keeps them running.
//
// A sink's author needs only the packages connectors, connectors/typed,
// plugins/serve and plugins/sinktest.
package plugins

import (
	"context"
	"log/slog"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/adapter"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
)

// Source is where a sink's code is: in a binary, or in this process.
type Source struct {
	path    string
	name    string
	service func() protocol.Plugin
}

// Binary is the plugin at path, as that file is at each launch.
func Binary(path string) Source { return Source{path: path} }

// InProcess is a sink that runs inside the worker. A panic in one of its calls
// counts as a crash, after which it is closed and opened again.
func InProcess[C any](p connectors.Plugin[C]) Source {
	return Source{name: p.Name, service: func() protocol.Plugin { return adapter.New(p) }}
}

// String returns a binary's path, or the name of a sink in this process.
func (s Source) String() string { return s.path + s.name }

// Launch is all that it takes to run a sink.
type Launch struct {
	Source    Source
	Connector string
	// Config is the sink's own settings.
	Config map[string]any
	// ExactlyOnce asks the plugin to check that Config supports exactly-once delivery.
	ExactlyOnce bool
	// Env grants environment variables: NAME, PREFIX* or NAME=value.
	Env []string
	// SHA256, if set, is checked against the binary at every launch.
	SHA256 string
	// Schemas resolves the schema ids in frames. It is nil if nothing is decoded.
	Schemas *wire.Schemas
	// Log takes the plugin's output and its restarts. With none, they are dropped.
	Log *slog.Logger
	// Metrics takes what the sink publishes. With none, the sink is not asked.
	Metrics *Metrics
}

// Description is what a plugin says of itself.
type Description struct {
	Name, Version, Summary string
	Idempotent             bool
	Env                    []string
	Options                []options.Option
	// StoresFiles says that results have the size of the largest file stored.
	StoresFiles bool
}

// Info is what is known of a sink once it is open.
type Info struct {
	Description
	// SinglePartition says that every batch must come from one partition.
	SinglePartition bool
	// TakesPieces says that a batch in pieces reaches the sink that way. For
	// other sinks the pieces are joined, so the batch must fit in memory.
	TakesPieces bool
}

// Describe runs a plugin just to ask what it is.
func Describe(ctx context.Context, l Launch) (Description, error) {
	s, err := newLauncher(l).launchOnce(ctx)
	if err != nil {
		return Description{}, err
	}
	s.end(ctx)
	return s.description, nil
}

// Validate checks l.Config against the plugin's options, and then has the
// plugin check it. It touches no destination. Paths start inside the config.
func Validate(ctx context.Context, l Launch) (Description, []options.Problem, error) {
	launcher := newLauncher(l)
	s, err := launcher.launch(ctx)
	if err != nil {
		return Description{}, nil, err
	}
	defer s.end(ctx)
	_, problems, err := launcher.checkConfig(ctx, s)
	return s.description, problems, err
}
