package cli

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// whysAtOnce is how many connectors are asked about in parallel. While Kafka is down, each request
// waits for a timeout.
const whysAtOnce = 16

func whyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "why [CONNECTOR...]",
		Short: "Explain each held offset",
		Long: `For each held partition, show the offset, its batch, what it waits for and for
how long, how many records wait behind it, and what would help. In a fleet it
covers every worker's partitions, and names the worker that holds each.

Exit codes: 0 the worker answered; 2 a wrong command line or admin section;
3 the worker does not answer, or denies access.`,
	}
	flags := addWorkerFlags(command)
	command.ValidArgsFunction = flags.completeConnectors
	command.RunE = func(command *cobra.Command, names []string) error {
		client, worker, err := flags.status(command.Context(), names...)
		if err != nil {
			return err
		}
		whys := make([]status.Why, len(worker.Connectors))
		var asking errgroup.Group
		asking.SetLimit(whysAtOnce)
		for i, c := range worker.Connectors {
			asking.Go(func() error {
				defer completeOlder(&whys[i].Connector)
				return client.call(command.Context(), http.MethodGet, connectorPath(c.Name, "why"), nil, &whys[i])
			})
		}
		if err := asking.Wait(); err != nil {
			return err
		}
		out := command.OutOrStdout()
		if *flags.asJSON {
			return printTerminalJSON(out, whys)
		}
		for i, why := range whys {
			if i > 0 {
				fmt.Fprintln(out)
			}
			printWhy(out, why, len(names) > 0)
		}
		printWorkerTroubles(out, worker)
		return nil
	}
	return command
}

func printWhy(out io.Writer, why status.Why, named bool) {
	printTerminalLine(out, "%s: %s", why.Name, holdSummary(why.Connector))
	if named || tasksDisagree(why.Connector) {
		printTaskSummaries(out, why.Tasks)
	}
	for _, note := range connectorNotes(why.Connector, why.Now) {
		printTerminalLine(out, "  %s", note)
	}
	if why.State == status.Paused || why.State == status.Stopped {
		printTerminalLine(out, "  it reads nothing until holdfast resume %s", why.Name)
	}
	printPace(out, why.Connector, "")
	for _, task := range why.Tasks {
		if !task.Silent {
			printPace(out, task.Connector, task.Worker)
		}
	}
	printBatchesClosed(out, why.Totals.BatchesClosed)
	printOutcomes(out, why.Totals)
	if why.SpooledBytes > 0 {
		printTerminalLine(out, "  it holds %s in the spool, and %s in memory", bytesText(why.SpooledBytes), bytesText(why.BufferedBytes))
	}
	for _, last := range why.HeldAtFailure {
		printTerminalLine(out, "  when it failed%s, %s/%d was at offset %d, waiting for %s",
			onWorker(last.Worker), last.Topic, last.Partition, last.Hold.Offset, last.Hold.WaitingFor)
	}

	// Stalled partitions are printed last, so that they stay on the screen.
	for _, stalled := range []bool{false, true} {
		for _, p := range heldPartitions(why.Connector) {
			if p.Stalled == stalled {
				fmt.Fprintln(out)
				printHold(out, p)
			}
		}
	}
	for _, outage := range why.Outages {
		printOutage(out, why.Name, outage)
	}
	if len(why.HotKeys) > 0 {
		fmt.Fprintln(out, "\n  Hot keys, each limited to one batch at a time; a higher aggregation.max_records would help:")
	}
	for _, hot := range why.HotKeys {
		printTerminalLine(out, "    %s in %s: %s records waiting", hot.Key, hot.Topic, humanize.Comma(hot.Waiting))
	}
	printOtherOwners(out, why)
}

func heldPartitions(c status.Connector) []status.Partition {
	return slices.DeleteFunc(slices.Clone(c.Partitions), func(p status.Partition) bool { return p.Hold == nil })
}

func holdSummary(c status.Connector) string {
	return fmt.Sprintf("%s; %d of %s held; lag %s", c.Condition, len(heldPartitions(c)), english.Plural(len(c.Partitions), "partition", ""), lagText(c))
}

func printTaskSummaries(out io.Writer, tasks []status.Task) {
	for _, task := range tasks {
		if task.Silent {
			printTerminalLine(out, "  on %s: silent; it was %s %s ago", task.Worker, task.Condition, roundSeconds(task.AgeSeconds))
		} else {
			printTerminalLine(out, "  on %s: %s; as of %s ago", task.Worker, holdSummary(task.Connector), roundSeconds(task.AgeSeconds))
		}
	}
}

func printOutage(out io.Writer, connector string, outage status.Outage) {
	until := "the " + outage.Source + " recovers, however long that takes: it now rejects even what it took before"
	if outage.SecondsLeft != nil {
		limit := "dlq.hold_for"
		if outage.Source == "sink" { // give_up_after is about writes
			limit += " or give_up_after"
		}
		until = fmt.Sprintf("anything succeeds, or for %s more (%s); what is still rejected then goes to the DLQ", roundSeconds(*outage.SecondsLeft), limit)
	}
	fmt.Fprintln(out)
	printTerminalLine(out, "  The %s's rejections%s look like an outage, so the records are retried and kept from the DLQ", outage.Source, onWorker(outage.Worker))
	printTerminalLine(out, "    held until   %s", until)
	printTerminalLine(out, "    what helps   mend the %s; or, if the records are at fault, holdfast skip %s --held", outage.Source, connector)
}

func printBatchesClosed(out io.Writer, counts map[status.CloseReason]int64) {
	var reasons []string
	for _, reason := range status.CloseReasons {
		if counts[reason] > 0 {
			reasons = append(reasons, fmt.Sprintf("%s %s", reason, humanize.Comma(counts[reason])))
		}
	}
	if len(reasons) > 0 {
		printTerminalLine(out, "  batches closed by: %s", strings.Join(reasons, ", "))
	}
}

// printOutcomes accounts for the records that were read, if a strategy, a transform or dedupe kept some from the sink.
func printOutcomes(out io.Writer, t status.Totals) {
	if t.Replaced+t.Dropped+t.Deduplicated == 0 {
		return
	}
	var outcomes []string
	for _, outcome := range []struct {
		count int64
		what  string
	}{
		{t.Delivered, "delivered"}, {t.Replaced, "replaced or merged"}, {t.Dropped, "dropped"}, {t.Deduplicated, "deduplicated"},
		{t.DeadLettered, "dead-lettered"}, {t.Remembered, "settled earlier"}, {t.Abandoned, "abandoned"}, {t.Unsettled(), "unsettled"},
	} {
		if outcome.count > 0 {
			outcomes = append(outcomes, humanize.Comma(outcome.count)+" "+outcome.what)
		}
	}
	printTerminalLine(out, "  of %s records read: %s", humanize.Comma(t.Read), strings.Join(outcomes, ", "))
}

var readingPausedBy = map[string]string{
	"memory":     "the memory budget is full; a higher memory_limit would let it read on",
	"spool":      "the memory budget is full, and the spool takes no more",
	"read_ahead": "the partition has read as far ahead as it may",
	"metadata":   "the commit's metadata can remember no more settled records",
}

func printHold(out io.Writer, p status.Partition) {
	hold, verb := p.Hold, "held"
	if p.Stalled {
		verb = "STALLED"
	}
	printTerminalLine(out, "  %s is %s at offset %d%s, for %s", partitionLabel(p), verb, hold.Offset, onWorker(p.Worker), roundSeconds(hold.Seconds))
	printTerminalLine(out, "    waiting for  %s", hold.WaitingFor)
	if hold.BatchID != "" {
		printTerminalLine(out, "    batch        %s, %s", hold.BatchID, english.Plural(hold.BatchRecords, "record", ""))
	}
	if hold.ClosedBy != "" {
		printTerminalLine(out, "    closed by    %s", hold.ClosedBy)
	}
	printTerminalLine(out, "    behind it    %s unsettled, %s settled, %s not yet read",
		humanize.Comma(hold.Behind), humanize.Comma(p.Settled), humanize.Comma(max(p.End-p.Position, 0)))
	if reason, paused := readingPausedBy[p.Paused]; paused {
		printTerminalLine(out, "    not reading  %s", reason)
	}
	printTerminalLine(out, "    what helps   %s", hold.Advice)
}

func partitionLabel(p status.Partition) string { return fmt.Sprintf("%s/%d", p.Topic, p.Partition) }

func printOtherOwners(out io.Writer, why status.Why) {
	byMember := map[string][]string{}
	for _, o := range why.Elsewhere {
		member := fmt.Sprintf("%s at %s", o.Member, strings.TrimPrefix(o.Host, "/"))
		byMember[member] = append(byMember[member], fmt.Sprintf("%s/%d", o.Topic, o.Partition))
	}
	if len(byMember) > 0 && len(why.Tasks) > 0 {
		fmt.Fprintln(out, "\n  Owned by workers that are silent or outside the fleet, and that only --admin reaches:")
	} else if len(byMember) > 0 {
		fmt.Fprintln(out, "\n  Owned by other workers; ask them with --admin:")
	}
	for _, member := range slices.Sorted(maps.Keys(byMember)) {
		printTerminalLine(out, "    %s: %s", member, strings.Join(byMember[member], ", "))
	}
}
