// Package runtime is the Holdfast worker, for a program to embed.
package runtime

import (
	"context"
	"log/slog"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/admin"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// Option adds to what the config says.
type Option func(*supervisor.Setup)

// WithSink lets the config name a sink that runs in this process. It hides a
// plugin binary of the same name.
func WithSink[C any](plugin connectors.Plugin[C]) Option {
	return func(setup *supervisor.Setup) {
		if setup.Sinks == nil {
			setup.Sinks = map[string]plugins.Source{}
		}
		setup.Sinks[plugin.Name] = plugins.InProcess(plugin)
	}
}

// WithStrategy lets aggregation.strategy name a strategy of this program. It hides
// a built-in one of the same name.
func WithStrategy[C any](plugin connectors.StrategyPlugin[C]) Option {
	return func(setup *supervisor.Setup) { parts.AddStrategy(&setup.Parts, plugin) }
}

// WithTransform lets a step of transforms name a transform of this program. It hides
// a built-in one of the same name.
func WithTransform[C any](plugin connectors.TransformPlugin[C]) Option {
	return func(setup *supervisor.Setup) { parts.AddTransform(&setup.Parts, plugin) }
}

// WithFormat lets key.format and value.format name a format of this program. It hides
// a built-in one of the same name.
func WithFormat[C any](plugin connectors.FormatPlugin[C]) Option {
	return func(setup *supervisor.Setup) { parts.AddFormat(&setup.Parts, plugin) }
}

// WithLogger logs there, in place of what the config's log section says.
func WithLogger(log *slog.Logger) Option { return func(setup *supervisor.Setup) { setup.Log = log } }

// Run runs a worker until ctx ends. It then flushes, commits and leaves its
// groups, within the config's shutdown_timeout and a few seconds more.
//
// cfg comes from [config.Load] or [config.Parse]. If it names an unknown format
// or strategy, or if a part or a plugin finds fault with it, Run returns
// [config.Errors] and starts nothing; but an included connector with such a fault
// only shows as failed. Otherwise its error names the connectors that had failed
// when it stopped, and had not recovered.
//
// A connector that fails restarts by itself. But with no admin server to show
// it, Run also stops once all have failed and none is trying again. To keep it
// running then, give a connector a restart section: it stops only if that
// connector's failure needs a person.
func Run(ctx context.Context, cfg *config.Config, options ...Option) error {
	var setup supervisor.Setup
	for _, option := range options {
		option(&setup)
	}
	cfg, err := setup.Admit(ctx, cfg)
	if err != nil {
		return err
	}
	return admin.Run(ctx, supervisor.New(cfg, setup))
}
