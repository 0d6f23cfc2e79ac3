package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
)

func reloadCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reload",
		Short: "Have a running worker, or its fleet, apply the changed config",
		Long: `Have a worker read again the file that it was started with, as SIGHUP does.
Connectors whose settings or plugin binary changed drain and restart. A problem
in an included file leaves that file's connectors as they were, and the rest is
applied. In a fleet every worker then reads its own files, unless the one that
was called has refused its config whole.

With --wait it goes on until each connector that it started has, on each worker,
delivered records, found none to deliver, or failed. It also reports an
unchanged connector that is still failed. One that an operator has paused or
stopped is no failure.

Exit codes: 0 applied; 1 applied only in part or not by every worker, the worker
is stopping or, with --wait, a connector does not work; 2 the config was refused
whole, or a wrong command line; 3 the worker does not answer, or denies access.`,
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
		if err := client.await(command, http.MethodPost, "v1/reload", nil, &report.Reloaded); err != nil {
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
		if err == nil && !report.ok() {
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

func (r reloadReport) ok() bool {
	return allOK(r.Workers) && len(r.problems()) == 0 && !slices.ContainsFunc(r.Outcomes, func(o *outcome) bool { return !o.OK })
}

// appliedBy returns what each worker that applied its file did. Outside a fleet, the one worker has no name.
func appliedBy(reloaded status.Reloaded) map[string]status.Reloaded {
	if len(reloaded.Workers) == 0 {
		return map[string]status.Reloaded{"": reloaded}
	}
	applied := map[string]status.Reloaded{}
	for _, o := range reloaded.Workers {
		if o.Reloaded != nil {
			applied[o.Worker] = *o.Reloaded
		}
	}
	return applied
}

func (r reloadReport) problems() []string {
	var lines sharedLines
	if len(r.Workers) == 0 {
		lines.addProblems("", r.Problems)
	}
	for _, o := range r.Workers {
		if lines.addProblems(o.Worker, o.Problems); o.Reloaded != nil {
			lines.addProblems(o.Worker, o.Reloaded.Problems)
		}
	}
	return lines.texts()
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

// change names the connectors that a reload treated alike.
type change struct {
	word  string
	names []string
}

func changesOf(r status.Reloaded) []change {
	return []change{{"added", r.Added}, {"restarted", r.Restarted}, {"removed", r.Removed}, {"refused", r.Refused}}
}

func printReloaded(out io.Writer, report reloadReport) error {
	rows := connectorChangeRows(report.Reloaded)
	if len(report.Workers) > 0 {
		rows = workerChangeRows(report.Workers)
	}
	err := printRows(out, rows)
	for _, o := range report.Outcomes {
		condition := string(o.Condition)
		if o.Condition == status.Condition(status.Failed) && o.untouched {
			condition = "still failed"
		}
		parts := slices.DeleteFunc([]string{o.Name + onWorker(o.Worker), condition, o.Detail}, func(part string) bool { return part == "" })
		printTerminalLine(out, "%s", strings.Join(parts, ": "))
		if o.outlook != "" {
			printTerminalLine(out, "  %s", o.outlook)
		}
	}
	var notes sharedLines
	applied := appliedBy(report.Reloaded)
	for _, worker := range slices.Sorted(maps.Keys(applied)) {
		if keys := applied[worker].NeedRestart; len(keys) > 0 {
			notes.add(worker, "These take effect only when the worker restarts: "+strings.Join(keys, ", "))
		}
		for _, warning := range applied[worker].Warnings {
			notes.add(worker, "warning: "+config.Error(warning).Error())
		}
	}
	for _, line := range notes.texts() {
		printTerminalLine(out, "%s", line)
	}
	printSection(out, problemsTitle, report.problems())
	return err
}

func connectorChangeRows(r status.Reloaded) [][]string {
	rows := [][]string{{"CONNECTOR", "CHANGE"}}
	for _, change := range append(changesOf(r), change{"unchanged", r.Unchanged}) {
		for _, name := range change.names {
			rows = append(rows, []string{name, change.word})
		}
	}
	return rows
}

func workerChangeRows(outcomes []status.Outcome) [][]string {
	rows := [][]string{{"WORKER", "CHANGE"}}
	for _, o := range outcomes {
		if o.Reloaded == nil {
			rows = append(rows, []string{o.Worker, outcomeText(o)})
			continue
		}
		var parts []string
		for _, change := range changesOf(*o.Reloaded) {
			if len(change.names) > 0 {
				parts = append(parts, change.word+" "+strings.Join(change.names, ", "))
			}
		}
		parts = append(parts, fmt.Sprintf("%d unchanged", len(o.Reloaded.Unchanged)))
		rows = append(rows, []string{o.Worker, strings.Join(parts, "; ")})
	}
	return rows
}
