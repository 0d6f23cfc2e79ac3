// Package dlq decides what happens to records that a sink did not take, and
// gives a dead letter its format. It has no goroutines, clocks or I/O.
package dlq

import (
	"time"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Policy is a connector's settings for failures.
type Policy struct {
	// Isolate halves a batch at fault until its bad records stand alone.
	Isolate bool
	// GiveUpAfter is how long a batch may keep failing; 0 is for ever.
	GiveUpAfter time.Duration
}

// Failure is what is known of a batch that was not delivered.
type Failure struct {
	Verdict wire.Verdict
	// Records is how many records the sink was sent.
	Records int
	// Failing is the time since the batch first failed.
	Failing time.Duration
	// Sealed batches are delivered exactly once.
	Sealed bool
	// Alone says that no other write ran beside this one.
	Alone bool
	// Convictions counts the times that the batch crashed the plugin alone,
	// after the plugin had just dealt with other records.
	Convictions int
}

// Action is what to do with a failed batch.
type Action int

// The actions.
const (
	Retry Action = iota
	Halve
	DeadLetter
	GiveUp
	Stop
)

// convictionsNeeded is high enough that a few unlucky kills condemn no record.
const convictionsNeeded = 3

// Decide tells an outage, which is retried, from records at fault.
func (p Policy) Decide(f Failure) Action {
	divisible := p.Isolate && f.Records > 1
	// A crash may follow the write, so halves with new ids could repeat it.
	crashedAlone := f.Verdict == wire.Crashed && f.Alone && !f.Sealed
	switch {
	case f.Verdict == wire.Fatal:
		return Stop
	case f.Verdict == wire.Rejected && divisible:
		return Halve
	case f.Verdict == wire.Rejected, crashedAlone && !divisible && f.Convictions >= convictionsNeeded:
		return DeadLetter
	case p.GiveUpAfter > 0 && f.Failing >= p.GiveUpAfter:
		return GiveUp
	case crashedAlone && divisible:
		return Halve
	default:
		return Retry
	}
}
