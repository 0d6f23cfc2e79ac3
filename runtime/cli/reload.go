package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
)

const reloadProgressEvery = 3 * time.Second

func reloadCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reload",
		Short: "Have a running worker apply its changed config file",
		Long: `Have a worker read again the file that it was started with, as SIGHUP does.
Connectors whose settings or plugin binary changed drain and restart. If the
file has any problem, nothing changes.

With --wait it goes on until each connector that it started has delivered
records, has found none to deliver, or has failed. It also reports an unchanged
connector that is still failed. One that an operator has paused or stopped is
no failure.

Exit codes: 0 applied; 1 the worker is stopping or, with --wait, a connector
does not work; 2 the file has problems, or a wrong command line; 3 the worker
does not answer, or denies access.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := addWorkerFlags(command)
	wait := command.Flags().Bool("wait", false, "report whether the added and restarted connectors work, and any that is still failed")
	timeout := command.Flags().Duration("timeout", 30*time.Second, "the longest that --wait waits, once the file is applied")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *timeout <= 0 || command.Flag("timeout").Changed && !*wait {
			return exitError{exitUsage, "--timeout goes with --wait, and takes a duration above zero, such as 30s"}
		}
		client, err := flags.client()
		if err != nil {
			return err
		}
		var report reloadReport
		if report.Reloaded, err = awaitReload(command, client); err != nil {
			return explainRefusal(command, err, *flags.asJSON)
		}
		if *wait {
			if report.Outcomes, err = awaitOutcomes(command.Context(), client, report.Reloaded, *timeout); err != nil {
				return err
			}
		}
		if *flags.asJSON {
			err = printTerminalJSON(command.OutOrStdout(), report)
		} else {
			err = printReloaded(command.OutOrStdout(), report)
		}
		if err == nil && slices.ContainsFunc(report.Outcomes, func(o *outcome) bool { return !o.OK }) {
			return exitError{code: exitFailed}
		}
		return err
	}
	return command
}

// reloadReport has outcomes only with --wait.
type reloadReport struct {
	status.Reloaded
	Outcomes []*outcome `json:"outcomes,omitzero"`
}

// explainRefusal prints the file's problems, if err lists them.
func explainRefusal(command *cobra.Command, err error, asJSON bool) error {
	problems, refused := errors.AsType[config.Errors](err)
	switch {
	case !refused:
		return err
	case asJSON:
		return printProblems(command, problems)
	}
	for line := range strings.SplitSeq(problems.Error(), "\n") {
		printTerminalLine(command.ErrOrStderr(), "%s", line)
	}
	return exitError{exitUsage, "the worker refused its config file, and nothing has changed"}
}

// awaitReload has no time limit of its own, since a drain may take all of
// shutdown_timeout. It gives up when the worker stops answering.
func awaitReload(command *cobra.Command, client *adminClient) (status.Reloaded, error) {
	var reloaded status.Reloaded
	done := make(chan error, 1)
	go func() { done <- client.send(command.Context(), http.MethodPost, "v1/reload", nil, &reloaded) }()
	for {
		select {
		case err := <-done:
			return reloaded, err
		case <-time.After(reloadProgressEvery):
		}
		worker, err := client.status(command.Context())
		if err != nil {
			select {
			case err := <-done: // the reload may have changed the token
				return reloaded, err
			case <-time.After(reloadProgressEvery):
				return status.Reloaded{}, err
			}
		}
		for _, c := range worker.Connectors {
			if c.State == status.Stopping {
				printTerminalLine(command.ErrOrStderr(), "%s is draining; unsettled records: %d", c.Name, c.Totals.Unsettled())
			}
		}
	}
}

func printReloaded(out io.Writer, reloaded reloadReport) error {
	table := newTable(out)
	fmt.Fprintln(table, "CONNECTOR\tCHANGE")
	list := func(change string, names []string) {
		for _, name := range names {
			fmt.Fprintf(table, "%s\t%s\n", terminalText(name), change)
		}
	}
	list("added", reloaded.Added)
	list("restarted", reloaded.Restarted)
	list("removed", reloaded.Removed)
	list("unchanged", reloaded.Unchanged)
	err := table.Flush()
	for _, o := range reloaded.Outcomes {
		condition := string(o.Condition)
		if o.Condition == status.Condition(status.Failed) && slices.Contains(reloaded.Unchanged, o.Name) {
			condition = "still failed"
		}
		printTerminalLine(out, "%s", strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", o.Name, condition, o.Detail), ": "))
		if o.outlook != "" {
			printTerminalLine(out, "  %s", o.outlook)
		}
	}
	if len(reloaded.NeedRestart) > 0 {
		printTerminalLine(out, "These take effect only when the worker restarts: %s", strings.Join(reloaded.NeedRestart, ", "))
	}
	return err
}
