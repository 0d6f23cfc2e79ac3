package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// notesInOverview is the most lines on one connector in the status of a whole fleet.
const notesInOverview = 6

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [CONNECTOR...]",
		Short: "Show the connectors of a running worker, or of its fleet",
		Long: `Show each connector's state, rate, lag, oldest unsettled record and dead letters.
In a fleet these are sums over its workers. A connector has a row for each
worker if you name it, or if its state is not the same on all.

Exit codes: 0 all is well; 1 a connector is failed, stalled or holding, a config
file has a problem, a worker is silent, or the fleet's topic cannot be used; 2 a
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
			err = printWorkerStatus(command.OutOrStdout(), worker, len(names) > 0)
		}
		if err == nil && inTrouble(worker, len(names) > 0) {
			return exitError{code: exitFailed}
		}
		return err
	}
	return command
}

// inTrouble leaves out faults in config files if connectors were named, as those may be other teams'.
func inTrouble(worker status.Worker, named bool) bool {
	return slices.ContainsFunc(worker.Connectors, func(c status.Connector) bool { return c.Condition.Troubled() }) ||
		!named && len(configProblems(worker)) > 0 || len(fleetTroubles(worker.Fleet)) > 0
}

// printWorkerStatus goes into more detail on connectors that were named.
func printWorkerStatus(out io.Writer, worker status.Worker, named bool) error {
	if err := printConnectorTable(out, worker.Connectors, named); err != nil {
		return err
	}
	if worker.Fleet != nil {
		fmt.Fprintln(out)
		if err := printWorkerTable(out, worker); err != nil {
			return err
		}
	}
	for _, c := range worker.Connectors {
		notes := connectorNotes(c, worker.Now)
		if shown := notesInOverview - 1; worker.Fleet != nil && !named && len(notes) > notesInOverview {
			notes = append(notes[:shown], fmt.Sprintf("holdfast status %s shows %d more lines", c.Name, len(notes)-shown))
		}
		if c.Condition == status.Stalled || c.Condition == status.Holding {
			notes = append(notes, "holdfast why "+c.Name+" says what it waits for")
		}
		printSection(out, c.Name, notes)
	}
	printWorkerTroubles(out, worker)
	return nil
}

// printSection prints nothing if there are no lines.
func printSection(out io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintln(out)
		printTerminalLine(out, "%s:", title)
	}
	for _, line := range lines {
		printTerminalLine(out, "  %s", line)
	}
}

func printConnectorTable(out io.Writer, connectors []status.Connector, named bool) error {
	rows := [][]string{{"CONNECTOR", "STATE", "PARTITIONS", "RECORDS/S", "LAG", "OLDEST UNSETTLED", "DELIVERED", "DEAD LETTERS", "DEDUPLICATED"}}
	for _, c := range connectors {
		rows = append(rows, connectorRow(c.Name, c))
		if !named && !tasksDisagree(c) {
			continue
		}
		for _, task := range c.Tasks {
			if task.Silent {
				rows = append(rows, []string{"  on " + task.Worker, "silent", "-", "-", "-", "-", "-", "-", "-"})
			} else {
				rows = append(rows, connectorRow("  on "+task.Worker, task.Connector))
			}
		}
	}
	// The last column appears only once there is something in it.
	if !slices.ContainsFunc(connectors, func(c status.Connector) bool { return c.Totals.Deduplicated > 0 }) {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	return printRows(out, rows)
}

func connectorRow(label string, c status.Connector) []string {
	oldest, partitions := "-", strconv.Itoa(len(c.Partitions))
	if c.OldestUnsettledSeconds > 0 {
		oldest = roundSeconds(c.OldestUnsettledSeconds)
	}
	if len(c.Tasks) > 0 && c.GroupPartitions > len(c.Partitions) {
		partitions += fmt.Sprintf(" of %d", c.GroupPartitions)
	}
	return []string{
		label, string(c.Condition), partitions, humanize.CommafWithDigits(c.Rate, 1), lagText(c), oldest,
		humanize.Comma(c.Totals.Delivered), humanize.Comma(c.Totals.DeadLettered), humanize.Comma(c.Totals.Deduplicated),
	}
}

// printRows prints a table, whatever its cells hold.
func printRows(out io.Writer, rows [][]string) error {
	table := newTable(out)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = terminalText(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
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
