package status

import (
	"fmt"
	"strings"
	"time"
)

// Condition is the one word that every view shows for a connector. It is the
// State, but tells apart the ways in which a running connector can be stuck.
type Condition string

// The conditions that are not also states.
const (
	// Joining is not in its group, or cannot find its topics.
	Joining Condition = "joining"
	// Holding keeps rejected records back from the DLQ, as everything is being rejected.
	Holding Condition = "holding"
	// Stalled has had work, and made no progress, for stall_after.
	Stalled Condition = "stalled"
)

// Conditions lists every condition.
var Conditions = []Condition{
	Condition(Starting), Joining, Condition(Running), Holding, Stalled,
	Condition(Paused), Condition(Stopping), Condition(Stopped), Condition(Failed),
}

// Troubled reports whether the condition is one that a person should look at.
func (c Condition) Troubled() bool { return c == Holding || c == Stalled || c == Condition(Failed) }

// LagCurrentSeconds is the age up to which a lag counts as current.
const LagCurrentSeconds = 15

// Conclude sets the fields that follow from the others: Condition, Ready and
// LagStale. Whoever changes a connector's status calls it last.
func (c *Connector) Conclude() {
	if c.Failure != nil {
		c.State = Failed
	}
	c.Condition = c.condition()
	c.Ready = c.Joined && (c.Condition == Condition(Running) || c.Condition == Condition(Paused))
	c.LagStale = stale(c.LagAgeSeconds)
	for i := range c.Partitions {
		c.Partitions[i].LagStale = stale(c.Partitions[i].LagAgeSeconds)
	}
}

func stale(ageSeconds *float64) bool { return ageSeconds == nil || *ageSeconds > LagCurrentSeconds }

func (c *Connector) condition() Condition {
	switch {
	case c.State != Running && c.State != Paused:
		return Condition(c.State)
	case len(c.Outages) > 0: // it comes before Stalled, which it explains
		return Holding
	case c.Stalled:
		return Stalled
	case c.State == Running && !c.Joined:
		return Joining
	}
	return Condition(c.State)
}

// NotStarted is in the Error of a connector that a fault in its config keeps from starting.
const NotStarted = "it is not started until a reload finds this mended"

// Outlook says since when the connector has failed, what happens next and how to try at once, given
// the worker's clock. It is empty without a Failure.
func (c *Connector) Outlook(now time.Time) string {
	f := c.Failure
	if f == nil {
		return ""
	}
	since := fmt.Sprintf("since %s (%s ago)", f.Since.UTC().Format(time.RFC3339), now.Sub(f.Since).Round(time.Second))
	restart := "holdfast restart " + c.Name
	switch {
	case f.Manual && strings.Contains(c.Error, NotStarted):
		return since + "; it waits for you to mend its config and run holdfast reload"
	case f.Manual:
		return since + "; it waits for you to mend the cause and run " + restart
	case f.NextAttempt.IsZero():
		return fmt.Sprintf("%s; restart %d is under way", since, f.Attempts)
	}
	return fmt.Sprintf("%s; restart %d is due in %s, or at once with %s", since, f.Attempts+1, max(f.NextAttempt.Sub(now).Round(time.Second), time.Second), restart)
}
