package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/internal/version"
)

const platform = runtime.GOOS + "/" + runtime.GOARCH

func versionLine() string {
	return fmt.Sprintf("holdfast %s (%s, %s)\n", version.String(), runtime.Version(), platform)
}

func versionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Say which build this is", Args: cobra.NoArgs}
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *asJSON {
			return printJSON(command.OutOrStdout(), map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform})
		}
		_, err := fmt.Fprint(command.OutOrStdout(), versionLine())
		return err
	}
	return command
}
