package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/runtime/internal/admin"
	"github.com/holdfast-sink/holdfast/runtime/internal/deadletters"
)

func offsetsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "offsets CONNECTOR [--to WHERE]",
		Short: "Show a connector's offsets, or move them",
		Long: `Show each partition's commit, start, end and lag.

With --to, the worker stops the connector on its whole fleet, moves the offsets,
and puts it back as it was. It finishes even if this command is interrupted.
Records that a move passes over are never delivered, so try --dry-run first.

Exit codes: 0 done; 1 refused, or moved but perhaps still stopped; 2 a wrong
command line; 3 the worker does not answer, or denies access.`,
		Example: "  holdfast offsets orders\n  holdfast offsets orders --to 2h --dry-run\n  holdfast offsets orders --topic orders --partition 3 --to 1042",
		Args:    cobra.ExactArgs(1),
	}
	flags := addWorkerFlags(command)
	command.ValidArgsFunction = flags.completeConnectors
	var move admin.Move
	command.Flags().StringVar(&move.To, "to", "", "`where` to move: earliest, latest, an offset, a time ago (90m, 7d) or an RFC 3339 time")
	command.Flags().StringSliceVar(&move.Topics, "topic", nil, "only these `topics`")
	command.Flags().Int32SliceVar(&move.Partitions, "partition", nil, "only these `partitions`")
	command.Flag("partition").DefValue = "" // or the help shows []
	command.Flags().BoolVar(&move.DryRun, "dry-run", false, "show the move, and stop and change nothing")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := completeMove(command, &move); err != nil {
			return exitError{exitUsage, err.Error()}
		}
		offsets, err := askOffsets(flags, args[0], move)
		if err != nil {
			return err
		}
		if *flags.asJSON {
			err = printTerminalJSON(command.OutOrStdout(), offsets)
		} else {
			err = printOffsets(command.OutOrStdout(), offsets, move.To != "")
		}
		if offsets.Unrestored != "" {
			return errors.New("the offsets have moved, but " + terminalText(offsets.Unrestored))
		}
		return err
	}
	return command
}

// completeMove turns a time ago into a time. It refuses an empty --topic, which is most often an
// unset shell variable, and would choose every topic.
func completeMove(command *cobra.Command, move *admin.Move) error {
	_, notOffset := strconv.ParseUint(move.To, 10, 63)
	switch given := command.Flags().Changed; {
	case given("topic") && (len(move.Topics) == 0 || slices.Contains(move.Topics, "")):
		return errors.New("--topic is empty; give it a value, or leave it out")
	case !given("to") && move.DryRun:
		return errors.New("--dry-run is about a move; say where with --to")
	case !given("to"), move.To == "earliest", move.To == "latest", notOffset == nil:
		return nil
	}
	at, err := deadletters.ParseTime(move.To, time.Now())
	if err != nil {
		return fmt.Errorf("--to takes earliest, latest, an offset or a time, and %w", err)
	}
	move.To = at.Format(time.RFC3339Nano)
	return nil
}

func askOffsets(flags workerFlags, name string, move admin.Move) (offsets admin.Offsets, err error) {
	ctx := flags.command.Context()
	client, _, err := flags.status(ctx, name)
	if err != nil {
		return offsets, err
	}
	path := "v1/connectors/" + url.PathEscape(name) + "/offsets"
	if move.To == "" {
		err = client.call(ctx, http.MethodGet, path, nil, &offsets)
		offsets.Partitions = slices.DeleteFunc(offsets.Partitions, func(p admin.PartitionOffset) bool {
			return move.Topics != nil && !slices.Contains(move.Topics, p.Topic) || move.Partitions != nil && !slices.Contains(move.Partitions, p.Partition)
		})
	} else {
		err = client.await(flags.command, http.MethodPost, path, move, &offsets)
	}
	coded, _ := errors.AsType[exitError](err)
	switch {
	case errors.Is(err, errNoSuchRoute):
		err = errors.New("the worker is too old for holdfast offsets; upgrade it, or use Connect's routes at /connectors/NAME/offsets")
	case err != nil && move.To != "" && !move.DryRun && (ctx.Err() != nil || coded.code == exitUnreachable):
		err = fmt.Errorf("%w\nA worker finishes a move that it has begun. Check with holdfast offsets and holdfast status", err)
	}
	return offsets, err
}

func printOffsets(out io.Writer, offsets admin.Offsets, moving bool) error {
	table := newTable(out)
	if fmt.Fprint(table, "PARTITION\tCOMMITTED\tSTART\tEND\tLAG"); moving {
		fmt.Fprint(table, "\tTO\tSKIPPED\tREPEATED")
	}
	fmt.Fprintln(table)
	var lag, skipped, repeated int64
	for _, p := range offsets.Partitions {
		committed := "none"
		if p.Committed != nil {
			committed = fmt.Sprint(*p.Committed)
		}
		if p.OutsideLog {
			committed += " (not in the log)"
		}
		if fmt.Fprintf(table, "%s/%d\t%s\t%d\t%d\t%d", terminalText(p.Topic), p.Partition, committed, p.Start, p.End, p.Lag); p.To != nil {
			fmt.Fprintf(table, "\t%d\t%d\t%d", *p.To, p.Skipped, p.Repeated)
		}
		fmt.Fprintln(table)
		lag, skipped, repeated = lag+p.Lag, skipped+p.Skipped, repeated+p.Repeated
	}
	if err := table.Flush(); err != nil {
		return err
	}

	partitions, will := english.Plural(len(offsets.Partitions), "partition", ""), "will"
	switch {
	case !moving:
		printTerminalLine(out, "%s: lag %d in %s, in the group %s", offsets.Connector, lag, partitions, offsets.Group)
	case offsets.Moved:
		printTerminalLine(out, "%s: moved %s", offsets.Connector, partitions)
	default:
		will = "would"
		printTerminalLine(out, "%s: dry run: would move %s; nothing has changed", offsets.Connector, partitions)
	}
	if skipped > 0 {
		fmt.Fprintf(out, "WARNING: up to %s %s be SKIPPED, and go neither to the sink nor to the DLQ\n", english.Plural(int(skipped), "record", ""), will)
	}
	if repeated > 0 {
		fmt.Fprintf(out, "WARNING: up to %s %s be DELIVERED AGAIN\n", english.Plural(int(repeated), "record", ""), will)
	}
	for _, notice := range offsets.Notices {
		printTerminalLine(out, "note: %s", notice)
	}
	return nil
}
