package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/pipeline"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/preview"
)

// triedConnector is the connector that preview or test works on.
type triedConnector struct {
	preview.Subject
	cfg   *config.Config
	index int
	// unused are the config's problems in settings that a trial may not need.
	unused config.Errors
}

func takeConnectorName(command *cobra.Command, path *string) {
	command.Args = cobra.MaximumNArgs(1)
	command.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if cfg, _ := config.Load(*path); cfg != nil && len(args) == 0 {
			names = connectorNames(cfg)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func connectorNames(cfg *config.Config) (names []string) {
	for _, c := range cfg.Connectors {
		names = append(names, c.Name)
	}
	return names
}

// loadTried checks only the settings that decide what becomes of a connector's records. So it needs
// no plugin, and the secrets of Kafka, of the sink and of other connectors need not be set.
func loadTried(path string, args []string, own parts.Set) (*triedConnector, error) {
	cfg, err := config.Load(path)
	if cfg == nil {
		return nil, err
	}
	found, _ := errors.AsType[config.Errors](err)
	names := connectorNames(cfg)
	t := &triedConnector{cfg: cfg}
	if len(args) > 0 {
		t.index = slices.Index(names, args[0])
	}
	switch {
	case found != nil && (len(names) == 0 || t.index < 0 && slices.Contains(names, "")):
		return nil, found
	case t.index < 0:
		return nil, exitError{exitUsage, fmt.Sprintf("the file has no connector %q; it has %s", args[0], terminalText(strings.Join(names, ", ")))}
	case len(args) == 0 && len(names) > 1:
		return nil, exitError{exitUsage, "the file has several connectors; name one of " + terminalText(strings.Join(names, ", "))}
	}
	t.Subject = preview.Subject{Connector: cfg.Connectors[t.index], Parts: own, Memory: pipeline.EngineShare(int64(cfg.MemoryLimit) / int64(len(names)))}

	var problems config.Errors
	for _, problem := range found {
		if t.uses(problem) {
			problems = append(problems, problem)
		} else {
			t.unused = append(t.unused, problem)
		}
	}
	_, compiling := prepare.Compile(t.Connector, own)
	for _, problem := range locateInConnector(cfg, t.index, compiling) {
		if !slices.ContainsFunc(found, func(e config.Error) bool { return e.Path == problem.Path }) {
			problems = append(problems, problem)
		}
	}
	if problems != nil {
		return nil, problems
	}
	return t, nil
}

func (t *triedConnector) uses(problem config.Error) bool {
	own := fmt.Sprintf("connectors[%d]", t.index)
	if isUnder(problem, own) {
		return !isUnder(problem, own+".sink.config", own+".sink.env", own+".sink.sha256", own+".group")
	}
	return !isUnder(problem, "kafka", "admin", "plugins", "log", "shutdown_timeout") && !strings.HasPrefix(problem.Path, "connectors[")
}

func isUnder(problem config.Error, sections ...string) bool {
	return slices.ContainsFunc(sections, func(section string) bool {
		rest, has := strings.CutPrefix(problem.Path, section)
		return has && (rest == "" || rest[0] == '.' || rest[0] == '[')
	})
}

// need returns the problems in a section that the trial turns out to use.
func (t *triedConnector) need(section string) error {
	if problems := slices.DeleteFunc(slices.Clone(t.unused), func(e config.Error) bool { return !isUnder(e, section) }); len(problems) > 0 {
		return problems
	}
	return nil
}

// locateInConnector gives problems, whose paths start at a connector, their lines in the file.
func locateInConnector(cfg *config.Config, index int, problems []options.Problem) (located config.Errors) {
	for _, problem := range problems {
		located = append(located, config.Error(origin.ErrorAt(cfg, append([]string{"connectors", strconv.Itoa(index)}, problem.Path...), problem.Message)))
	}
	return located
}

func printWarnings(command *cobra.Command, warnings config.Errors) {
	for _, warning := range warnings {
		warning.Message = "warning: " + warning.Message
		printTerminalLine(command.ErrOrStderr(), "%s", warning.Error())
	}
}

// inputFileError makes an error in reading a file of samples or cases a mistake of usage, and safe for a terminal.
func inputFileError(err error, ifMissing string) error {
	if problems, ok := errors.AsType[config.Errors](err); ok {
		for i := range problems {
			problems[i].Message = terminalText(problems[i].Message)
		}
		return problems
	}
	if errors.Is(err, fs.ErrNotExist) {
		return exitError{exitUsage, err.Error() + ifMissing}
	}
	return exitError{exitUsage, err.Error()}
}
