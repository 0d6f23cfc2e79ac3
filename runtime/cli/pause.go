package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// control is a command that changes whether connectors run. Its verb is also the last part of its routes.
type control struct{ verb, done, short, long string }

var controls = []control{
	{"pause", "paused", "Have connectors read no more, until they are resumed", `A paused connector keeps its partitions, reads no more, and delivers what it has
read. In a fleet that holds for every worker, and outlasts their restarts.
Otherwise it lasts until the worker restarts, unless the file has paused: true.`},
	{"stop", "stopped", "Take connectors out of their groups, until they are resumed", `A stopped connector drains, ends its plugin and leaves its consumer group. The
worker runs on. In a fleet that holds for every worker, and outlasts their
restarts. Otherwise it lasts until the worker restarts.`},
	{"resume", "resumed", "Undo a pause or a stop", `Undo holdfast pause or holdfast stop. A connector that has paused: true in its
file stays paused until that is removed and the file is reloaded.`},
	{"restart", "restarted", "Drain connectors and start them again", `Drain a connector and start it again at once, with a new plugin process and its
secrets read again. One that is paused or stopped stays so. In a fleet it
restarts on every worker or, with --failed, on those where it has failed.`},
}

const controlExitCodes = `

Exit codes: 0 done by every worker, or --failed found nothing; 1 refused or not
confirmed, by any worker; 2 a wrong command line or admin section; 3 the worker
does not answer, or denies access.`

// controlled is what came of a control for one connector.
type controlled struct {
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Error is why the worker that was called refused it.
	Error string `json:"error,omitempty"`
	status.Changed
}

func controlCommands() (commands []*cobra.Command) {
	for _, c := range controls {
		commands = append(commands, c.command())
	}
	return commands
}

func (c control) command() *cobra.Command {
	command := &cobra.Command{Use: c.verb + " {CONNECTOR... | --failed}", Short: c.short, Long: c.long + controlExitCodes}
	flags := addWorkerFlags(command)
	onlyFailed := command.Flags().Bool("failed", false, c.verb+" all connectors that have failed or, of the named ones, only those")
	command.ValidArgsFunction = flags.completeConnectors
	command.Args = func(_ *cobra.Command, names []string) error {
		if len(names) == 0 && !*onlyFailed {
			return fmt.Errorf("name the connectors to %s, or give --failed for all that have failed", c.verb)
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, names []string) error {
		client, worker, err := flags.status(command.Context(), names...)
		if err != nil {
			return err
		}
		if *onlyFailed {
			worker.Connectors = slices.DeleteFunc(worker.Connectors, func(c status.Connector) bool { return !failedAnywhere(c) })
		}
		return c.run(flags, client, worker, *onlyFailed)
	}
	return command
}

func failedAnywhere(c status.Connector) bool {
	return slices.ContainsFunc(reportingTasks(c), func(task status.Task) bool { return task.State == status.Failed })
}

// run goes on to the next connector after a refusal, but not once the worker is out of reach.
func (c control) run(flags workerFlags, client *adminClient, worker status.Worker, onlyFailed bool) (err error) {
	out, results := flags.command.OutOrStdout(), []controlled{}
	for _, name := range connectorNamesOf(worker) {
		changed, refusal := c.apply(flags.command, client, worker.ID, name, onlyFailed)
		if _, outOfReach := errors.AsType[exitError](refusal); outOfReach {
			err = refusal
			break
		}
		result := controlled{Name: name, OK: refusal == nil && allOK(changed.Workers), Changed: changed}
		if refusal != nil {
			result.Error, result.Workers = refusal.Error(), []status.Outcome{}
		}
		if !result.OK {
			err = exitError{code: exitFailed}
		}
		if results = append(results, result); !*flags.asJSON {
			c.print(out, result)
		}
	}
	if *flags.asJSON {
		return errors.Join(err, printTerminalJSON(out, results))
	}
	if len(worker.Connectors) == 0 {
		fmt.Fprintf(out, "None has failed, so nothing was %s.\n", c.done)
	}
	return err
}

func (c control) apply(command *cobra.Command, client *adminClient, workerID, name string, onlyFailed bool) (changed status.Changed, err error) {
	query, connectMethod, connectQuery := "", http.MethodPut, ""
	if c.verb == "restart" {
		if connectMethod = http.MethodPost; onlyFailed {
			query, connectQuery = "?only_failed=true", "?onlyFailed=true"
		}
	}
	err = client.await(command, http.MethodPost, connectorPath(name, c.verb)+query, nil, &changed)
	if !errors.Is(err, errNoSuchRoute) {
		return changed, err
	}
	// An older worker has only Kafka Connect's route.
	if err := client.await(command, connectMethod, "connectors/"+url.PathEscape(name)+"/"+c.verb+connectQuery, nil, nil); err != nil {
		return changed, err
	}
	return status.Changed{
		Workers: []status.Outcome{{Worker: workerID, OK: true, Message: c.done}},
		Notices: []string{"this worker is of an older release: it tells no other worker, and forgets a pause or a stop when it restarts"},
	}, nil
}

func (c control) print(out io.Writer, result controlled) {
	if result.Error != "" {
		printTerminalLine(out, "%s: FAILED: %s", result.Name, result.Error)
		return
	}
	printTerminalLine(out, "%s:", result.Name)
	printWorkerOutcomes(out, "  ", result.Workers)
	for _, notice := range result.Notices {
		printTerminalLine(out, "  %s", notice)
	}
}
