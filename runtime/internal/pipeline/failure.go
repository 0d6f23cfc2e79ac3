package pipeline

import (
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// Failure is why a pipeline has failed.
type Failure struct {
	Err error
	// NeedsDecision says that a restart would not help, or would hide a loss.
	NeedsDecision bool
	// AtWrite says that only a delivered record can show the cause to be gone.
	AtWrite bool
}

func needsDecision(err error) bool {
	_, lost := errors.AsType[logLoss](err)
	// Two workers with one instance id would fence each other in turn.
	return lost || kafka.IsFenced(err) || errors.Is(err, delivery.ErrNeedsDecision)
}

func (p *Pipeline) fail(err error) { p.locked(func(now time.Time) { p.failLocked(now, err) }) }

// failLocked keeps the first error, and adds one that needs a decision to one that does not.
func (p *Pipeline) failLocked(now time.Time, err error) {
	switch {
	case p.err == nil:
		p.err, p.report.atFailure = err, p.partitionStatus(now)
		close(p.failed)
	case needsDecision(err) && !needsDecision(p.err):
		p.err = fmt.Errorf("%w; before that: %w", err, p.err)
	default:
		return
	}
	if isSpoolDamage(err) {
		p.totals.SpoolDamaged++
	}
	p.log.Error("connector failed; its offsets are held", "error", err)
	if p.spec.OnFailure != nil {
		p.spec.OnFailure(Failure{Err: p.err, NeedsDecision: needsDecision(p.err), AtWrite: p.engine != nil && p.engine.Err() != nil})
	}
}
