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
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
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

// connectorNamed chooses the connector that a command's argument names, or else the only one.
func connectorNamed(args []string) func(*config.Config) (config.Connector, error) {
	return func(cfg *config.Config) (config.Connector, error) {
		names, index := connectorNames(cfg), 0
		if len(args) > 0 {
			index = slices.Index(names, args[0])
		}
		switch listed := terminalText(strings.Join(names, ", ")); {
		case len(names) == 0:
			return config.Connector{}, exitError{exitUsage, "the file has no connector"}
		case index < 0:
			return config.Connector{}, exitError{exitUsage, fmt.Sprintf("the file has no connector %q; it has %s", args[0], listed)}
		case len(args) == 0 && len(names) > 1:
			return config.Connector{}, exitError{exitUsage, "the file has several connectors; name one of " + listed}
		}
		return cfg.Connectors[index], nil
	}
}

// loadTried checks only the settings that decide what becomes of a connector's records. So it needs
// no plugin, and the secrets of Kafka, of the sink and of other connectors need not be set.
func loadTried(path string, args []string, own parts.Set) (*triedConnector, error) {
	cfg, index, found, err := supervisor.Choose(path, connectorNamed(args))
	if err != nil {
		return nil, err
	}
	t, connector := &triedConnector{cfg: cfg, index: index}, cfg.Connectors[index]
	t.Subject = preview.Subject{Connector: connector, Parts: own, Memory: pipeline.EngineShare(int64(cfg.MemoryOf(connector)))}

	var problems config.Errors
	for _, problem := range found {
		if decidesRecords(problem) {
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

func decidesRecords(problem config.Error) bool {
	return !supervisor.Under(problem, "kafka", "plugins", "shutdown_timeout", "connectors[].kafka", "connectors[].group",
		"connectors[].sink.config", "connectors[].sink.env", "connectors[].sink.sha256")
}

// need returns the problems in a section that the trial turns out to use.
func (t *triedConnector) need(section string) error {
	if problems := slices.DeleteFunc(slices.Clone(t.unused), func(e config.Error) bool { return !supervisor.Under(e, section, "connectors[]."+section) }); len(problems) > 0 {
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
