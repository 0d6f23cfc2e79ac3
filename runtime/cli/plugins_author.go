package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/scaffold"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

func newPluginCommand() *cobra.Command {
	command := &cobra.Command{Use: "new NAME", Short: "Write the Go module of a new sink plugin", Args: cobra.ExactArgs(1)}
	dir := command.Flags().String("dir", "", "the folder to write (default holdfast-sink-NAME)")
	source := command.Flags().String("source", "", "an unpacked release archive or a clone of Holdfast, for the SDK")
	command.RunE = func(command *cobra.Command, args []string) error {
		binary := "holdfast-sink-" + args[0]
		if *dir == "" {
			*dir = binary
		}
		if err := scaffold.New(args[0], *dir, *source); errors.Is(err, scaffold.ErrName) {
			return exitError{exitUsage, err.Error()}
		} else if err != nil {
			return err
		}
		_, err := fmt.Fprintf(command.OutOrStdout(), "Wrote %s. In that folder:\n\n  go test ./...\n  go build -o %s .\n\nThen copy the binary into a folder of plugins.dirs.\n", *dir, binary)
		return err
	}
	return command
}

func testPluginCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "test BINARY",
		Short: "Run the conformance suite on a plugin",
		Long:  "Run the conformance suite on a plugin. It writes to the destination, so give it a scratch one.",
		Example: `  holdfast plugins test ./holdfast-sink-file --set dir=/tmp/scratch
  holdfast plugins test ./holdfast-sink-mydb --set url=https://scratch --set tls.ca_file=ca.pem
  holdfast plugins test ./holdfast-sink-sqlite --set path=test.db --read-back 'python3 read_back.py test.db'`,
		Args: cobra.ExactArgs(1),
	}
	settings := command.Flags().StringArray("set", nil, "a setting of the sink, as `KEY=VALUE`; dots in KEY nest, and a list or an object may be JSON")
	env := command.Flags().StringArray("env", nil, "an environment variable to grant the plugin: `NAME`, PREFIX* or NAME=VALUE")
	readBack := command.Flags().String("read-back", "", "a shell command that prints each stored value as a line of JSON")
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		sinkConfig, err := parseSettings(*settings)
		if err != nil {
			return exitError{exitUsage, err.Error()}
		}
		if info, err := os.Stat(args[0]); err != nil || info.IsDir() {
			return exitError{exitUsage, fmt.Sprintf("%s is not a file; give the path of a built plugin, as holdfast plugins shows it", args[0])}
		}
		suite := sinktest.Options{Config: sinkConfig, Env: *env}
		if *readBack != "" {
			suite.ReadBack = sinktest.Command(*readBack)
		}
		fmt.Fprintf(command.ErrOrStderr(), "Testing %s...\n", args[0])
		return printChecks(command, sinktest.Check(command.Context(), args[0], suite), *asJSON)
	}
	return command
}

func parseSettings(settings []string) (map[string]any, error) {
	tree := map[string]any{}
	for _, setting := range settings {
		key, text, found := strings.Cut(setting, "=")
		if !found {
			return nil, fmt.Errorf("--set takes KEY=VALUE, and %q has no =", setting)
		}
		var value any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		// A name template starts with a brace too, and is not JSON.
		if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") || !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
			value = options.Literal(text)
		}
		path := strings.Split(key, ".")
		if slices.Contains(path, "") {
			return nil, fmt.Errorf("--set has an empty name in the key %q; write it as in tls.ca_file", key)
		}
		if !putSetting(tree, path, value) {
			return nil, fmt.Errorf("--set %s clashes with an earlier --set; keep one", key)
		}
	}
	return tree, nil
}

// putSetting refuses to replace a value.
func putSetting(tree map[string]any, path []string, value any) bool {
	current, taken := tree[path[0]]
	if len(path) == 1 {
		tree[path[0]] = value
		return !taken
	}
	if !taken {
		current = map[string]any{}
		tree[path[0]] = current
	}
	section, ok := current.(map[string]any)
	return ok && putSetting(section, path[1:], value)
}

func printChecks(command *cobra.Command, results []sinktest.Result, asJSON bool) error {
	type check struct {
		Check   string `json:"check"`
		Verdict string `json:"verdict"`
		Reason  string `json:"reason,omitempty"`
	}
	checks, failed := []check{}, 0
	table := newTable(command.OutOrStdout())
	for _, result := range results {
		checks = append(checks, check{result.Check, string(result.Verdict), result.Reason})
		if result.Verdict == sinktest.Failed {
			failed++
		}
		if !asJSON {
			fmt.Fprintf(table, "%s\t%s\t%s\n", result.Verdict, result.Check, result.Reason)
		}
	}
	err := table.Flush()
	if asJSON {
		err = printJSON(command.OutOrStdout(), checks)
	}
	if err == nil && failed > 0 {
		return fmt.Errorf("%d of %d checks failed", failed, len(results))
	}
	return err
}
