package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/runtime/internal/deadletters"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const dlqProgressInterval = 2 * time.Second

func dlqCommand(setup supervisor.Setup) *cobra.Command {
	command := &cobra.Command{
		Use:   "dlq",
		Short: "List, show, replay and dismiss dead letters",
		Long:  "List, show, replay and dismiss a connector's dead letters. These commands talk to Kafka, and need no worker.",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(dlqListCommand(), dlqShowCommand(setup), dlqReplayCommand(setup), dlqDismissCommand())
	return command
}

// dlqFlags are what every dlq command takes.
type dlqFlags struct {
	path         *string
	asJSON       *bool
	since, until string
	offsets      []string
	patience     time.Duration
	filter       deadletters.Filter
}

func addDLQFlags(command *cobra.Command) *dlqFlags {
	f := &dlqFlags{path: configFlag(command), asJSON: jsonFlag(command)}
	flags := command.Flags()
	flags.StringVar(&f.since, "since", "", "only letters from this `time` on: 90m, 7d or RFC 3339")
	flags.StringVar(&f.until, "until", "", "only letters from before this `time`")
	flags.StringArrayVar(&f.filter.Causes, "cause", nil, "only this `cause`: an id from dlq list, or text in the message, kind or stage")
	flags.StringSliceVar(&f.filter.Topics, "topic", nil, "only records from these source `topics`")
	flags.Int32SliceVar(&f.filter.Partitions, "partition", nil, "only records from these source `partitions`")
	flags.Lookup("partition").DefValue = "" // or the help shows []
	flags.StringSliceVar(&f.offsets, "offset", nil, "only records at these source `offsets`: 7, 7-20 or 7-")
	flags.BoolVar(&f.filter.AnyConnector, "any-connector", false, "also take the letters that other connectors wrote to this DLQ")
	flags.DurationVar(&f.patience, "retry-for", time.Minute, "how long Kafka, the registry or the destination may keep failing")
	command.Args = cobra.MaximumNArgs(1)
	command.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if cfg, _ := config.Load(*f.path); cfg != nil && len(args) == 0 {
			names = connectorsWithDLQ(cfg)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return f
}

// parse completes the filter. An empty value is refused, as it is most often an
// unset shell variable, and would select everything.
func (f *dlqFlags) parse(command *cobra.Command) (err error) {
	for _, name := range []string{"since", "until", "cause", "topic", "offset"} {
		if flag := command.Flags().Lookup(name); flag.Changed && slices.Contains([]string{"", "[]", `[""]`}, flag.Value.String()) {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	now := time.Now()
	if f.since != "" {
		if f.filter.Since, err = deadletters.ParseTime(f.since, now); err != nil {
			return fmt.Errorf("--since: %w", err)
		}
	}
	if f.until != "" {
		if f.filter.Until, err = deadletters.ParseTime(f.until, now); err != nil {
			return fmt.Errorf("--until: %w", err)
		}
		if !f.filter.Since.Before(f.filter.Until) {
			return errors.New("--since must be earlier than --until")
		}
	}
	f.filter.Offsets = nil
	for _, text := range f.offsets {
		offsets, err := deadletters.ParseOffsets(text)
		if err != nil {
			return fmt.Errorf("--offset: %w", err)
		}
		f.filter.Offsets = append(f.filter.Offsets, offsets)
	}
	if slices.Contains(f.filter.Causes, "") {
		return errors.New("--cause is empty; give it a value, or leave it out")
	}
	if f.filter.Pending && f.filter.Dismissed {
		return errors.New("no letter is both --pending and --dismissed; give one of them")
	}
	if f.patience <= 0 {
		return errors.New("--retry-for must be more than 0s")
	}
	return nil
}

// dlqTarget is the DLQ that a command works on.
type dlqTarget struct {
	*deadletters.Queue
	cfg       *config.Config
	connector config.Connector
}

// open connects to the DLQ. It needs neither the sink's secrets nor its plugin, so letters can be
// read on a machine that has neither.
func (f *dlqFlags) open(command *cobra.Command, args []string) (dlqTarget, error) {
	return f.openWith(command, args, supervisor.Setup{}, false)
}

func (f *dlqFlags) openWith(command *cobra.Command, args []string, setup supervisor.Setup, withSink bool) (target dlqTarget, err error) {
	if err := f.parse(command); err != nil {
		return target, exitError{exitUsage, err.Error()}
	}
	target.cfg, target.connector, err = setup.LoadOne(command.Context(), *f.path, withSink, func(cfg *config.Config) (config.Connector, error) {
		chosen, err := chooseDLQConnector(cfg, args)
		if err != nil {
			err = exitError{exitUsage, err.Error()}
		}
		return chosen, err
	})
	if err != nil {
		return target, err
	}
	stderr := command.ErrOrStderr()
	target.Queue, err = deadletters.Open(command.Context(), deadletters.Spec{
		Kafka: target.cfg.KafkaOf(target.connector), Connector: target.connector, Patience: f.patience,
		Log:      slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Note:     func(note string) { fmt.Fprintln(stderr, "note:", terminalText(note)) },
		Progress: dlqProgress(stderr),
	})
	return target, terminalError(err)
}

func connectorsWithDLQ(cfg *config.Config) (names []string) {
	for _, c := range cfg.Connectors {
		if c.DLQ.Topic != "" {
			names = append(names, c.Name)
		}
	}
	return names
}

func chooseDLQConnector(cfg *config.Config, args []string) (config.Connector, error) {
	names := connectorsWithDLQ(cfg)
	choices := cmp.Or(strings.Join(names, ", "), "none")
	switch {
	case len(args) == 0 && len(names) == 0:
		return config.Connector{}, errors.New("no connector in the file has a DLQ; set dlq.topic")
	case len(args) == 0 && len(names) > 1:
		return config.Connector{}, fmt.Errorf("several connectors have a DLQ; name one of %s", choices)
	case len(args) == 0:
		args = names
	}
	index := slices.IndexFunc(cfg.Connectors, func(c config.Connector) bool { return c.Name == args[0] })
	switch {
	case index < 0:
		return config.Connector{}, fmt.Errorf("the file has no connector %q; those with a DLQ: %s", args[0], choices)
	case cfg.Connectors[index].DLQ.Topic == "":
		return config.Connector{}, fmt.Errorf("connector %s has no DLQ; set dlq.topic", args[0])
	}
	return cfg.Connectors[index], nil
}

// dlqProgress prints at most one line per interval, and none for work that ends sooner.
func dlqProgress(out io.Writer) func(stage string, done, total int64) {
	last := time.Now()
	return func(stage string, done, total int64) {
		if time.Since(last) >= dlqProgressInterval {
			last = time.Now()
			fmt.Fprintf(out, "%s: %d of %d (%d%%)\n", stage, done, total, 100*done/max(total, 1))
		}
	}
}
