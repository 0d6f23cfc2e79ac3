package supervisor

import (
	"log/slog"
	"maps"
	"slices"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

// Setup is what a program adds to the config file.
type Setup struct {
	// Sinks run in this process, and hide binaries of the same name.
	Sinks map[string]plugins.Source
	// Parts are the program's strategies, transforms and formats.
	Parts parts.Set
	// Log, if set, takes the place of the config's log section.
	Log *slog.Logger
	// Applied, if set, is called with each config that takes effect.
	Applied func(*config.Config)
}

// Source finds a plugin by its name.
func (s Setup) Source(cfg *config.Config, name string) (plugins.Source, error) {
	if source, ok := s.Sinks[name]; ok {
		return source, nil
	}
	path, err := plugins.Find(name, cfg.Plugins.Dirs)
	return plugins.Binary(path), err
}

// PluginNames lists, in order, the plugins that Source would find.
func (s Setup) PluginNames(cfg *config.Config) []string {
	names := slices.AppendSeq(plugins.Discover(cfg.Plugins.Dirs), maps.Keys(s.Sinks))
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// SinkUsing returns the settings with which to run a plugin just to describe it.
// It prefers a connector's with a sha256, so that a pinned binary is never run unchecked.
func SinkUsing(cfg *config.Config, plugin string) config.Sink {
	sink := config.Sink{Plugin: plugin}
	for _, c := range cfg.Connectors {
		if c.Sink.Plugin == plugin && sink.SHA256 == "" {
			sink = c.Sink
		}
	}
	return sink
}
