package cli

import (
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// pluginLinesShown is how much of a plugin's last output the text shows.
const pluginLinesShown = 10

// connectorNotes lists what is wrong with a connector as a whole. now is the worker's clock.
func connectorNotes(c status.Connector, now time.Time) []string {
	var failures sharedLines
	tasks := reportingTasks(c)
	for _, task := range tasks {
		failures.add(task.Worker, failureNotes(task.Connector, now)...)
	}
	notes := failures.texts()
	for _, difference := range c.Differences {
		notes = append(notes, "configs differ: "+difference)
	}
	for _, trouble := range c.Troubles {
		notes = append(notes, "retrying: "+trouble)
	}
	notes = append(notes, c.Notices...)
	if c.State == status.Paused && c.Condition.Troubled() {
		notes = append(notes, "it is also paused")
	}
	for _, task := range tasks {
		notes = append(notes, pluginNotes(task)...)
	}
	return notes
}

func failureNotes(c status.Connector, now time.Time) (notes []string) {
	if c.Error != "" {
		notes = append(notes, "failed: "+c.Error)
	}
	if c.Failure != nil {
		notes = append(notes, c.Outlook(now))
	}
	for _, outage := range c.Outages {
		notes = append(notes, fmt.Sprintf("holding for %s, as the %s rejects everything: %s", roundSeconds(outage.Seconds), outage.Source, outage.Cause))
	}
	return notes
}

func pluginNotes(task status.Task) (notes []string) {
	for i, instance := range task.Instances {
		process := fmt.Sprintf("plugin process %d%s", i, onWorker(task.Worker))
		if instance.Error != "" && task.Error == "" && task.State != status.Stopped {
			notes = append(notes, process+": "+instance.Error)
		}
		if instance.LastExit == "" {
			continue
		}
		notes = append(notes, fmt.Sprintf("%s (restarts: %d) last ended: %s", process, instance.Restarts, instance.LastExit))
		for _, line := range instance.Stderr[max(len(instance.Stderr)-pluginLinesShown, 0):] {
			notes = append(notes, "  | "+line)
		}
		if more := len(instance.Stderr) - pluginLinesShown; more > 0 {
			notes = append(notes, fmt.Sprintf("  --json shows the %d lines before these", more))
		}
	}
	return notes
}
