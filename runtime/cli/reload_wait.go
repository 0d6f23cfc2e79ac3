package cli

import (
	"context"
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

// outcome is how a connector fares after a reload has started it, or has left it failed.
type outcome struct {
	Name      string           `json:"name"`
	OK        bool             `json:"ok"`
	Condition status.Condition `json:"condition"`
	Detail    string           `json:"detail,omitempty"`

	// outlook says what happens next, if it has failed.
	outlook string
	final   bool
	first   status.Connector
	trial   *supervisor.Trial
}

// inQuestion names the connectors that a reload started, and the unchanged ones that are failed.
func inQuestion(ctx context.Context, client *adminClient, reloaded status.Reloaded) ([]string, error) {
	names := slices.Concat(reloaded.Added, reloaded.Restarted)
	worker, err := client.status(ctx)
	for _, c := range worker.Connectors {
		if c.State == status.Failed && slices.Contains(reloaded.Unchanged, c.Name) {
			names = append(names, c.Name)
		}
	}
	return names, err
}

// awaitOutcomes follows connectors until each has shown whether it works, or the time is up.
func awaitOutcomes(ctx context.Context, client *adminClient, reloaded status.Reloaded, timeout time.Duration) ([]*outcome, error) {
	names, err := inQuestion(ctx, client, reloaded)
	if err != nil {
		return nil, err
	}
	outcomes := make([]*outcome, len(names))
	for i, name := range names {
		outcomes[i] = &outcome{Name: name}
	}
	deadline := time.Now().Add(timeout)
	for len(names) > 0 {
		worker, err := client.status(ctx, names...)
		if err != nil {
			return nil, err
		}
		now := time.Now()
		for _, c := range worker.Connectors {
			if at := slices.Index(names, c.Name); at >= 0 && !outcomes[at].final {
				completeOlder(&c)
				outcomes[at].observe(now, c)
				outcomes[at].outlook = c.Outlook(worker.Now)
			}
		}
		if now.After(deadline) || !slices.ContainsFunc(outcomes, func(o *outcome) bool { return !o.final }) {
			break
		}
		if !sleep.For(ctx, outcomePollInterval) {
			return nil, ctx.Err()
		}
	}
	return outcomes, nil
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
