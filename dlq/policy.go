// Package dlq decides what happens to records that a sink did not take, and
// gives a dead letter its format. It has no goroutines, clocks or I/O.
package dlq

import (
	"time"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Policy is a connector's settings for failures.
type Policy struct {
	// Isolate splits a rejected batch until the records at fault stand alone.
	Isolate bool
	// GiveUpAfter is how long a batch may keep failing; 0 is for ever.
	GiveUpAfter time.Duration
	// HoldFor is how long records are kept from the DLQ when all are rejected, and
	// no witness can tell an outage from bad data. With 0 they never are.
	HoldFor time.Duration
}

// Verdict is what became of a write.
type Verdict = wire.Verdict

// The verdicts. VerdictCrashed says that the plugin died while it had the batch.
const (
	VerdictRetry     = wire.Retry
	VerdictDelivered = wire.Delivered
	VerdictRejected  = wire.Rejected
	VerdictFatal     = wire.Fatal
	VerdictCrashed   = wire.Crashed
)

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
	// Convictions counts the crashes that only this batch can explain: it was
	// written alone, and the plugin had just answered for other records.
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

// convictionsNeeded is above 1, so that a plugin that is killed by chance
// does not turn a good record into a dead letter.
const convictionsNeeded = 3

// Decide retries an outage, and splits or dead-letters records at fault.
func (p Policy) Decide(f Failure) Action {
	divisible := p.Isolate && f.Records > 1
	// A sealed batch is not split after a crash: it may have been written, and
	// its halves would have new ids, so the sink would write them again.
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
