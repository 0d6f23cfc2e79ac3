package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/runtime/internal/admin"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

func validateCommand(setup supervisor.Setup) *cobra.Command {
	command := &cobra.Command{
		Use:   "validate [CONNECTOR]",
		Short: "Check a config file, with each plugin checking its own part",
		Long:  "Check a config file, and report all its problems. It also warns of limits that\nanother limit overrides, and of a spool that would not work on this machine, which\ndoes not change the exit code. Neither Kafka nor any destination is contacted.\n\nWith a connector's name, only that one's file, secrets and plugin are needed.",
	}
	path, asJSON := configFlag(command), jsonFlag(command)
	takeConnectorName(command, path)
	command.RunE = func(command *cobra.Command, args []string) error {
		cfg, only, err := loadValidated(command.Context(), setup, *path, args)
		problems, located := errors.AsType[config.Errors](err)
		var warnings config.Errors
		if err == nil {
			all := traitsOf(command.Context(), setup, cfg, only...)
			if len(args) == 0 {
				warnings = append(includeWarnings(cfg), spoolWarnings(cfg, all)...)
			}
			warnings = append(warnings, overriddenLimits(cfg, all, only...)...)
		}
		switch {
		case *asJSON && (err == nil || located):
			return printProblems(command, problems, warnings...)
		case err != nil:
			return err
		}
		for _, warning := range warnings {
			warning.Message = "warning: " + warning.Message
			fmt.Fprintln(command.ErrOrStderr(), warning.Error())
		}
		for i, c := range connectorsAt(cfg, only) {
			fmt.Fprintf(command.OutOrStdout(), "%s: connector %s is valid\n", origin.HomeOf(cfg, i).File, c.Name)
		}
		return nil
	}
	return command
}

// loadValidated checks all connectors, or the one that args names, whose index it then returns.
func loadValidated(ctx context.Context, setup supervisor.Setup, path string, args []string) (cfg *config.Config, only []int, err error) {
	if len(args) == 0 {
		cfg, err = setup.Load(ctx, path)
		return cfg, nil, err
	}
	if cfg, _, err = setup.LoadOne(ctx, path, true, connectorNamed(args)); err != nil {
		return nil, nil, err
	}
	return cfg, []int{supervisor.IndexOf(cfg, args[0])}, nil
}

// connectorsAt yields the connectors at some indexes or, given none, all.
func connectorsAt(cfg *config.Config, only []int) iter.Seq2[int, config.Connector] {
	return func(yield func(int, config.Connector) bool) {
		for i, c := range cfg.Connectors {
			if (len(only) == 0 || slices.Contains(only, i)) && !yield(i, c) {
				return
			}
		}
	}
}

func includeWarnings(cfg *config.Config) (warnings config.Errors) {
	for _, warning := range origin.Warnings(cfg) {
		warnings = append(warnings, config.Error(warning))
	}
	return warnings
}

func printProblems(command *cobra.Command, problems config.Errors, warnings ...config.Error) error {
	result := map[string]any{"valid": len(problems) == 0, "problems": listProblems(problems)}
	if len(warnings) > 0 {
		result["warnings"] = listProblems(warnings)
	}
	if err := printJSON(command.OutOrStdout(), result); err != nil || len(problems) == 0 {
		return err
	}
	return exitError{code: exitUsage}
}

func listProblems(problems config.Errors) []admin.Problem {
	listed := []admin.Problem{}
	for _, p := range problems {
		listed = append(listed, admin.Problem(p))
	}
	return listed
}
