package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/runtime/internal/admin"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

func validateCommand(setup supervisor.Setup) *cobra.Command {
	command := &cobra.Command{
		Use:   "validate",
		Short: "Check a config file, with each plugin checking its own part",
		Long:  "Check a config file, and report all its problems. It also warns of limits that\nanother limit overrides, and of a spool that would not work on this machine, which\ndoes not change the exit code. Neither Kafka nor any destination is contacted.",
		Args:  cobra.NoArgs,
	}
	path, asJSON := configFlag(command), jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		cfg, err := setup.Load(command.Context(), *path)
		problems, located := errors.AsType[config.Errors](err)
		var warnings config.Errors
		if err == nil {
			all := traitsOf(command.Context(), setup, cfg)
			warnings = append(spoolWarnings(cfg, all), overriddenLimits(cfg, all)...)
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
		for _, c := range cfg.Connectors {
			fmt.Fprintf(command.OutOrStdout(), "%s: connector %s is valid\n", *path, c.Name)
		}
		return nil
	}
	return command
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
