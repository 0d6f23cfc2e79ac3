package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func skipCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "skip CONNECTOR {TOPIC/PARTITION --offset N | --held}",
		Short: "Send the record that blocks a partition to the DLQ",
		Long: `Send the record at a partition's held offset to the DLQ, so that the partition
moves on. Nothing is skipped unless --offset is the held offset, or the start of
a failing batch. Without --offset, it only names what it would skip.

With --held, end the hold of a connector whose records are all being rejected.
They are tried again, and go to the DLQ if they are still rejected. So do
further records that are rejected for the same cause.

In a fleet, a skip goes to the partition's owner, and --held to every worker.

Exit codes: 0 skipped, or to be skipped if the write under way fails; 1 refused
or not confirmed, by any worker; 2 a wrong command line, or no --offset; 3 the
worker does not answer, or denies access.`,
		Example: "  holdfast skip orders orders/3 --offset 1042\n  holdfast skip orders --held",
	}
	flags := addWorkerFlags(command)
	offset := command.Flags().Int64("offset", 0, "the held offset, as a guard against skipping anything else")
	batch := command.Flags().Bool("batch", false, "skip the record's whole batch")
	command.ValidArgsFunction = flags.completeSkip
	held := command.Flags().Bool("held", false, "let the records through that are held for an outage")
	command.Args = func(command *cobra.Command, args []string) error {
		if !*held {
			return cobra.ExactArgs(2)(command, args)
		}
		if len(args) != 1 || *batch || command.Flag("offset").Changed {
			return exitError{exitUsage, "--held is about a whole connector, so give its name alone"}
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		client, worker, err := flags.status(command.Context(), args[0])
		if err != nil {
			return err
		}
		c, out := worker.Connectors[0], command.OutOrStdout()
		request := status.Skip{Held: true}
		var body any = map[string]bool{"held": true}
		if !*held {
			if request, err = planSkip(command, c, args[1], status.Skip{Offset: *offset, Batch: *batch}, *flags.asJSON); err != nil {
				return err
			}
			body = request
		}
		var skipped status.SkipAnswer
		if err := client.await(command, http.MethodPost, connectorPath(c.Name, "skip"), body, &skipped); err != nil {
			return err
		}
		return printSkipped(out, request, skipped, *flags.asJSON)
	}
	return command
}

// planSkip completes a request and says what it would skip. Without --offset, it then fails.
func planSkip(command *cobra.Command, c status.Connector, label string, request status.Skip, quiet bool) (status.Skip, error) {
	p, err := partitionToSkip(c, label)
	if err != nil {
		return request, errors.New(terminalText(err.Error()))
	}
	request.Topic, request.Partition = p.Topic, p.Partition
	guarded := command.Flag("offset").Changed // the worker refuses an offset that is neither held nor failing
	if !quiet && (!guarded || request.Offset == p.Hold.Offset) {
		printSkipPlan(command.OutOrStdout(), c, p, request.Batch)
	}
	if !guarded {
		return request, exitError{exitUsage, fmt.Sprintf("nothing was skipped; to go ahead, add --offset %d", p.Hold.Offset)}
	}
	return request, nil
}

func printSkipped(out io.Writer, request status.Skip, skipped status.SkipAnswer, asJSON bool) (err error) {
	switch {
	case asJSON && request.Held:
		err = printTerminalJSON(out, struct {
			Held    bool             `json:"held"`
			Workers []status.Outcome `json:"workers,omitempty"`
		}{true, skipped.Workers})
	case asJSON:
		err = printTerminalJSON(out, struct {
			status.Skip
			status.SkipAnswer
		}{request, skipped})
	default:
		printWorkerOutcomes(out, "", skipped.Workers)
		if len(skipped.Workers) == 0 || slices.ContainsFunc(skipped.Workers, func(o status.Outcome) bool { return o.OK }) {
			fmt.Fprintln(out, afterSkip(request, skipped))
		}
	}
	if err == nil && !allOK(skipped.Workers) {
		return exitError{code: exitFailed}
	}
	return err
}

// afterSkip says what follows from a skip that a worker has accepted.
func afterSkip(request status.Skip, skipped status.SkipAnswer) string {
	const further = ` Records that are still rejected go to the DLQ.
Further rejections with the same cause go there too, unheld, until something succeeds.
With no witness, as under exactly_once, that lasts until none has come for an hour, or for dlq.hold_for if longer.`
	switch records := english.Plural(skipped.Records, "record", ""); {
	case request.Held && len(skipped.Workers) > 0:
		return "The hold is over on each worker that says so." + further
	case request.Held:
		return "The hold is over on this worker." + further
	case skipped.Pending:
		return fmt.Sprintf("The batch is being written. If that attempt fails, %s will go to the DLQ.", records)
	default:
		return fmt.Sprintf("Skipped %s. The partition moves on when the DLQ has acknowledged.", records)
	}
}

func partitionToSkip(c status.Connector, label string) (status.Partition, error) {
	at := slices.IndexFunc(c.Partitions, func(p status.Partition) bool { return partitionLabel(p) == label })
	switch {
	case c.DLQTopic == "":
		return status.Partition{}, fmt.Errorf("%s has no DLQ, so the record would be lost; set dlq.topic and reload", c.Name)
	case at < 0 && len(c.Tasks) > 0:
		return status.Partition{}, fmt.Errorf("no worker that reports to the fleet owns a TOPIC/PARTITION %q; holdfast why %s names the held ones", label, c.Name)
	case at < 0:
		return status.Partition{}, fmt.Errorf("this worker owns no TOPIC/PARTITION %q; holdfast why %s names the held ones and the other owners", label, c.Name)
	case c.Partitions[at].Hold == nil:
		return status.Partition{}, fmt.Errorf("%s is not held, so there is nothing to skip", label)
	}
	return c.Partitions[at], nil
}

func printSkipPlan(out io.Writer, c status.Connector, p status.Partition, batch bool) {
	what := "the record"
	if batch {
		what = fmt.Sprintf("the batch of %s", english.Plural(p.Hold.BatchRecords, "record", ""))
	}
	printTerminalLine(out, "To skip: %s at %s offset %d%s, into %s", what, partitionLabel(p), p.Hold.Offset, onWorker(p.Worker), c.DLQTopic)
	printTerminalLine(out, "It has been held for %s, and waits for %s", roundSeconds(p.Hold.Seconds), p.Hold.WaitingFor)
}

func (f workerFlags) completeSkip(command *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(given) == 0 {
		return f.completeConnectors(command, given, typed)
	}
	return f.completions(typed, func(worker status.Worker) (held []string) {
		for _, c := range worker.Connectors {
			for _, p := range c.Partitions {
				if len(given) == 1 && c.Name == given[0] && p.Hold != nil {
					held = append(held, partitionLabel(p))
				}
			}
		}
		return held
	})
}
