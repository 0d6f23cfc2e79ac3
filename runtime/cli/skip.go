package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func skipCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "skip CONNECTOR TOPIC/PARTITION --offset N",
		Short: "Send the record that blocks a partition to the DLQ",
		Long: `Send the record at a partition's held offset to the DLQ, so that the partition
moves on. Nothing is skipped unless --offset is the held offset, or the start of
a failing batch. Without --offset, it only names what it would skip.

Exit codes: 0 skipped, or to be skipped if the write under way fails; 1 refused;
2 a wrong command line, or no --offset; 3 the worker does not answer, or denies
access.`,
		Example: "  holdfast skip orders orders/3 --offset 1042",
		Args:    cobra.ExactArgs(2),
	}
	flags := addWorkerFlags(command)
	offset := command.Flags().Int64("offset", 0, "the held offset, as a guard against skipping anything else")
	batch := command.Flags().Bool("batch", false, "skip the record's whole batch")
	command.ValidArgsFunction = flags.completeSkip
	command.RunE = func(command *cobra.Command, args []string) error {
		client, worker, err := flags.status(command.Context(), args[0])
		if err != nil {
			return err
		}
		c, out := worker.Connectors[0], command.OutOrStdout()
		p, err := partitionToSkip(c, args[1])
		if err != nil {
			return errors.New(terminalText(err.Error()))
		}
		request := status.Skip{Topic: p.Topic, Partition: p.Partition, Offset: p.Hold.Offset, Batch: *batch}
		guarded := command.Flag("offset").Changed
		if guarded {
			request.Offset = *offset // the worker refuses one that is neither held nor failing
		}
		if !*flags.asJSON && request.Offset == p.Hold.Offset {
			printSkipPlan(out, c, p, *batch)
		}
		if !guarded {
			return exitError{exitUsage, fmt.Sprintf("nothing was skipped; to go ahead, add --offset %d", request.Offset)}
		}

		var skipped status.Skipped
		if err := client.call(command.Context(), http.MethodPost, "v1/connectors/"+url.PathEscape(c.Name)+"/skip", request, &skipped); err != nil {
			return err
		}
		switch records := english.Plural(skipped.Records, "record", ""); {
		case *flags.asJSON:
			return printTerminalJSON(out, struct {
				status.Skip
				status.Skipped
			}{request, skipped})
		case skipped.Pending:
			fmt.Fprintf(out, "The batch is being written. If that attempt fails, %s will go to the DLQ.\n", records)
		default:
			fmt.Fprintf(out, "Skipped %s. The partition moves on when the DLQ has acknowledged.\n", records)
		}
		return nil
	}
	return command
}

func partitionToSkip(c status.Connector, label string) (status.Partition, error) {
	at := slices.IndexFunc(c.Partitions, func(p status.Partition) bool { return partitionLabel(p) == label })
	switch {
	case c.DLQTopic == "":
		return status.Partition{}, fmt.Errorf("%s has no DLQ, so the record would be lost; set dlq.topic and reload", c.Name)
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
	printTerminalLine(out, "To skip: %s at %s offset %d, into %s", what, partitionLabel(p), p.Hold.Offset, c.DLQTopic)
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
