package sim

import (
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
)

type phase int

const (
	flushing phase = iota
	finishing
	committing
)

// handOver gives partitions up gracefully: drain, halt, commit, drop.
type handOver struct {
	tenures  []*tenure
	phase    phase
	deadline time.Duration
	// round is the first round of commits that counts.
	round int
	exit  bool
}

func handlesOf(tenures []*tenure) (handles []*delivery.Partition) {
	for _, t := range tenures {
		handles = append(handles, t.handle)
	}
	return handles
}

func (k *worker) revoke(t *tenure) {
	if !t.leaving {
		k.saw("revoked")
		k.beginHandOver(&handOver{tenures: []*tenure{t}})
	}
}

func (k *worker) shutDown() {
	if !k.stopping {
		k.stopping = true
		k.beginHandOver(&handOver{tenures: k.owned(), exit: true})
	}
}

func (k *worker) beginHandOver(h *handOver) {
	k.log("drain %v", h.tenures)
	for _, t := range h.tenures {
		t.leaving = true
	}
	if k.SpoolLimit > 0 {
		k.shed(h.tenures)
	}
	k.engine.Drain(k.now(), handlesOf(h.tenures)...)
	k.handOvers = append(k.handOvers, h)
	k.enter(h, flushing)
	k.after(0, func() {})
}

func (k *worker) enter(h *handOver, next phase) {
	allowed := k.upTo(pick(k.random, 10*ms, 400*ms))
	h.phase, h.deadline = next, k.elapsed+allowed
	k.after(allowed, func() {})
}

// advanceHandOvers says whether one of them went on to its next phase.
func (k *worker) advanceHandOvers() bool {
	for i, h := range k.handOvers {
		late := k.elapsed >= h.deadline
		drained := !slices.ContainsFunc(h.tenures, func(t *tenure) bool { return !k.engine.Drained(t.handle) })
		switch {
		case h.phase == flushing && (late || drained || k.engine.Err() != nil):
			k.log("halt %v", h.tenures)
			k.engine.Halt(k.now(), handlesOf(h.tenures)...)
			for _, t := range h.tenures {
				if t.halted = true; t.pending > 0 {
					k.saw("halted with records left")
				}
			}
			k.enter(h, finishing)
		case h.phase == finishing && (late || drained):
			h.round, k.urgent = k.rounds+1, true
			k.enter(h, committing)
		case h.phase == committing && (late || k.goodRound >= h.round):
			k.handOvers = slices.Delete(k.handOvers, i, i+1)
			if k.drop(h.tenures...); h.exit {
				k.exit()
			}
		default:
			continue
		}
		return true
	}
	return false
}

func (k *worker) drop(tenures ...*tenure) {
	tenures = slices.DeleteFunc(slices.Clone(tenures), func(t *tenure) bool { return t.dropped })
	k.log("drop %v", tenures)
	k.everDropped = true
	k.engine.Drop(k.now(), handlesOf(tenures)...)
	for _, t := range tenures {
		t.leaving, t.halted, t.dropped, k.tenures[t.log.partition] = true, true, true, nil
		k.release(t)
	}
}
