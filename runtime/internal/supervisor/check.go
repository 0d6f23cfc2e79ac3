package supervisor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/internal/tlsfiles"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/sinks"
)

// checksAtOnce bounds the processes of each plugin that validation runs.
const checksAtOnce = 8

// includedPatience is how long an included connector's plugin may keep the other connectors waiting.
var includedPatience = 10 * time.Second

// pluginQueue is the checks of one plugin. Each plugin has its own, so that one that hangs takes no other's turn.
type pluginQueue struct {
	slots chan struct{}
	hung  atomic.Bool
}

// checkConnectors returns, for each connector that is wanted, the problems that found lacks.
func (s Setup) checkConnectors(ctx context.Context, cfg *config.Config, found config.Errors, wanted func(int) bool) ([]config.Errors, error) {
	each, queues := make([]config.Errors, len(cfg.Connectors)), map[string]*pluginQueue{}
	var checks sync.WaitGroup
	for i, c := range cfg.Connectors {
		if !wanted(i) {
			continue
		}
		if queues[c.Sink.Plugin] == nil {
			queues[c.Sink.Plugin] = &pluginQueue{slots: make(chan struct{}, checksAtOnce)}
		}
		queue := queues[c.Sink.Plugin]
		checks.Go(func() {
			queue.slots <- struct{}{}
			defer func() { <-queue.slots }()
			_, problems := prepare.Compile(c, s.Parts)
			each[i] = locate(cfg, i, append(problems, s.checkSinkInTime(ctx, place{cfg, i}, queue)...), found)
			if c.Kafka != nil {
				each[i] = append(each[i], checkClientFiles(cfg, *c.Kafka, found, "connectors", strconv.Itoa(i), "kafka")...)
			}
		})
	}
	checks.Wait()
	return each, ctx.Err()
}

// locate gives a connector's problems their places. A value that could not be read has been reported once already.
func locate(cfg *config.Config, connector int, problems []options.Problem, found config.Errors) (located config.Errors) {
	for _, problem := range problems {
		at := config.Error(origin.ErrorAt(cfg, append([]string{"connectors", strconv.Itoa(connector)}, problem.Path...), problem.Message))
		if !slices.ContainsFunc(found, func(e config.Error) bool { return e.Path == at.Path && sameFile(cfg, e, at) }) {
			located = append(located, at)
		}
	}
	return located
}

// sameFile reports whether two problems' paths count in one file, as they all do without include.
func sameFile(cfg *config.Config, a, b config.Error) bool {
	return len(cfg.Include) == 0 || a.File == b.File
}

// checkCertificates reads the worker's TLS files, so that a reload with a wrong path is refused before any connector stops.
func checkCertificates(cfg *config.Config, found config.Errors) config.Errors {
	problems := checkClientFiles(cfg, cfg.Kafka, found, "kafka")
	if files := cfg.Admin.TLS; files != nil && cfg.Admin.Listen != "off" {
		_, err := tlsfiles.Server(files.CertFile, files.KeyFile)
		problems = append(problems, inSection(cfg, err, found, "admin", "tls")...)
	}
	return problems
}

func checkClientFiles(cfg *config.Config, section config.Kafka, found config.Errors, path ...string) config.Errors {
	_, err := tlsfiles.Client((*tlsfiles.Settings)(section.TLS))
	problems := inSection(cfg, err, found, slices.Concat(path, []string{"tls"})...)
	problems = append(problems, inSection(cfg, kafka.CheckSASLFiles(section.SASL), found, slices.Concat(path, []string{"sasl"})...)...)
	if registry := section.SchemaRegistry; registry != nil {
		_, err = tlsfiles.Client((*tlsfiles.Settings)(registry.TLS))
		problems = append(problems, inSection(cfg, err, found, slices.Concat(path, []string{"schema_registry", "tls"})...)...)
	}
	return problems
}

// inSection places an error at a section, unless that has a problem already.
func inSection(cfg *config.Config, err error, found config.Errors, path ...string) config.Errors {
	if err == nil {
		return nil
	}
	at := config.Error(origin.ErrorAt(cfg, path, err.Error()))
	if slices.ContainsFunc(found, func(e config.Error) bool { return strings.HasPrefix(e.Path, at.Path) && sameFile(cfg, e, at) }) {
		return nil
	}
	return config.Errors{at}
}

// checkSinkInTime does not try again, for an included connector, a plugin that has hung.
func (s Setup) checkSinkInTime(ctx context.Context, at place, queue *pluginQueue) []options.Problem {
	if !at.home().Included {
		return s.checkSink(ctx, at.cfg, at.settings())
	}
	if !queue.hung.Load() {
		ctx, cancel := context.WithTimeout(ctx, includedPatience)
		defer cancel()
		if problems := s.checkSink(ctx, at.cfg, at.settings()); len(problems) == 0 || ctx.Err() == nil {
			return problems
		}
		queue.hung.Store(true)
	}
	return []options.Problem{{
		Path:    []string{"sink", "plugin"},
		Message: fmt.Sprintf("the plugin did not check its settings within %s; see whether holdfast plugins can run it", includedPatience),
	}}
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
	return append(problems, Unsupported(c, described)...)
}

// Unsupported returns the settings of a connector that ask more of its plugin than that can do.
func Unsupported(c config.Connector, described plugins.Description) (problems []options.Problem) {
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
