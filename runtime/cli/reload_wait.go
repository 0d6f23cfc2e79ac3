package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

const (
	outcomePollInterval = 200 * time.Millisecond
	// usualHandOver is how long a connector without partitions waits to be given some.
	usualHandOver = 5 * time.Second
)

// outcome is how a connector fares on one worker after a reload has started it, or has left it failed.
type outcome struct {
	Name string `json:"name"`
	// Worker is set in a fleet.
	Worker    string           `json:"worker,omitempty"`
	OK        bool             `json:"ok"`
	Condition status.Condition `json:"condition"`
	Detail    string           `json:"detail,omitempty"`

	// untouched says that the reload did not start it.
	untouched bool
	// outlook says what happens next, if it has failed.
	outlook string
	final   bool
	first   status.Connector
	trial   *supervisor.Trial
}

// inQuestion lists, for each worker, the connectors that a reload started, and the others that are failed.
func inQuestion(worker status.Worker, reloaded status.Reloaded) []*outcome {
	outcomes := []*outcome{}
	applied := appliedBy(reloaded)
	for _, member := range slices.Sorted(maps.Keys(applied)) {
		r := applied[member]
		for _, name := range slices.Concat(r.Added, r.Restarted) {
			outcomes = append(outcomes, &outcome{Name: name, Worker: member, Detail: "it has not been reported on since the reload"})
		}
		for _, name := range slices.Concat(r.Unchanged, r.Refused) {
			if task, _ := taskOn(worker, name, member); task.State == status.Failed {
				outcomes = append(outcomes, &outcome{Name: name, Worker: member, Condition: task.Condition, Detail: task.Error, untouched: true})
			}
		}
	}
	return outcomes
}

// taskOn finds a connector on one worker of a fleet. Without a member's name, it is the connector as a whole.
func taskOn(worker status.Worker, connector, member string) (task status.Task, found bool) {
	for _, c := range worker.Connectors {
		if c.Name != connector {
			continue
		}
		if member == "" {
			return status.Task{Connector: c}, true
		}
		if at := slices.IndexFunc(c.Tasks, func(t status.Task) bool { return t.Worker == member }); at >= 0 {
			return c.Tasks[at], true
		}
	}
	return status.Task{}, false
}

// awaitOutcomes follows connectors until each has shown whether it works, or the time is up.
func awaitOutcomes(ctx context.Context, client *adminClient, reloaded status.Reloaded, timeout time.Duration) (outcomes []*outcome, err error) {
	for applied := time.Now(); ; {
		waited := time.Since(applied)
		worker, err := client.status(ctx)
		if err != nil {
			return nil, err
		}
		if outcomes == nil {
			outcomes = inQuestion(worker, reloaded)
		}
		for _, o := range outcomes {
			switch task, found := taskOn(worker, o.Name, o.Worker); {
			case o.final, !found:
			case task.Silent:
				o.final, o.OK, o.Detail = true, false, "its worker has gone silent"
			case task.AgeSeconds <= waited.Seconds(): // an older report may be from before the reload
				o.observe(time.Now(), task.Connector)
				o.outlook = task.Outlook(worker.Now)
			}
		}
		if time.Since(applied) > timeout || !slices.ContainsFunc(outcomes, func(o *outcome) bool { return !o.final }) {
			return outcomes, nil
		}
		if !sleep.For(ctx, outcomePollInterval) {
			return nil, ctx.Err()
		}
	}
}

// observe takes the connector's next status. Until the outcome is final, it
// holds what to report if the time runs out.
func (o *outcome) observe(now time.Time, c status.Connector) {
	if o.trial == nil {
		o.first, o.trial = c, supervisor.NewTrial(c.Totals, usualHandOver, true)
	}
	o.Condition, o.OK, o.Detail = c.Condition, false, ""
	if f := c.Failure; f != nil {
		// A failure from before the reload shows until the new settings have proved themselves.
		o.final = o.first.Failure == nil || f.Manual || !f.NextAttempt.IsZero() || f.Attempts > o.first.Failure.Attempts
		if o.Detail = c.Error; !o.final {
			o.Detail = "nothing has been delivered since: " + c.Error
		}
		return
	}
	switch verdict := o.trial.Observe(now, c); {
	case c.State == status.Failed: // an older worker gives no Failure, and restarts nothing
		o.final, o.Detail = true, c.Error
	case c.State == status.Stopped, c.State == status.Paused && c.Ready:
		o.OK, o.final = true, true
	case verdict == supervisor.Moving:
		o.OK, o.final, o.Detail = true, true, "it has delivered records"
	case verdict == supervisor.Idle:
		o.OK, o.final, o.Detail = true, true, "it has nothing to deliver"
	default:
		o.Detail = firstTrouble(c)
		if o.OK = o.Detail == "" && c.Condition == status.Condition(status.Running); o.OK && c.Totals.Delivered == o.first.Totals.Delivered {
			// That is no fault while the records only wait for their buffers to close.
			o.OK = len(c.Partitions) > 0 && !slices.ContainsFunc(c.Partitions, func(p status.Partition) bool { return p.End < 0 || p.InFlight > 0 })
			o.Detail = "it has delivered nothing yet"
		}
	}
}

func firstTrouble(c status.Connector) string {
	if len(c.Outages) > 0 {
		return c.Outages[0].Cause
	}
	if len(c.Troubles) > 0 {
		return c.Troubles[0]
	}
	for _, instance := range c.Instances {
		if instance.Error != "" {
			return instance.Error
		}
	}
	return ""
}
