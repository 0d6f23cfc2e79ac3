package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/runtime/internal/deadletters"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// exitFailedAgain is for a replay that finished, but in which some letters failed again.
const exitFailedAgain = 4

func dlqReplayCommand(setup supervisor.Setup) *cobra.Command {
	command := &cobra.Command{
		Use:   "replay [CONNECTOR]",
		Short: "Send dead letters through the connector's decoding, transforms and sink",
		Long: `Send dead letters through the connector's decoding, transforms and sink.

Old records may overwrite newer ones at the destination. Nothing is written to
the source topic or the DLQ. Kafka keeps which letters were replayed, so the
next replay takes only the others. Dismissed letters are left out.

With --value, one letter is sent with a corrected value. For Avro and Protobuf
that is JSON, as dlq show --value prints it.

The exit code is 4 if some letters failed again, and 1 if the replay stopped early.`,
		Example: "  holdfast dlq replay orders --since 2h\n  holdfast dlq replay orders --partition 3 --offset 1042 --value mended.json",
	}
	flags, value := addDLQFlags(command), addValueFlags(command)
	var request deadletters.Request
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "decode, transform and merge, but write and remember nothing")
	command.Flags().BoolVar(&request.Again, "again", false, "forget that the selected letters were replayed, and replay them again")
	command.Flags().BoolVar(&flags.filter.Dismissed, "dismissed", false, "replay the letters that have been dismissed, and no others")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if request.Again && flags.filter.Dismissed {
			return exitError{exitUsage, "--again is for replayed letters, and --dismissed for dismissed ones; give one of them"}
		}
		if request.Correction, err = value.read(command); err != nil {
			return exitError{exitUsage, err.Error()}
		}
		queue, err := flags.openWith(command, args, setup, !request.DryRun)
		if err != nil {
			return err
		}
		defer queue.Close()
		if err := checkDLQTransforms(queue, setup.Parts); err != nil {
			return err
		}
		if request.Source, err = setup.Source(queue.cfg, queue.connector.Sink.Plugin); err != nil && !request.DryRun {
			return exitError{exitUsage, err.Error()}
		}
		request.Parts, request.Filter, request.Memory = setup.Parts, flags.filter, int64(queue.cfg.MemoryLimit)
		return replayLetters(command, queue, request, *flags.asJSON)
	}
	return command
}

// keepsNewer reports whether a sink is known to pass over a record that is older than what it has.
func keepsNewer(sink config.Sink) bool {
	is := func(key, word string) bool {
		text, _ := options.Text(sink.Config[key])
		return strings.EqualFold(text, word)
	}
	return sink.Plugin == "postgres" && (is("mode", "mirror") || is("versioning", "offset"))
}

func replayLetters(command *cobra.Command, queue dlqTarget, request deadletters.Request, asJSON bool) (err error) {
	stderr := command.ErrOrStderr()
	if !keepsNewer(queue.connector.Sink) {
		fmt.Fprintln(stderr, "warning: a replay writes old records, which may overwrite newer ones with the same key at the destination")
	}
	if queue.connector.Delivery.Guarantee == "exactly_once" {
		fmt.Fprintln(stderr, "warning: a replay is at least once, even for this connector: a kill or a retry may repeat a batch")
	}
	report, failure := queue.Replay(command.Context(), request)
	if report.KeptCorrected > 0 {
		fmt.Fprintf(stderr, "note: left out %s replayed with a corrected value, which is not kept; give it again with --again --value\n",
			english.Plural(int(report.KeptCorrected), "letter that was", "letters that were"))
	}
	if asJSON {
		err = printTerminalJSON(command.OutOrStdout(), report)
	} else if failure == nil || !report.Corrected {
		noteOtherConnectors(stderr, report.Others)
		err = printReplayReport(command.OutOrStdout(), report)
	}
	switch {
	case failure != nil:
		return replayStopped(failure, report)
	case err == nil && report.FailedAgain > 0:
		return exitError{code: exitFailedAgain}
	}
	return err
}

// checkDLQTransforms reports problems in the transforms with their lines in the config file, which
// the replay's own check does not know.
func checkDLQTransforms(queue dlqTarget, own parts.Set) error {
	index := slices.IndexFunc(queue.cfg.Connectors, func(c config.Connector) bool { return c.Name == queue.connector.Name })
	_, problems := prepare.Compile(queue.connector, own)
	if len(problems) == 0 {
		return nil
	}
	return locateInConnector(queue.cfg, index, problems)
}

func replayStopped(failure error, report deadletters.Report) error {
	switch why := letterError(failure); {
	case report.DryRun, report.Corrected:
		return why
	case report.Forgot:
		return fmt.Errorf("%w\nNo letter is lost. To go on from here, run the command without --again", why)
	default:
		return fmt.Errorf("%w\nNo letter is lost. To go on from here, run the command again", why)
	}
}

func printReplayReport(out io.Writer, r deadletters.Report) error {
	if r.DryRun {
		fmt.Fprintf(out, "%s: dry run: %d would be sent to the sink, %d would fail before it", r.Connector, r.Replayed, r.FailedAgain)
	} else {
		fmt.Fprintf(out, "%s: %d replayed, %d failed again", r.Connector, r.Replayed, r.FailedAgain)
	}
	for _, extra := range []struct {
		count int64
		what  string
	}{
		{r.Dropped, "dropped by a transform"}, {r.Deduplicated, "dropped by dedupe"}, {r.AlreadyReplayed, "replayed before"},
		{r.Repeats, "left out as repeats"}, {r.Dismissed, "left out as dismissed"},
	} {
		if extra.count > 0 {
			fmt.Fprintf(out, ", %d %s", extra.count, extra.what)
		}
	}
	fmt.Fprintln(out)
	if r.FailedAgain == 0 {
		return nil
	}
	if r.Corrected {
		printTerminalLine(out, "The corrected value failed, so the letter is as it was: %s", r.Failures[0].Message)
		return nil
	}
	fmt.Fprintf(out, "These stay in %s, for a later replay:\n", r.Topic)
	table := newTable(out)
	fmt.Fprintln(table, "LETTERS\tRECORD\tKIND\tEXAMPLE")
	for _, g := range r.Failures {
		fmt.Fprintf(table, "%d\t%s\t%s\n", g.Letters, terminalText(g.Example.String()), causeColumns(g))
	}
	return table.Flush()
}
