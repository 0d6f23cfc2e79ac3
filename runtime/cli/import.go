package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/internal/connectimport"
)

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Turn Kafka Connect's sink connectors into a config",
		Long: `Turn a Kafka Connect sink's .properties, JSON or Strimzi KafkaConnector into a
config, on standard output. With --out, FILE may hold many, as the saved answer
of /connectors?expand=info does. FILE may be -.

A setting that would change what is written is carried over, or validate
refuses the config and says what to do. The others are listed.`,
		Args: cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(command)
	worker := command.Flags().String("worker", "", "the Connect worker's .properties, for its brokers, security and converters")
	out := command.Flags().String("out", "", "a folder for holdfast.yaml and a file for each connector; nothing in it is replaced")
	command.RunE = func(command *cobra.Command, args []string) error {
		source, err := readConnectFiles(command, args[0], *worker)
		if err != nil {
			return exitError{exitUsage, err.Error()}
		}
		if *out != "" {
			return importCluster(command, source, *out, *asJSON)
		}
		result, err := source.Single()
		if err != nil {
			return exitError{exitUsage, err.Error()}
		}
		if *asJSON {
			described := describeImport(result)
			described["yaml"] = string(result.YAML)
			return printJSON(command.OutOrStdout(), described)
		}
		printImportNotes(command.ErrOrStderr(), result)
		_, err = command.OutOrStdout().Write(result.YAML)
		return err
	}
	return command
}

func readConnectFiles(command *cobra.Command, file, worker string) (*connectimport.Source, error) {
	data, err := readConnectFile(command, file)
	if err != nil {
		return nil, err
	}
	source, err := connectimport.Read(file, data)
	if err != nil || worker == "" {
		return source, err
	}
	if data, err = readConnectFile(command, worker); err != nil {
		return nil, err
	}
	return source, source.UseWorker(worker, data)
}

func readConnectFile(command *cobra.Command, name string) ([]byte, error) {
	in := command.InOrStdin()
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	return io.ReadAll(io.LimitReader(in, connectimport.MaxSize+1))
}

func describeImport(result connectimport.Result) object {
	return object{"notes": append([]connectimport.Note{}, result.Notes...), "variables": append([]string{}, result.Variables...)}
}

// printImportNotes puts what blocks the config last, where it is seen.
func printImportNotes(to io.Writer, result connectimport.Result) {
	for _, note := range result.Notes {
		if !note.Blocks {
			printTerminalLine(to, "note: %s: %s", note.Key, note.Reason)
		}
	}
	if len(result.Variables) > 0 {
		fmt.Fprintf(to, "note: set these before the config loads: %s\n", strings.Join(result.Variables, ", "))
	}
	for _, note := range result.Notes {
		if note.Blocks {
			printTerminalLine(to, "blocked: %s: %s", note.Key, note.Reason)
		}
	}
}

func importCluster(command *cobra.Command, source *connectimport.Source, dir string, asJSON bool) error {
	cluster, err := source.Cluster()
	if err != nil {
		return exitError{exitUsage, err.Error()}
	}
	for _, skipped := range cluster.Skipped {
		printTerminalLine(command.ErrOrStderr(), "skipped: %s: %s", skipped.Name, skipped.Reason)
	}
	if len(cluster.Connectors) == 0 {
		return exitError{exitUsage, "no connector could be imported, so nothing was written"}
	}
	paths, results := []string{filepath.Join(dir, "holdfast.yaml")}, append([]connectimport.Result{cluster.Main}, cluster.Connectors...)
	for _, result := range cluster.Connectors {
		paths = append(paths, filepath.Join(dir, connectimport.Folder, result.Name+".yaml"))
	}
	if err := createImportedFiles(paths, results); err != nil {
		return err
	}
	var files []object
	var blocked []string
	for i, result := range results {
		files = append(files, describeImport(result))
		if slices.ContainsFunc(result.Notes, func(note connectimport.Note) bool { return note.Blocks }) {
			blocked = append(blocked, paths[i])
		}
		if files[i]["path"] = paths[i]; !asJSON {
			printTerminalLine(command.OutOrStdout(), "wrote %s", paths[i])
			printImportNotes(command.OutOrStdout(), result)
		}
	}
	if asJSON {
		return printJSON(command.OutOrStdout(), object{"files": files, "skipped": append([]connectimport.Skipped{}, cluster.Skipped...)})
	}
	printTerminalLine(command.OutOrStdout(), "%d imported, %d skipped", len(cluster.Connectors), len(cluster.Skipped))
	for _, path := range blocked {
		printTerminalLine(command.OutOrStdout(), "needs an edit before it runs: %s", path)
	}
	return nil
}

// createImportedFiles leaves all of the files or none, and replaces nothing.
func createImportedFiles(paths []string, results []connectimport.Result) error {
	for i, path := range paths {
		err := createImportedFile(path, results[i].YAML)
		if err == nil {
			continue
		}
		for _, made := range paths[:i] {
			_ = os.Remove(made) // the first error says more
		}
		if errors.Is(err, fs.ErrExist) {
			return exitError{exitUsage, path + " exists, so nothing was written; give --out a new folder"}
		}
		return err
	}
	return nil
}

func createImportedFile(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}
