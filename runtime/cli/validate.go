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
		Long:  "Check a config file, and report all its problems. Neither Kafka nor any destination is contacted.",
		Args:  cobra.NoArgs,
	}
	path, asJSON := configFlag(command), jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		cfg, err := setup.Load(command.Context(), *path)
		problems, located := errors.AsType[config.Errors](err)
		switch {
		case *asJSON && (err == nil || located):
			return printProblems(command, problems)
		case err != nil:
			return err
		}
		for _, c := range cfg.Connectors {
			fmt.Fprintf(command.OutOrStdout(), "%s: connector %s is valid\n", *path, c.Name)
		}
		return nil
	}
	return command
}

func printProblems(command *cobra.Command, problems config.Errors) error {
	listed := []admin.Problem{}
	for _, p := range problems {
		listed = append(listed, admin.Problem(p))
	}
	if err := printJSON(command.OutOrStdout(), map[string]any{"valid": len(listed) == 0, "problems": listed}); err != nil || len(listed) == 0 {
		return err
	}
	return exitError{code: exitUsage}
}
