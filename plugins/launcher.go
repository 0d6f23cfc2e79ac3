package plugins

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/plugins/internal/inprocess"
	"github.com/holdfast-sink/holdfast/plugins/internal/output"
	"github.com/holdfast-sink/holdfast/plugins/internal/process"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

// callTimeout is for the calls that touch no destination.
const callTimeout = 30 * time.Second

// launcher starts sessions of one Launch. Its errors are connectors.Fatal
// where trying again would not help.
type launcher struct {
	Launch
	relay *output.Relay
	// declaredEnv is what the plugin last asked for, so a restart takes one launch.
	declaredEnv []string
	// proven says that the source has been seen to be a plugin.
	proven bool
}

func newLauncher(l Launch) *launcher {
	if l.Log == nil {
		l.Log = slog.New(slog.DiscardHandler)
	}
	return &launcher{Launch: l, relay: output.NewRelay(l.Log)}
}

func (l *launcher) environment() []string {
	return process.Environment(slices.Concat(l.declaredEnv, l.Env))
}

// launch starts a session that has the environment it asks for. That takes a
// second launch only if the worker has one of those variables.
func (l *launcher) launch(ctx context.Context) (*session, error) {
	given := l.environment()
	s, err := l.launchOnce(ctx)
	if err != nil || l.Source.service != nil {
		return s, err
	}
	l.declaredEnv = s.description.Env
	if slices.Equal(given, l.environment()) {
		return s, nil
	}
	s.end(ctx)
	return l.launchOnce(ctx)
}

func (l *launcher) launchOnce(ctx context.Context) (*session, error) {
	running, err := l.run(ctx)
	if errors.Is(err, process.ErrMismatch) || errors.Is(err, process.ErrNotPlugin) && !l.proven {
		err = connectors.Fatal(err)
	}
	if err != nil {
		return nil, err
	}
	l.proven = true
	s := newSession(running, l)

	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	described, err := s.Describe(call, &sinkpb.DescribeRequest{})
	if err != nil {
		err = s.startError(call, "describe itself", err)
		s.end(ctx)
		return nil, err
	}
	s.description = Description{
		Name: described.Name, Version: described.Version, Summary: described.Summary,
		Idempotent: described.Idempotent, Env: described.Env, Options: protocol.DecodeOptions(described.Options),
	}
	return s, nil
}

func (l *launcher) run(ctx context.Context) (incarnation, error) {
	switch {
	case l.Source.service != nil:
		return inprocess.Start(l.Source.service(), l.relay), nil
	case l.Source.path == "":
		return nil, connectors.Fatal(errors.New("no plugin was given"))
	}
	return process.Start(ctx, process.Spec{Path: l.Source.path, SHA256: l.SHA256, Env: l.environment(), Relay: l.relay})
}

// checkConfig returns the config as the plugin is to be given it.
func (l *launcher) checkConfig(ctx context.Context, s *session) (string, []options.Problem, error) {
	tree, err := asTree(l.Config)
	if err != nil {
		return "", nil, connectors.Fatal(fmt.Errorf("sink.config: %w", err))
	}
	l.relay.Hide(options.Secrets(tree, s.description.Options))
	tree, problems := options.Coerce(tree, s.description.Options)
	if len(problems) > 0 {
		return "", problems, nil
	}
	encoded, err := json.Marshal(tree)
	if err != nil {
		return "", nil, connectors.Fatal(fmt.Errorf("sink.config: %w", err))
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := s.Validate(ctx, &sinkpb.ValidateRequest{ConfigJson: string(encoded), ExactlyOnce: l.ExactlyOnce})
	if err != nil && status.Code(err) != codes.Unimplemented {
		return "", nil, s.startError(ctx, "check its config", err)
	}
	for _, problem := range response.GetProblems() {
		problems = append(problems, options.Problem{Path: problem.Path, Message: l.relay.Clean(problem.Message)})
	}
	return string(encoded), problems, nil
}

// asTree lets a program's config hold ordinary Go values, like an int, a
// time.Duration or a []string.
func asTree(config map[string]any) (map[string]any, error) {
	encoded, err := json.Marshal(spelled(config))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var tree map[string]any
	err = decoder.Decode(&tree)
	return tree, err
}

// spelled replaces the values that JSON would mask or turn into bare numbers.
func spelled(value any) any {
	switch value := value.(type) {
	case connectors.Secret:
		return string(value)
	case time.Duration:
		return value.String()
	case map[string]connectors.Secret:
		return spelledMap(value)
	case map[string]any:
		return spelledMap(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = spelled(item)
		}
		return list
	}
	return value
}

func spelledMap[V any](values map[string]V) map[string]any {
	tree := make(map[string]any, len(values))
	for key, value := range values {
		tree[key] = spelled(value)
	}
	return tree
}

func configError(problems []options.Problem) error {
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = options.Problem{Path: append([]string{"sink", "config"}, problem.Path...), Message: problem.Message}.String()
	}
	return connectors.Fatal(errors.New(strings.Join(lines, "; ")))
}
