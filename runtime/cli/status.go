package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// pluginLinesShown is how much of a plugin's last output the text shows.
const pluginLinesShown = 10

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [CONNECTOR...]",
		Short: "Show a running worker's connectors",
		Long: `Show each connector's state, rate, lag, oldest unsettled record and dead letters.

Exit codes: 0 all is well; 1 a connector is failed, stalled or holding; 2 a
wrong command line or admin section; 3 the worker does not answer, or denies
access.`,
	}
	flags := addWorkerFlags(command)
	command.ValidArgsFunction = flags.completeConnectors
	command.RunE = func(command *cobra.Command, names []string) error {
		_, worker, err := flags.status(command.Context(), names...)
		if err != nil {
			return err
		}
		if *flags.asJSON {
			err = printTerminalJSON(command.OutOrStdout(), worker)
		} else {
			err = printWorkerStatus(command.OutOrStdout(), worker)
		}
		if err == nil && slices.ContainsFunc(worker.Connectors, func(c status.Connector) bool { return c.Condition.Troubled() }) {
			return exitError{code: exitFailed}
		}
		return err
	}
	return command
}

func printWorkerStatus(out io.Writer, worker status.Worker) error {
	table := newTable(out)
	// The last column appears only once there is something in it.
	dedupes := slices.ContainsFunc(worker.Connectors, func(c status.Connector) bool { return c.Totals.Deduplicated > 0 })
	endRow := func(deduplicated string) {
		if dedupes {
			fmt.Fprint(table, "\t", deduplicated)
		}
		fmt.Fprintln(table)
	}
	fmt.Fprint(table, "CONNECTOR\tSTATE\tPARTITIONS\tRECORDS/S\tLAG\tOLDEST UNSETTLED\tDELIVERED\tDEAD LETTERS")
	endRow("DEDUPLICATED")
	for _, c := range worker.Connectors {
		oldest := "-"
		if c.OldestUnsettledSeconds > 0 {
			oldest = roundSeconds(c.OldestUnsettledSeconds)
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\t%s\t%s", terminalText(c.Name), terminalText(string(c.Condition)), len(c.Partitions),
			humanize.CommafWithDigits(c.Rate, 1), lagText(c), oldest, humanize.Comma(c.Totals.Delivered), humanize.Comma(c.Totals.DeadLettered))
		endRow(humanize.Comma(c.Totals.Deduplicated))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, c := range worker.Connectors {
		notes := connectorNotes(c, worker.Now)
		if c.Condition == status.Stalled || c.Condition == status.Holding {
			notes = append(notes, "holdfast why "+c.Name+" says what it waits for")
		}
		if len(notes) > 0 {
			fmt.Fprintln(out)
			printTerminalLine(out, "%s:", c.Name)
		}
		for _, note := range notes {
			printTerminalLine(out, "  %s", note)
		}
	}
	return nil
}

// lagText never gives a bare number for a lag that is old, or is not this worker's alone.
func lagText(c status.Connector) string {
	if c.LagAgeSeconds == nil {
		return "unknown"
	}
	var remarks []string
	if c.LagOfGroup {
		remarks = append(remarks, "group")
	}
	if c.LagStale {
		remarks = append(remarks, roundSeconds(*c.LagAgeSeconds)+" old")
	}
	if len(remarks) == 0 {
		return humanize.Comma(c.Lag)
	}
	return fmt.Sprintf("%s (%s)", humanize.Comma(c.Lag), strings.Join(remarks, ", "))
}

// connectorNotes lists what is wrong with a connector as a whole. now is the worker's clock.
func connectorNotes(c status.Connector, now time.Time) (notes []string) {
	if c.Error != "" {
		notes = append(notes, "failed: "+c.Error)
	}
	if c.Failure != nil {
		notes = append(notes, c.Outlook(now))
	}
	for _, outage := range c.Outages {
		notes = append(notes, fmt.Sprintf("holding for %s, as the %s rejects everything: %s", roundSeconds(outage.Seconds), outage.Source, outage.Cause))
	}
	for _, trouble := range c.Troubles {
		notes = append(notes, "retrying: "+trouble)
	}
	notes = append(notes, c.Notices...)
	if c.State == status.Paused && c.Condition.Troubled() {
		notes = append(notes, "it is also paused")
	}
	return append(notes, pluginNotes(c)...)
}

func pluginNotes(c status.Connector) (notes []string) {
	for i, instance := range c.Instances {
		if instance.Error != "" && c.Error == "" && c.State != status.Stopped {
			notes = append(notes, fmt.Sprintf("plugin process %d: %s", i, instance.Error))
		}
		if instance.LastExit == "" {
			continue
		}
		notes = append(notes, fmt.Sprintf("plugin process %d (restarts: %d) last ended: %s", i, instance.Restarts, instance.LastExit))
		for _, line := range instance.Stderr[max(len(instance.Stderr)-pluginLinesShown, 0):] {
			notes = append(notes, "  | "+line)
		}
		if more := len(instance.Stderr) - pluginLinesShown; more > 0 {
			notes = append(notes, fmt.Sprintf("  --json shows the %d lines before these", more))
		}
	}
	return notes
}
