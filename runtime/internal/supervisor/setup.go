package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/internal/tlsfiles"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/sinks"
)

// checksAtOnce bounds the plugin processes that validation runs.
const checksAtOnce = 8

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

// Load reads a config file and checks it. The problems of the file, of its
// transforms and of each plugin's settings come back together, as config.Errors.
func (s Setup) Load(ctx context.Context, path string) (*config.Config, error) {
	cfg, err := config.Load(path)
	found, _ := errors.AsType[config.Errors](err)
	if cfg == nil {
		return nil, err
	}
	return cfg, s.Check(ctx, cfg, found)
}

// Check adds to the problems found so far those that only the transforms and
// the plugins can see. It touches neither Kafka nor any destination.
func (s Setup) Check(ctx context.Context, cfg *config.Config, found config.Errors) error {
	problems := make([][]options.Problem, len(cfg.Connectors))
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for i, c := range cfg.Connectors {
		checks.Go(func() error {
			_, problems[i] = prepare.Compile(c, s.Parts)
			problems[i] = append(problems[i], s.checkSink(ctx, cfg, c)...)
			return ctx.Err()
		})
	}
	if err := checks.Wait(); err != nil {
		return err
	}

	all := slices.Concat(found, checkCertificates(cfg, found))
	for i := range problems {
		for _, problem := range problems[i] {
			located := config.Error(origin.ErrorAt(cfg, append([]string{"connectors", strconv.Itoa(i)}, problem.Path...), problem.Message))
			// A value that could not be read has been reported once already.
			if !slices.ContainsFunc(found, func(e config.Error) bool { return e.Path == located.Path }) {
				all = append(all, located)
			}
		}
	}
	if len(all) == 0 {
		return nil
	}
	slices.SortStableFunc(all, func(a, b config.Error) int { return a.Line - b.Line })
	return all
}

// checkCertificates reads the TLS files, so that a reload with a wrong path is refused before any
// connector stops. It skips a section that has a problem already.
func checkCertificates(cfg *config.Config, found config.Errors) (problems config.Errors) {
	report := func(err error, path ...string) {
		inSection := func(e config.Error) bool { return strings.HasPrefix(e.Path, strings.Join(path, ".")) }
		if err != nil && !slices.ContainsFunc(found, inSection) {
			problems = append(problems, config.Error(origin.ErrorAt(cfg, path, err.Error())))
		}
	}
	_, err := tlsfiles.Client((*tlsfiles.Settings)(cfg.Kafka.TLS))
	report(err, "kafka", "tls")
	if registry := cfg.Kafka.SchemaRegistry; registry != nil {
		_, err = tlsfiles.Client((*tlsfiles.Settings)(registry.TLS))
		report(err, "kafka", "schema_registry", "tls")
	}
	if files := cfg.Admin.TLS; files != nil && cfg.Admin.Listen != "off" {
		_, err = tlsfiles.Server(files.CertFile, files.KeyFile)
		report(err, "admin", "tls")
	}
	return problems
}

func (s Setup) checkSink(ctx context.Context, cfg *config.Config, c config.Connector) []options.Problem {
	if c.Sink.Plugin == "" {
		return nil
	}
	var (
		described plugins.Description
		problems  []options.Problem
	)
	source, err := s.Source(cfg, c.Sink.Plugin)
	if err == nil {
		described, problems, err = plugins.Validate(ctx, sinks.Launch(c, source))
	}
	if err != nil {
		return []options.Problem{{Path: []string{"sink", "plugin"}, Message: err.Error()}}
	}
	for i := range problems {
		problems[i].Path = append([]string{"sink", "config"}, problems[i].Path...)
	}
	if c.Delivery.Guarantee == "exactly_once" && !described.Idempotent {
		problems = append(problems, options.Problem{Path: []string{"delivery", "guarantee"}, Message: sinks.ErrNotIdempotent.Error()})
	}
	if c.Aggregation.FileSize > 0 && !described.StoresFiles {
		problems = append(problems, options.Problem{
			Path:    []string{"aggregation", "file_size"},
			Message: "has no effect, as the plugin does not report the size of files; use max_bytes or, if the plugin is an old one, upgrade it",
		})
	}
	return problems
}
