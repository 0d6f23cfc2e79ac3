// Package cli is Holdfast's command line. A program that calls [Main] with
// sinks or other parts of its own has every command of the holdfast binary.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/version"
	"github.com/holdfast-sink/holdfast/runtime"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// The exit codes. 0 is success.
const (
	exitFailed = 1
	// exitUsage is for a wrong command line or config file.
	exitUsage = 2
)

// Main runs the command in os.Args, and exits.
func Main(options ...runtime.Option) {
	var setup supervisor.Setup
	for _, option := range options {
		option(&setup)
	}
	os.Exit(execute(untilSignal(), setup, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, setup supervisor.Setup, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "holdfast",
		Short:         "Move Kafka records into other systems, and lose none",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	// Cobra's own flag would take -v, which readers expect to mean verbose.
	root.Flags().Bool("version", false, "say which build this is")
	root.SetVersionTemplate(versionLine())
	root.AddCommand(
		initCommand(), importCommand(), schemaCommand(setup), validateCommand(setup), previewCommand(setup), testCommand(setup),
		pluginsCommand(setup), runCommand(setup),
		statusCommand(), whyCommand(), skipCommand(), reloadCommand(), offsetsCommand(), dlqCommand(setup), versionCommand(),
	)
	root.AddCommand(controlCommands()...)
	// An error before a command begins is cobra's own, and so is about usage.
	began := false
	root.PersistentPreRun = func(*cobra.Command, []string) { began = true }
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if problems, ok := errors.AsType[config.Errors](err); ok {
		fmt.Fprintln(stderr, problems)
		return exitUsage
	}
	if unread, ok := errors.AsType[*fs.PathError](err); ok && command.Flag("config") != nil && unread.Path == command.Flag("config").Value.String() {
		err = exitError{exitUsage, err.Error() + "; name the file with -c, or write one with holdfast init"}
	}
	code := exitFailed
	if coded, ok := errors.AsType[exitError](err); ok {
		code = coded.code
	}
	if err.Error() != "" {
		fmt.Fprintln(stderr, "holdfast:", err)
	}
	if !began {
		fmt.Fprintf(stderr, "See %s --help.\n", command.CommandPath())
		return exitUsage
	}
	return code
}

// exitError ends the program with its code. An empty message prints nothing.
type exitError struct {
	code    int
	message string
}

func (e exitError) Error() string { return e.message }

func configFlag(command *cobra.Command) *string {
	path := command.Flags().StringP("config", "c", "holdfast.yaml", "the config file")
	_ = command.MarkFlagFilename("config", "yaml", "yml") // the flag exists
	return path
}

func jsonFlag(command *cobra.Command) *bool { return command.Flags().Bool("json", false, "print JSON") }

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// newTable aligns tab-separated columns when it is flushed.
func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }
