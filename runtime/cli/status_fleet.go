package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
)

const problemsTitle = "Config problems, whose connectors are left as they were, or not started"

func scopeOf(worker status.Worker) string {
	if worker.Fleet != nil {
		return "fleet"
	}
	return "worker"
}

// onWorker is a phrase to append. It is empty outside a fleet, where a worker has no name.
func onWorker(name string) string {
	if name == "" {
		return ""
	}
	return " on " + name
}

// reportingTasks leaves out silent workers. If that leaves none, as outside a fleet, the connector is its own only task.
func reportingTasks(c status.Connector) []status.Task {
	if tasks := slices.DeleteFunc(slices.Clone(c.Tasks), func(task status.Task) bool { return task.Silent }); len(tasks) > 0 {
		return tasks
	}
	return []status.Task{{Connector: c}}
}

// tasksDisagree does not count a silent worker, which would set every connector apart at once.
func tasksDisagree(c status.Connector) bool {
	return slices.ContainsFunc(reportingTasks(c), func(task status.Task) bool { return task.Condition != c.Condition })
}

func printWorkerTable(out io.Writer, worker status.Worker) error {
	owned := map[string]int{}
	for _, c := range worker.Connectors {
		for _, p := range c.Partitions {
			owned[p.Worker]++
		}
	}
	rows := [][]string{{"WORKER", "REPORTED", "PARTITIONS", "UP", "VERSION", "ADMIN"}}
	for _, m := range worker.Fleet.Workers {
		reported, partitions, up := roundSeconds(m.AgeSeconds)+" ago", strconv.Itoa(owned[m.Worker]), roundSeconds(worker.Now.Sub(m.Started).Seconds())
		switch {
		case m.Silent:
			reported, partitions, up = reported+" (SILENT)", "-", "-"
		case m.Worker == worker.Fleet.Self:
			reported = "now (this one)"
		}
		rows = append(rows, []string{m.Worker, reported, partitions, up, m.Version, cmp.Or(m.Admin, "-")})
	}
	return printRows(out, rows)
}

// printWorkerTroubles prints what is wrong beyond any one connector.
func printWorkerTroubles(out io.Writer, worker status.Worker) {
	printSection(out, problemsTitle, configProblems(worker))
	if worker.Fleet != nil {
		printSection(out, "The fleet "+worker.Fleet.Name, fleetTroubles(worker.Fleet))
	}
}

func fleetTroubles(fleet *status.Fleet) (troubles []string) {
	if fleet == nil {
		return nil
	}
	advice := "; check that it runs and reaches Kafka"
	if fleet.Error != "" {
		advice = ", though it may be well"
		troubles = append(troubles, fmt.Sprintf("%s cannot use the topic %s, so what it tells of the others may be old: %s", fleet.Self, fleet.Topic, fleet.Error))
	}
	for _, m := range fleet.Workers {
		if m.Silent {
			troubles = append(troubles, fmt.Sprintf("%s has been silent for %s, and the sums leave it out%s", m.Worker, roundSeconds(m.AgeSeconds), advice))
		}
	}
	return troubles
}

// configProblems lists each problem once, however many workers have it.
func configProblems(worker status.Worker) []string {
	var lines sharedLines
	if worker.Fleet == nil {
		lines.addProblems("", worker.Problems)
		return lines.texts()
	}
	for _, m := range worker.Fleet.Workers {
		if !m.Silent {
			lines.addProblems(m.Worker, m.Problems)
		}
	}
	return lines.texts()
}

// sharedLines gathers what workers say, so that a line which several of them say is printed once.
type sharedLines struct {
	order  []string
	saidBy map[string][]string
}

func (s *sharedLines) add(worker string, lines ...string) {
	if s.saidBy == nil {
		s.saidBy = map[string][]string{}
	}
	for _, line := range lines {
		if s.saidBy[line] == nil {
			s.order = append(s.order, line)
		}
		if !slices.Contains(s.saidBy[line], worker) {
			s.saidBy[line] = append(s.saidBy[line], worker)
		}
	}
}

func (s *sharedLines) addProblems(worker string, problems []status.Problem) {
	for _, problem := range problems {
		s.add(worker, config.Error(problem).Error())
	}
}

// texts puts the workers' names, if they have any, before each line.
func (s *sharedLines) texts() (texts []string) {
	for _, line := range s.order {
		if workers := strings.Join(s.saidBy[line], ", "); workers != "" {
			line = "on " + workers + ": " + line
		}
		texts = append(texts, line)
	}
	return texts
}

func allOK(outcomes []status.Outcome) bool {
	return !slices.ContainsFunc(outcomes, func(o status.Outcome) bool { return !o.OK })
}

func printWorkerOutcomes(out io.Writer, indent string, outcomes []status.Outcome) {
	for _, o := range outcomes {
		printTerminalLine(out, "%s%s: %s", indent, o.Worker, outcomeText(o))
	}
}

func outcomeText(o status.Outcome) string {
	if o.OK {
		return o.Message
	}
	return "FAILED: " + o.Message
}
