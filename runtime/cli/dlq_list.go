package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/runtime/internal/deadletters"
)

// causeWidth is how much of a message a table shows.
const causeWidth = 120

func dlqListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "list [CONNECTOR]",
		Short: "Count dead letters by cause",
		Long:  "Count dead letters by cause. Messages that differ only in numbers or ids are one cause.",
	}
	flags := addDLQFlags(command)
	addFateFlags(command, flags)
	command.RunE = func(command *cobra.Command, args []string) error {
		queue, err := flags.open(command, args)
		if err != nil {
			return err
		}
		defer queue.Close()
		summary, err := queue.Summarise(command.Context(), flags.filter)
		switch {
		case err != nil:
			return terminalError(err)
		case *flags.asJSON:
			return printTerminalJSON(command.OutOrStdout(), summary)
		}
		noteOtherConnectors(command.ErrOrStderr(), summary.Others)
		return printLetterSummary(command.OutOrStdout(), summary)
	}
	return command
}

func addFateFlags(command *cobra.Command, flags *dlqFlags) {
	command.Flags().BoolVar(&flags.filter.Pending, "pending", false, "only letters that have been neither replayed nor dismissed")
	command.Flags().BoolVar(&flags.filter.Dismissed, "dismissed", false, "only letters that have been dismissed")
}

func printLetterSummary(out io.Writer, s deadletters.Summary) error {
	fmt.Fprintf(out, "%s: %s in %s, %d replayed", s.Connector, english.Plural(int(s.Letters), "letter", ""), s.Topic, s.Replayed)
	if s.Corrected > 0 {
		fmt.Fprintf(out, " (%d with a corrected value)", s.Corrected)
	}
	fmt.Fprintf(out, ", %d dismissed, %d pending", s.Dismissed, s.Letters-s.Replayed-s.Dismissed)
	if s.Repeats > 0 {
		fmt.Fprintf(out, ", %d repeating an earlier letter's record", s.Repeats)
	}
	fmt.Fprintln(out)
	if s.Letters == 0 {
		return nil
	}
	table := newTable(out)
	fmt.Fprintln(table, "CAUSE\tLETTERS\tREPLAYED\tDISMISSED\tLAST\tKIND\tEXAMPLE")
	for _, g := range s.Causes {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\t%s\n", g.ID, g.Letters, g.Replayed, g.Dismissed, letterTime(g.Last), causeColumns(g))
	}
	return table.Flush()
}

// causeColumns returns two table columns: a group's kind, without any package name, and its
// message.
func causeColumns(g *deadletters.Group) string {
	kind, message := g.Kind[strings.LastIndex(g.Kind, ".")+1:], []rune(terminalText(g.Message))
	if g.Stage+g.Kind+g.Message == "" {
		message = []rune("(the letter does not say why it failed)")
	}
	if len(message) > causeWidth {
		message = append(message[:causeWidth], '…')
	}
	return terminalText(cmp.Or(kind, "-")) + "\t" + string(message)
}

func noteOtherConnectors(out io.Writer, others deadletters.Others) {
	var counts []string
	for _, name := range slices.Sorted(maps.Keys(others)) {
		counts = append(counts, fmt.Sprintf("%s (%d)", terminalText(name), others[name]))
	}
	if len(counts) > 0 {
		fmt.Fprintf(out, "note: left out the letters of other connectors: %s; see --any-connector\n", strings.Join(counts, ", "))
	}
}
