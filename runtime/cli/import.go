package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/internal/connectimport"
)

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Turn a Kafka Connect sink's .properties or JSON into a config",
		Long: `Turn a Kafka Connect sink's .properties or JSON into a config, on standard
output. Every setting that is not carried over is listed. FILE may be -.`,
		Args: cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		in := command.InOrStdin()
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return exitError{exitUsage, err.Error()}
			}
			defer file.Close()
			in = file
		}
		data, err := io.ReadAll(io.LimitReader(in, connectimport.MaxSize+1))
		if err != nil {
			return err
		}
		result, err := connectimport.Convert(args[0], data)
		if err != nil {
			return exitError{exitUsage, err.Error()}
		}
		if *asJSON {
			return printJSON(command.OutOrStdout(), object{
				"yaml": string(result.YAML), "notes": append([]connectimport.Note{}, result.Notes...), "variables": append([]string{}, result.Variables...),
			})
		}
		for _, note := range result.Notes {
			printTerminalLine(command.ErrOrStderr(), "note: %s: %s", note.Key, note.Reason)
		}
		if len(result.Variables) > 0 {
			fmt.Fprintf(command.ErrOrStderr(), "note: set these before the config loads: %s\n", strings.Join(result.Variables, ", "))
		}
		_, err = command.OutOrStdout().Write(result.YAML)
		return err
	}
	return command
}
