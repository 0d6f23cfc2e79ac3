package cli

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/runtime/internal/deadletters"
)

func dlqDismissCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dismiss [CONNECTOR] {FILTER... | --all}",
		Short: "Give up on dead letters that cannot be mended",
		Long: `Give up on dead letters that cannot be mended. They no longer count as pending,
and a replay leaves them out. They stay in the DLQ, and dlq replay --dismissed
still sends them.`,
		Example: "  holdfast dlq dismiss orders --cause 5c1f09ab --dry-run",
	}
	flags := addDLQFlags(command)
	dryRun := command.Flags().Bool("dry-run", false, "count the letters, and dismiss none")
	all := command.Flags().Bool("all", false, "dismiss every pending letter")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := flags.parse(command); err != nil {
			return exitError{exitUsage, err.Error()}
		}
		if *all == flags.filter.Narrows() {
			return exitError{exitUsage, "choose the letters with filters, such as --cause, or give --all alone to dismiss every pending one"}
		}
		queue, err := flags.open(command, args)
		if err != nil {
			return err
		}
		defer queue.Close()
		dismissal, err := queue.Dismiss(command.Context(), flags.filter, *dryRun)
		switch {
		case err != nil && dismissal.Dismissed > 0 && !*dryRun:
			return fmt.Errorf("%w\nAt least %d letters were dismissed. To go on from here, run the command again", terminalError(err), dismissal.Dismissed)
		case err != nil:
			return terminalError(err)
		case !*all && dismissal.Dismissed+dismissal.AlreadyDismissed+dismissal.AlreadyReplayed == 0:
			fmt.Fprintln(command.ErrOrStderr(), "warning: no letter matches these filters; dlq list gives the causes, and dlq show the origins")
		}
		if *flags.asJSON {
			return printTerminalJSON(command.OutOrStdout(), dismissal)
		}
		noteOtherConnectors(command.ErrOrStderr(), dismissal.Others)
		return printDismissal(command.OutOrStdout(), dismissal)
	}
	return command
}

func printDismissal(out io.Writer, d deadletters.Dismissal) error {
	letters := english.Plural(int(d.Dismissed), "letter", "")
	if d.DryRun {
		fmt.Fprintf(out, "%s: dry run: %s would be dismissed", d.Connector, letters)
	} else {
		fmt.Fprintf(out, "%s: %s dismissed", d.Connector, letters)
	}
	if d.AlreadyDismissed > 0 {
		fmt.Fprintf(out, ", %d dismissed before", d.AlreadyDismissed)
	}
	if d.AlreadyReplayed > 0 {
		fmt.Fprintf(out, ", %d left out as replayed", d.AlreadyReplayed)
	}
	if fmt.Fprintln(out); d.Dismissed == 0 {
		return nil
	}
	table := newTable(out)
	fmt.Fprintln(table, "CAUSE\tLETTERS\tRECORD\tKIND\tEXAMPLE")
	for _, g := range d.Causes {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", g.ID, g.Letters, terminalText(g.Example.String()), causeColumns(g))
	}
	return table.Flush()
}
