package supervisor

import (
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// trialTime lets a cause show itself again, as a bad record does while other partitions flow.
const trialTime = 3 * time.Second

// Verdict is what a connector has proved since it started.
type Verdict int

// The verdicts.
const (
	Unproved Verdict = iota
	// Idle means that it is in its group, and has nothing for its sink.
	Idle
	// Moving means that its sink has taken records. Dead letters and dropped records prove nothing of it.
	Moving
)

// Trial tells from a connector's statuses whether it works.
type Trial struct {
	deliveredBefore int64
	// handOver is how long another member may take to give partitions up.
	handOver   time.Duration
	needsWrite bool

	firstDelivery, firstIdle time.Time
	partitions               int
}

// NewTrial starts from a connector's totals. Unless needsWrite is set, a connector whose records
// only wait for their buffers to close counts as idle.
func NewTrial(totals status.Totals, handOver time.Duration, needsWrite bool) *Trial {
	return &Trial{deliveredBefore: totals.Delivered, handOver: handOver, needsWrite: needsWrite}
}

func (t *Trial) delivered(c status.Connector) bool { return c.Totals.Delivered > t.deliveredBefore }

// Observe takes the connector's next status.
func (t *Trial) Observe(now time.Time, c status.Connector) Verdict {
	if t.delivered(c) {
		if t.firstDelivery.IsZero() {
			t.firstDelivery = now
		}
		if c.Ready && caughtUp(c, true) || now.Sub(t.firstDelivery) >= trialTime {
			return Moving
		}
		return Unproved
	}

	if !c.Ready || len(c.Partitions) != t.partitions {
		t.firstIdle, t.partitions = time.Time{}, len(c.Partitions)
	}
	if !c.Ready || c.State != status.Running || !caughtUp(c, t.needsWrite) {
		return Unproved
	}
	if t.firstIdle.IsZero() {
		t.firstIdle = now
	}
	wait := trialTime
	if len(c.Partitions) == 0 {
		wait += t.handOver
	}
	if now.Sub(t.firstIdle) < wait {
		return Unproved
	}
	return Idle
}

// caughtUp reports whether every partition has been read to its end, with no write outstanding.
func caughtUp(c status.Connector, emptyBuffers bool) bool {
	for _, p := range c.Partitions {
		if p.End < 0 || p.Position < p.End || p.InFlight > 0 || emptyBuffers && p.Buffered > 0 {
			return false
		}
	}
	return true
}
