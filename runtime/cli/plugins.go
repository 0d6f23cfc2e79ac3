package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// listedPlugin is one plugin in the JSON of holdfast plugins.
type listedPlugin struct {
	Name       string           `json:"name"`
	Version    string           `json:"version,omitempty"`
	Summary    string           `json:"summary,omitempty"`
	Source     string           `json:"source"`
	Idempotent bool             `json:"exactly_once"`
	Options    []options.Option `json:"options"`
	Error      string           `json:"error,omitempty"`
}

func pluginsCommand(setup supervisor.Setup) *cobra.Command {
	command := &cobra.Command{
		Use:   "plugins [NAME...]",
		Short: "List plugins and their options",
		Long:  "List the plugins in the config's plugins.dirs and beside this binary, with their options.",
		Args:  cobra.ArbitraryArgs,
	}
	command.AddCommand(newPluginCommand(), testPluginCommand())
	configFlag(command)
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, names []string) error {
		listed, err := describePlugins(command, setup, names)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(command.OutOrStdout(), listed)
		} else {
			err = printPlugins(command.OutOrStdout(), listed)
		}
		if err == nil && slices.ContainsFunc(listed, func(p listedPlugin) bool { return p.Error != "" }) {
			return errors.New("a plugin could not be run")
		}
		return err
	}
	return command
}

// describePlugins runs the named plugins, or all that can be found, to get their descriptions. It
// ignores problems in the config's settings, and needs the file only if -c was given.
func describePlugins(command *cobra.Command, setup supervisor.Setup, names []string) ([]listedPlugin, error) {
	flag := command.Flag("config")
	cfg := &config.Config{Plugins: config.Plugins{Dirs: []string{"plugins"}}}
	if _, err := os.Stat(flag.Value.String()); flag.Changed || !errors.Is(err, fs.ErrNotExist) {
		if cfg, err = config.Load(flag.Value.String()); cfg == nil {
			return nil, err
		}
	}
	if len(names) == 0 {
		names = setup.PluginNames(cfg)
	}

	listed := []listedPlugin{}
	for _, name := range names {
		source, err := setup.Source(cfg, name)
		if err != nil {
			return nil, exitError{exitUsage, err.Error()}
		}
		sink := supervisor.SinkUsing(cfg, name)
		d, err := plugins.Describe(command.Context(), plugins.Launch{Source: source, Env: sink.Env, SHA256: sink.SHA256})
		plugin := listedPlugin{Name: name, Version: d.Version, Summary: d.Summary, Source: source.String(), Idempotent: d.Idempotent, Options: d.Options}
		if err != nil {
			plugin.Error = err.Error()
		}
		listed = append(listed, plugin)
	}
	return listed, nil
}

// widestDefault is the longest default that is shown in its column. Longer ones follow the
// description.
const widestDefault = 24

func printPlugins(out io.Writer, listed []listedPlugin) error {
	if len(listed) == 0 {
		_, err := fmt.Fprintln(out, "No plugins. Put a holdfast-sink-<name> binary in plugins.dirs, or beside this one.")
		return err
	}
	for _, plugin := range listed {
		fmt.Fprintf(out, "%s %s (%s)\n  %s%s\n", plugin.Name, plugin.Version, plugin.Source, plugin.Summary, plugin.Error)
		if plugin.Idempotent {
			fmt.Fprintln(out, "  Supports exactly_once.")
		}
		table := newTable(out)
		for key, option := range options.Flatten(plugin.Options) {
			fallback := option.Default
			if option.Required {
				fallback = "required"
			}
			more := ""
			if len(option.Enum) > 0 {
				more = " One of " + strings.Join(option.Enum, ", ") + "."
			}
			if len(fallback) > widestDefault {
				fallback, more = "", more+" Default: "+fallback
			}
			fmt.Fprintf(table, "    %s\t%s\t%s\t%s%s\n", key, option.TypeName(), fallback, option.Doc, more)
		}
		if err := table.Flush(); err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	return nil
}
