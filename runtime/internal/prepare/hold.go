package prepare

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
)

const (
	// witnessPause is the wait after a witness that failed, however many partitions are held.
	witnessPause = time.Second
	// Held records are read again every few seconds. If none was for this long, their
	// partitions are paused, have gone to another worker or wait for something else.
	heldLately = 30 * time.Second
)

// ErrHeld is the [ErrOutage] of a record that is kept from the DLQ because
// every record names a schema that the registry does not know.
var ErrHeld = errors.New("the schema registry knows no record's schema")

// ruling is what becomes of a record whose schema the registry does not know.
type ruling int

const (
	refuse ruling = iota
	keepHeld
	// decodeAgain follows a witness that succeeded, as the registry may just have been mended.
	decodeAgain
)

// registryHold tells a wrong registry from wrong records, for all of a connector's preparers.
type registryHold struct {
	registry *decode.Registry
	// questioned says that the gate wants to hear of a success. It spares other records the lock.
	questioned atomic.Bool

	mu          sync.Mutex
	gate        *hold.Gate
	lastHeld    time.Time
	asking      bool
	nextWitness time.Time
}

// locked calls change with the gate's time.
func (h *registryHold) locked(now time.Time, change func(at time.Duration)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(now.Sub(h.gate.Origin(now)))
	h.questioned.Store(!h.gate.Unquestioned())
}

// decoded is told of a record whose schemas the registry knew.
func (h *registryHold) decoded() {
	if h.questioned.Load() {
		h.locked(time.Now(), func(at time.Duration) { h.gate.Succeeded(at) })
	}
}

// unknown rules on a record whose schema the registry does not know. It may wait for a look-up.
func (h *registryHold) unknown(ctx context.Context, claim *scratch.Claim, message string) ruling {
	var believed, ask bool
	now, canWitness := time.Now(), h.registry.HasWitness()
	h.locked(now, func(at time.Duration) {
		if believed = h.gate.Rejected(at, []hold.Rejection{{Message: message}}, canWitness); believed {
			return
		}
		h.lastHeld = now
		ask = canWitness && !h.asking && !now.Before(h.nextWitness)
		h.asking = h.asking || ask
	})
	switch {
	case believed:
		return refuse
	case ask && h.askWitness(ctx, claim, message):
		return decodeAgain
	}
	return keepHeld
}

func (h *registryHold) askWitness(ctx context.Context, claim *scratch.Claim, message string) (succeeded bool) {
	defer claim.StepAside()()
	err := h.registry.AskWitness(ctx)
	now := time.Now()
	h.locked(now, func(time.Duration) {
		if h.asking = false; err == nil {
			h.gate.WitnessSucceeded()
			return
		}
		if h.nextWitness = now.Add(witnessPause); errors.Is(err, decode.ErrForgotten) {
			h.gate.WitnessRejected(hold.Rejection{Message: message}) // it is missing just as the held record's schema is
		} else {
			h.gate.WitnessFailed()
		}
	})
	return err == nil
}

// CarryOn makes the plan use a gate that outlasts it, so that a restart does not begin a
// hold again. It must be called before any record is read.
func (p *Plan) CarryOn(gate *hold.Gate) {
	gate.Limits, p.hold.gate = p.hold.gate.Limits, gate
	p.hold.questioned.Store(!gate.Unquestioned())
}

// Outage describes the hold on records whose schemas the registry does not
// know, or is nil if there is none. It is safe for concurrent use.
func (p *Plan) Outage(now time.Time) (outage *status.Outage) {
	h := &p.hold
	h.locked(now, func(at time.Duration) {
		if now.Sub(h.lastHeld) < heldLately {
			outage = h.gate.Outage(at, "registry")
		}
	})
	return outage
}

// ReleaseHeld ends that hold, and says whether there was one. The records go to
// the DLQ if their schemas are still unknown. It is safe for concurrent use.
func (p *Plan) ReleaseHeld(now time.Time) (released bool) {
	h := &p.hold
	h.locked(now, func(at time.Duration) {
		if released = h.gate.Release(at); released {
			h.registry.RecheckMissing()
		}
	})
	return released
}

// held matches ErrHeld and ErrOutage, and keeps the message of its cause.
type held struct{ error }

func (held) Is(target error) bool { return target == ErrHeld || target == ErrOutage }
