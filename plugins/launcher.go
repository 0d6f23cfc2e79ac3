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

// callTimeout limits the plugin calls that do not contact the destination.
const callTimeout = 30 * time.Second

// launcher starts sessions of one Launch. Its errors are connectors.Fatal
// where trying again would not help.
type launcher struct {
	Launch
	relay *output.Relay
	// declaredEnv is the environment variables that the plugin asked for at its last launch. With
	// them, a restart need not launch it twice.
	declaredEnv []string
	// startedBefore is set once the binary has started as a plugin. From then on ErrNotPlugin is
	// retried, since the file may be in the middle of being replaced.
	startedBefore bool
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

// launch starts a session with the environment variables that the plugin asks for. A plugin names
// them only once it runs, so it is launched a second time if the worker has any of them set.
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
	if errors.Is(err, process.ErrMismatch) || errors.Is(err, process.ErrNotPlugin) && !l.startedBefore {
		err = connectors.Fatal(err)
	}
	if err != nil {
		return nil, err
	}
	l.startedBefore = true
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
		StoresFiles: described.StoresFiles,
	}
	return s, nil
}

func (l *launcher) run(ctx context.Context) (runner, error) {
	switch {
	case l.Source.service != nil:
		return inprocess.Start(l.Source.service(), l.relay), nil
	case l.Source.path == "":
		return nil, connectors.Fatal(errors.New("no plugin was given"))
	}
	return process.Start(ctx, process.Spec{Path: l.Source.path, SHA256: l.SHA256, Env: l.environment(), Relay: l.relay})
}

// checkConfig validates the config, and returns it as the JSON to pass to Open.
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

// asTree turns the config into plain JSON values. An embedding program may have put any Go value in
// it, such as an int, a time.Duration or a []string.
func asTree(config map[string]any) (map[string]any, error) {
	encoded, err := json.Marshal(withText(config))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var tree map[string]any
	err = decoder.Decode(&tree)
	return tree, err
}

// withText turns secrets and durations into strings. encoding/json would mask the former, and write
// the latter as nanoseconds.
func withText(value any) any {
	switch value := value.(type) {
	case connectors.Secret:
		return string(value)
	case time.Duration:
		return value.String()
	case map[string]connectors.Secret:
		return mapWithText(value)
	case map[string]any:
		return mapWithText(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = withText(item)
		}
		return list
	}
	return value
}

func mapWithText[V any](values map[string]V) map[string]any {
	tree := make(map[string]any, len(values))
	for key, value := range values {
		tree[key] = withText(value)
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
