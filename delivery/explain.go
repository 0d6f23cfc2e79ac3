package delivery

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

var stageOf = [stateCount]status.Stage{
	stateOpen: status.StageBuffer, stateBehind: status.StageOrdering, stateWaiting: status.StageOrdering,
	stateSealing: status.StageSeal, stateReady: status.StageSlot, stateWriting: status.StageSink,
	stateBackoff: status.StageBackoff, stateLetter: status.StageDLQ, stateLimbo: status.StageIntake, stateGone: status.StageSink,
}

// Usage returns the memory held and the writes in flight, and brings the
// totals up to date.
func (e *Engine) Usage() (bytes int64, inFlight int) {
	for s, seconds := range e.spent {
		if seconds > 0 {
			e.totals.StageSeconds[stageOf[s]] += seconds
		}
	}
	clear(e.spent[:])
	return e.used, e.dispatch.inFlight
}

// Status describes a partition, but for its log's end. It is stalled if its
// oldest record has left its buffer and then got nowhere for patience.
func (e *Engine) Status(now time.Time, p *Partition, patience time.Duration) status.Partition {
	e.setTime(now)
	s := status.Partition{
		Topic: p.name.Topic, Partition: p.name.Partition,
		Committed: p.committed, Held: p.held(), Position: p.position, End: -1,
		InFlight: p.records(stateWriting, stateBackoff),
		Buffered: p.records(stateOpen, stateBehind, stateSealing, stateReady, stateWaiting, stateLetter, stateLimbo),
		Paused:   string(p.pause),
		Hold:     e.explain(p),
	}
	if p.head != nil {
		s.Settled = int64(p.seq-p.head.seq) + p.unnumbered - s.InFlight - s.Buffered
		s.Hold.Behind = s.InFlight + s.Buffered - 1
		pc, since := p.head.parcel, max(p.head.since, p.progressed)
		if pc.failures > 0 {
			since = pc.failingSince // others may settle while it stays stuck
		}
		s.Stalled = pc.state != stateOpen && e.now-since >= patience
	}
	return s
}

func (e *Engine) explain(p *Partition) *status.Hold {
	if p.head == nil {
		if p.pause != pauseMemory {
			return nil
		}
		return &status.Hold{
			Offset: p.held(), Stage: status.StageIntake, Seconds: (e.now - p.progressed).Seconds(),
			WaitingFor: "room in the memory budget, which other partitions hold",
			Advice:     "see what those partitions wait for, or raise memory_limit",
		}
	}
	pc := p.head.parcel
	hold := &status.Hold{
		Offset: p.head.first, BatchID: pc.cause.BatchID, BatchRecords: pc.buffer.Len(), Stage: stageOf[pc.state],
		Attempts: max(pc.attempts, pc.cause.Attempts), Seconds: (e.now - p.head.fetched).Seconds(),
	}
	if pc.packed != nil {
		hold.BatchID = pc.packed.id
	}
	hold.WaitingFor, hold.Advice = e.reason(p.head)
	return hold
}

func (e *Engine) reason(r *run) (waitingFor, advice string) {
	const mendOrSkip = "mend the destination, or send the record to the DLQ with holdfast skip"
	pc, failing := r.parcel, max(e.dispatch.failing, r.part.failing)
	left := (pc.timer.due - e.now).Round(100 * time.Millisecond)
	switch {
	case pc.state == stateOpen:
		return fmt.Sprintf("a buffer at %d of %d records, with %s left", pc.buffer.Len(), e.cfg.Limits.MaxRecords, left),
			"nothing is wrong; lower aggregation.max_wait to flush sooner"
	case pc.state == stateWaiting:
		return fmt.Sprintf("an earlier record of its %s", e.cfg.Ordering), "see the partition that holds that record, or loosen delivery.ordering"
	case pc.state == stateBehind && r.part.blocker() != r:
		blocker := r.part.blocker()
		return fmt.Sprintf("the earlier half of its batch, at offset %d, after: %s", blocker.first, blocker.parcel.lastError),
			"wait while the records at fault are isolated, or skip that offset with holdfast skip"
	case pc.state == stateBehind:
		return "the earlier half of its batch, which was split", "wait while the records at fault are isolated"
	case pc.state == stateSealing && pc.seal.isRebuilding():
		return "the rest of a sealed batch to be read again", "wait for the fetch"
	case pc.state == stateSealing && r.part.blocker() != r:
		blocker := r.part.blocker()
		return fmt.Sprintf("room in the commit's metadata, held by the batch at offset %d, after: %s", blocker.first, blocker.parcel.lastError),
			"mend the destination, skip that batch with holdfast skip, or raise the brokers' offset.metadata.max.bytes"
	case pc.state == stateSealing:
		return "the commit of its batch's seal", "check that the group's coordinator takes commits"
	case pc.state == stateReady && pc.solo:
		return "the other writes to end, to be sent alone after: " + pc.lastError, "see the plugin's last output in holdfast status"
	case pc.state == stateReady && (e.dispatch.solo || e.dispatch.suspects.len() > 0):
		return "a batch that crashed the plugin to be tried alone", "see the plugin's last output in holdfast status"
	case pc.state == stateReady && pc.attempts == 0 && failing >= e.cfg.MaxInFlight:
		return fmt.Sprintf("the sink to recover, after %d failed writes in a row", failing), "mend the destination"
	case pc.state == stateReady && e.sinkIsFull():
		return "the batches in flight to end, as they have their share of the memory budget", "raise memory_limit, or see why the sink is slow"
	case pc.state == stateReady:
		return fmt.Sprintf("a free slot, with %d of %d in use", e.dispatch.inFlight, e.cfg.MaxInFlight),
			"raise delivery.max_in_flight, or see why the sink is slow or failing"
	case pc.state == stateWriting && pc.failures == 0:
		return fmt.Sprintf("the sink's answer to attempt %d", pc.attempts), "if this lasts, see why the destination is slow"
	case pc.state == stateWriting:
		return fmt.Sprintf("the sink's answer to attempt %d, after: %s", pc.attempts, pc.lastError), mendOrSkip
	case pc.state == stateBackoff && pc.timer.queue == nil:
		return "a restart, after: " + pc.lastError, "mend the cause, then restart the connector"
	case pc.state == stateBackoff:
		return fmt.Sprintf("attempt %d in %s, after: %s", pc.attempts+1, left, pc.lastError), mendOrSkip
	case pc.state == stateLetter && !e.cfg.HasDLQ:
		return "a DLQ to go to, after: " + pc.cause.Message, "set dlq.topic and reload, or mend the cause and restart the connector"
	case pc.state == stateLetter && pc.failures > 0:
		return "the DLQ, after: " + pc.lastError, "mend the DLQ's topic; the write is retried"
	case pc.state == stateLetter:
		return "the DLQ's acknowledgement", "if this lasts, check the DLQ's brokers"
	default:
		return "the partition's next owner", "this worker is giving the partition up"
	}
}

const (
	maxHotKeys    = 10
	maxHotKeyText = 80
)

// HotKeys returns the keys with the most records waiting, a batch or more.
func (e *Engine) HotKeys() (hot []status.HotKey) {
	if e.cfg.Ordering != ByKey {
		return nil
	}
	for _, d := range e.domains.byID {
		at := slices.IndexFunc(d.waiting.all(), func(pc *parcel) bool { return pc.state == stateWaiting && pc.complete })
		if at >= 0 && d.waitingRecords > 1 {
			record, _ := wire.Next(d.waiting.all()[at].buffer.Frame())
			hot = append(hot, status.HotKey{Topic: string(record.Topic()), Key: fmt.Sprintf("%.*q", maxHotKeyText, record.Key()), Waiting: d.waitingRecords})
		}
	}
	slices.SortFunc(hot, func(a, b status.HotKey) int {
		return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(a.Key, b.Key))
	})
	return hot[:min(len(hot), maxHotKeys)]
}
