package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/sinks"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// bracketed matches a list's index, or a key that needs quotes, in the path of a config.Error.
var bracketed = regexp.MustCompile(`\["?(.*?)"?\]`)

// plainPostgresURL has no parameter that names a file, as sslkey and passfile do.
var plainPostgresURL = regexp.MustCompile(`^postgres(ql)?://[^?]*(\?sslmode=[a-z-]+)?$`)

// flatProblems are messages by the key that they are about.
type flatProblems map[string][]string

func (p flatProblems) add(key, message string) {
	key = cmp.Or(connectNames[key], key, "name")
	if len(p[key]) == 0 { // a second problem most often follows from the first
		p[key] = []string{maskURLs(message)}
	}
}

// checkFlat makes holdfast validate's checks, but for any that would let a caller name a file to read.
func (a *api) checkFlat(ctx context.Context, flat map[string]string, described plugins.Description) (flatProblems, error) {
	problems := flatProblems{}
	c, err := a.parseFlat(flat, described.Options, problems)
	if err != nil {
		return nil, err
	}
	found, err := a.checkSinkOf(ctx, c, described)
	if err != nil {
		return nil, err
	}
	if !a.usesOwnParts(c) {
		_, compiled := prepare.Compile(c, a.worker.Parts)
		found = append(found, compiled...)
	}
	for _, problem := range found {
		problems.add(strings.Join(problem.Path, "."), problem.Message)
	}
	maps.DeleteFunc(problems, func(key string, _ []string) bool {
		return isUnknowable(flat[key]) || isUnknowable(flat[strings.TrimRight(key, ".0123456789")])
	})
	return problems, nil
}

func (a *api) parseFlat(flat map[string]string, sinkOptions []options.Option, problems flatProblems) (config.Connector, error) {
	tree, connector := map[string]any{}, connectorOption(sinkOptions)
	for _, key := range slices.Sorted(maps.Keys(flat)) {
		own := key
		for name, inConnect := range connectNames {
			if key == inConnect {
				own = name
			}
		}
		if key == "tasks.max" || key == "sink.plugin" { // the workers are the tasks, and the path names the plugin
			continue
		} else if err := place(tree, connector, own, flat[key]); err != nil {
			problems.add(key, err.Error())
		}
	}

	// The checks ask only whether the worker has these sections.
	cfg, file := a.worker.Config(), map[string]any{"connectors": []any{indexesToLists(tree)}}
	if file["memory_limit"] = cfg.MemoryLimit.String(); cfg.Spool != nil {
		file["spool"] = map[string]any{"dir": "spool", "limit": cfg.Spool.Limit.String()}
	}
	if cfg.Kafka.SchemaRegistry != nil {
		file["kafka"] = map[string]any{"schema_registry": map[string]any{"url": "http://localhost"}}
	}
	text, err := json.Marshal(file)
	if err != nil {
		return config.Connector{}, err
	}
	result, err := origin.ParseAlone(text)
	found, _ := errors.AsType[config.Errors](err)
	parsed, _ := result.(*config.Config)
	if parsed == nil || len(parsed.Connectors) != 1 {
		return config.Connector{}, refuse(http.StatusBadRequest, "the config cannot be read: %v", err)
	}
	for _, problem := range found {
		path := bracketed.ReplaceAllString(strings.TrimPrefix(problem.Path, "connectors[0]"), ".$1")
		problems.add(strings.TrimPrefix(path, "."), problem.Message)
	}
	return parsed.Connectors[0], nil
}

// usesOwnParts holds if a check would run the embedding program's code on the caller's settings.
func (a *api) usesOwnParts(c config.Connector) bool {
	own := a.worker.Parts
	return own.Formats.Find(c.Key.Format) != nil || own.Formats.Find(c.Value.Format) != nil || own.Strategies.Find(c.Aggregation.Strategy) != nil ||
		slices.ContainsFunc(c.Transforms, func(step map[string]any) bool { return own.Step(step) != nil })
}

func (a *api) checkSinkOf(ctx context.Context, c config.Connector, described plugins.Description) (problems []options.Problem, err error) {
	if _, problems = options.Coerce(c.Sink.Config, described.Options); len(problems) == 0 && a.readsNoFile(c.Sink) {
		if problems, err = a.askPlugin(ctx, c); err != nil {
			return nil, err
		}
	}
	for i := range problems {
		problems[i].Path = append([]string{sinkConfigKey}, problems[i].Path...)
	}
	return append(problems, supervisor.Unsupported(c, described)...), nil
}

// readsNoFile holds where the plugin's own check is known to open nothing that its settings name.
func (a *api) readsNoFile(sink config.Sink) bool {
	if _, inProcess := a.worker.Sinks[sink.Plugin]; inProcess {
		return false
	}
	if sink.Plugin != "postgres" {
		return slices.Contains([]string{"file", "http", "iceberg", "opensearch", "s3"}, sink.Plugin)
	}
	text, _ := options.Text(sink.Config["url"])
	return plainPostgresURL.MatchString(text)
}

// askPlugin runs one process at a time. The caller's env and sha256 play no part.
func (a *api) askPlugin(ctx context.Context, c config.Connector) ([]options.Problem, error) {
	cfg := a.worker.Config()
	source, err := a.worker.Source(cfg, c.Sink.Plugin)
	if err != nil {
		return nil, err
	}
	c.Sink.Env, c.Sink.SHA256 = nil, supervisor.SinkUsing(cfg, c.Sink.Plugin).SHA256
	a.described.validating.Lock()
	defer a.described.validating.Unlock()
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	if ctx.Err() != nil {
		return nil, ctx.Err() // the caller has left while it waited
	}
	_, problems, err := plugins.Validate(ctx, sinks.Launch(c, source))
	return problems, err
}
