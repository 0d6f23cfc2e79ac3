package delivery

// pause is why a partition takes no more records.
type pause string

const (
	notPaused      pause = ""
	pauseMemory    pause = "memory"
	pauseReadAhead pause = "read_ahead"
	pauseMetadata  pause = "metadata"
)

// A partition reads this far ahead of what can be sent: enough to hide a
// fetch, or the commit of a seal, and little enough to stay in the CPU's cache.
const (
	readAheadBatches       = 1
	sealedReadAheadBatches = 8
	leastReadAhead         = 256 << 10
)

// flow finds the paused partitions that may go on, without looking at them all.
type flow struct {
	reconsidering queue[*Partition]
	forMemory     queue[*Partition]
}

// tight says that the budget is nearly used up.
func (e *Engine) tight() bool { return e.used >= e.cfg.Memory-e.cfg.Memory/8 }

// leastInFlight is room for a couple of batches of the default size.
const leastInFlight = 8 << 20

// sinkIsFull bounds the bytes in flight, since the plugin holds copies of them
// that the budget cannot count.
func (e *Engine) sinkIsFull() bool { return e.writing >= max(e.cfg.Memory/4, leastInFlight) }

// Saturated says that enough batches wait for a slot. Starting on more
// partitions would only leave their part-filled buffers to run out of time.
func (e *Engine) Saturated() bool {
	return e.dispatch.fresh.len()+e.dispatch.released.len() >= 2*e.cfg.MaxInFlight
}

// Wants says whether a partition may be given more records. If it may not,
// [Engine.NextResumed] will name it once it may.
func (e *Engine) Wants(p *Partition) bool {
	if p.draining || p.halted {
		return false
	}
	e.setPause(p, e.pauseFor(p))
	return p.pause == notPaused
}

func (e *Engine) setPause(p *Partition, reason pause) {
	if reason == pauseMemory && p.pause != pauseMemory {
		e.flow.forMemory.push(p)
	}
	p.pause = reason
}

// NextResumed returns a partition that wants records again, or nil.
func (e *Engine) NextResumed() *Partition {
	for e.flow.reconsidering.len() > 0 {
		p := e.flow.reconsidering.pop()
		p.reconsidering = false
		if p.pause != notPaused && e.Wants(p) {
			return p
		}
	}
	// While writes are freeing memory, wait for enough to be worth waking for.
	for e.flow.forMemory.len() > 0 && e.used < e.cfg.Memory && (!e.tight() || e.dispatch.inFlight == 0) {
		if p := e.flow.forMemory.pop(); p.pause == pauseMemory && e.Wants(p) {
			return p
		}
	}
	return nil
}

func (e *Engine) reconsider(p *Partition) {
	if p.pause != notPaused && !p.reconsidering && (p.pause != pauseMemory || len(p.rebuilding) > 0) {
		p.reconsidering = true
		e.flow.reconsidering.push(p)
	}
}

func (e *Engine) reconsiderAll() {
	for _, p := range e.partitions {
		e.reconsider(p)
	}
}

func (e *Engine) pauseFor(p *Partition) pause {
	if len(p.rebuilding) > 0 {
		// A restored seal can only be sent whole. It overruns the budget when it
		// holds the offset, or nothing else of its partition can make room, by no
		// more than its last owner held.
		if e.used >= e.cfg.Memory && p.records(stateReady, stateWriting, stateBackoff) > 0 && !p.head.parcel.seal.isRebuilding() {
			return pauseMemory
		}
		return notPaused
	}
	switch {
	case e.readAheadFull(p):
		return pauseReadAhead
	case e.metadataNearlyFull(p):
		return pauseMetadata
	case e.used >= e.cfg.Memory:
		return pauseMemory
	}
	return notPaused
}

func (e *Engine) readAheadFull(p *Partition) bool {
	// No partition's queue takes more than its share of half the budget, so
	// one that is stuck leaves room for the others.
	var queued int64
	for _, s := range []state{stateBehind, stateSealing, stateReady, stateBackoff, stateWaiting, stateLetter} {
		queued += p.load[s].bytes + p.load[s].overhead
	}
	if queued > e.cfg.Memory/int64(2*len(e.partitions)) {
		return true
	}

	ahead := []state{stateReady, stateSealing, stateWaiting}
	if !e.batchPerPartition() {
		ahead = ahead[:2] // records beyond those that wait may be free to go
	}
	var sum load
	for _, s := range ahead {
		sum.records += p.load[s].records
		sum.bytes += p.load[s].bytes
	}
	batches := int64(readAheadBatches)
	if e.cfg.ExactlyOnce {
		batches = sealedReadAheadBatches
	}
	limits := e.cfg.Limits
	return sum.bytes >= leastReadAhead && (sum.records >= batches*int64(limits.MaxRecords) || sum.bytes >= batches*limits.MaxBytes)
}

// metadataNearlyFull estimates, in constant time, whether the record of what
// has settled beyond the held offset takes three quarters of its room.
func (e *Engine) metadataNearlyFull(p *Partition) bool {
	// An open buffer at the held offset needs more records, not fewer.
	if p.holes == 0 || p.head.parcel.state == stateOpen {
		return false
	}
	width := p.position - p.head.first
	asRuns := int64(p.holes) * int64(1+uvarintLen(uint64(width)/uint64(p.holes)))
	room := int64(e.payloadRoom(p.head.first))
	return room > 0 && min(asRuns, width/8) >= room*3/4
}

// flushForMemory closes the oldest buffers early while the budget is tight, so
// that half-full buffers never hold it all.
func (e *Engine) flushForMemory() {
	for e.tight() && e.leaving <= e.cfg.Memory/8 && e.timers.buffers.first() != nil {
		e.close(e.timers.buffers.first())
	}
}
