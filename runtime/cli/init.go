package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
)

//go:embed starter.yaml
var starterConfig []byte

func initCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "init",
		Short: "Write a commented starter config",
		Long:  "Write a commented starter config to a new file, or with -c - to standard output.",
		Args:  cobra.NoArgs,
	}
	path := configFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *path == "-" {
			_, err := command.OutOrStdout().Write(starterConfig)
			return err
		}
		file, err := os.OpenFile(*path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists; name another file with -c", *path)
		} else if err != nil {
			return fmt.Errorf("cannot write %s: %w; name another file with -c", *path, errors.Unwrap(err))
		}
		_, err = file.Write(starterConfig)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		_, err = fmt.Fprintf(command.OutOrStdout(), "Wrote %[1]s. Edit it, then: holdfast run -c %[1]s\n", *path)
		return err
	}
	return command
}
