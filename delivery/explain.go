package delivery

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

var stageOf = [batch.States]status.Stage{
	batch.Open: status.StageBuffer, batch.Gathering: status.StageBuffer, batch.Repeat: status.StageOrdering,
	batch.LaterHalf: status.StageOrdering, batch.Waiting: status.StageOrdering,
	batch.Scanning: status.StageSeal, batch.Sealing: status.StageSeal, batch.Ready: status.StageSlot, batch.Writing: status.StageSink,
	batch.Backoff: status.StageBackoff, batch.DeadLetter: status.StageDLQ, batch.Abandoned: status.StageIntake,
}

// Usage returns the memory held and the writes in flight, and brings the
// totals up to date.
func (e *Engine) Usage() (bytes int64, inFlight int) {
	for state, spent := range e.store.TakeSpent() {
		if spent > 0 {
			e.cfg.Totals.StageSeconds[stageOf[state]] += spent / float64(time.Second)
		}
	}
	return e.budget.Used() + e.ids.Footprint(), e.dispatcher.InFlight()
}

// Status describes a partition, but for its log's end. It is stalled if its
// oldest record has left its buffer and then got nowhere for patience, unless it only waits for its turn.
func (e *Engine) Status(now time.Time, p *Partition, patience time.Duration) status.Partition {
	e.setTime(now)
	part := p.part
	s := status.Partition{
		Topic: part.Name.Topic, Partition: part.Name.Partition,
		Committed: p.stream.Offset(), Held: p.stream.Held(), Position: part.Ledger.Position(), End: -1,
		InFlight: part.Load(batch.Writing, batch.Backoff).Records,
		Buffered: part.Load(batch.Abandoned).Records + part.Holds().Records - part.Load(batch.Writing, batch.Backoff).Records,
		Paused:   string(e.pausedFor(part)),
		Hold:     e.explain(p),
	}
	if head := part.Ledger.Head(); head != nil {
		s.Settled, s.Hold.Behind = part.Ledger.Settled(), s.InFlight+s.Buffered-1
		b, since := head.In.Batch, max(head.In.Batch.Closed, part.Progressed)
		if b.History.Failures() > 0 {
			since = min(max(since, b.ExcusedUntil), b.History.Since()) // others may settle while it stays stuck
		} else if p.blocker(b) == nil {
			since = max(since, e.dispatcher.ExcusedUntil(head))
		}
		// A repeat only follows another record, which is reported if it stalls.
		s.Stalled = b.State() > batch.Gathering && b.State() != batch.Repeat && e.store.Now()-since >= patience && !e.merelyLarge(b, patience)
	}
	return s
}

// merelyLarge says that a batch is being written in pieces, or waits for others that are.
// That may rightly take minutes, so long as pieces are being read.
func (e *Engine) merelyLarge(b *batch.Batch, patience time.Duration) bool {
	return b.Spooled() && b.History.Failures() == 0 && e.store.Now()-e.store.LastRead() < patience &&
		(b.State() == batch.Writing || b.State() == batch.Ready && e.dispatcher.Progressing())
}

// Pace returns the most writes that may be in flight now, and what slows them.
func (e *Engine) Pace(now time.Time) Pace {
	limit, reason := e.dispatcher.Limit()
	return Pace{
		InFlightLimit: limit, Reason: cmp.Or(string(reason), status.FixedLimit), RateLimited: e.dispatcher.RateLimited(now.Sub(e.origin)),
		DelayedSeconds: max(e.dispatcher.PausedUntil()-now.Sub(e.origin), 0).Seconds(), WritesPerSecond: e.dispatcher.Spacing(),
	}
}

// pausedFor blames the spool for a lack of memory if pieces are waiting to be written.
func (e *Engine) pausedFor(p *batch.Partition) budget.Pause {
	if s := e.spooling.spiller; p.Share.Paused() == budget.Memory && s != nil && s.Behind() {
		return budget.Spool
	}
	return p.Share.Paused()
}

// reasonSpool says what a partition that is paused for the spool waits for.
func (e *Engine) reasonSpool(p *Partition) (waitingFor, advice string) {
	if r := e.spooling.rebuilder; p.stream.Rebuilding() && r != nil && r != p {
		return fmt.Sprintf("%s to read its sealed batches into the spool first", r), "if this lasts, see what that partition waits for"
	}
	if _, trouble := e.Spooled(); trouble != nil {
		return "the spool to take records: " + trouble.Error(), "raise spool.limit, or free or mend its disk"
	}
	return "records to be written to the spool", "if this lasts, see why its disk is slow"
}

func (e *Engine) explain(p *Partition) *status.Hold {
	head := p.part.Ledger.Head()
	if head == nil {
		if p.part.Share.Paused() != budget.Memory {
			return nil
		}
		hold := &status.Hold{
			Offset: p.stream.Held(), Stage: status.StageIntake, Seconds: (e.store.Now() - p.part.Progressed).Seconds(),
			WaitingFor: "room in the memory budget, which other partitions hold",
			Advice:     "see what those partitions wait for, or raise memory_limit",
		}
		if e.pausedFor(p.part) == budget.Spool {
			hold.WaitingFor, hold.Advice = e.reasonSpool(p)
		}
		return hold
	}
	b := head.In.Batch
	hold := &status.Hold{
		Offset: head.First(), BatchID: b.ID(), BatchRecords: b.Records().Len(), ClosedBy: b.ClosedBy, Stage: stageOf[b.State()],
		Attempts: max(b.History.Attempts, b.Cause.Attempts), Seconds: (e.store.Now() - head.In.Fetched).Seconds(),
	}
	if merged := head.In.Merged; merged != nil {
		hold.ClosedBy = status.CloseReason(merged.By)
	}
	if hold.WaitingFor, hold.Advice = e.reasonBuffered(b); hold.WaitingFor == "" {
		hold.WaitingFor, hold.Advice = e.reason(p, b)
	}
	if e.pausedFor(p.part) == budget.Spool && (b.State() == batch.Open || p.stream.Lacks(b)) {
		hold.WaitingFor, hold.Advice = e.reasonSpool(p)
	}
	if b.History.Held || b.State() == batch.LaterHalf {
		if outage := e.outcomes.Outage(); outage != nil {
			hold.WaitingFor, hold.Advice = e.reasonHeld(b, outage)
		}
	}
	return hold
}

func (e *Engine) reasonHeld(b *batch.Batch, outage *status.Outage) (waitingFor, advice string) {
	waitingFor, advice = "the destination to recover, as it rejects even a record that it took before", "mend the destination"
	if outage.SecondsLeft != nil {
		limit := "dlq.hold_for"
		if e.cfg.Policy.GiveUpAfter > 0 {
			limit = "the hold"
		}
		left := time.Duration(*outage.SecondsLeft * float64(time.Second)).Round(time.Second)
		waitingFor, advice = fmt.Sprintf("any record to succeed, or the last %s of %s, as all are rejected", left, limit), "mend the destination if it is at fault"
	}
	if due, timed := b.Timer.Due(); timed {
		waitingFor += fmt.Sprintf(" (attempt %d in %s)", b.History.Attempts+1, (due - e.store.Now()).Round(100*time.Millisecond))
	}
	return waitingFor + ": " + outage.Cause, advice + ", or send the records to the DLQ with holdfast skip --held"
}

// reasonBuffered is [Engine.reason] for a batch that has not had its turn. It returns nothing for any other.
func (e *Engine) reasonBuffered(b *batch.Batch) (waitingFor, advice string) {
	due, _ := b.Timer.Due()
	limit := "max_wait"
	if idle, timed := b.Idle.Timer.Due(); timed && idle < due {
		due, limit = idle, "max_idle"
	}
	left := (due - e.store.Now()).Round(100 * time.Millisecond)
	switch b.State() {
	case batch.Open:
		filled := fmt.Sprintf("%d of %d records", b.Records().Len(), e.cfg.Limits.MaxRecords)
		if e.store.LimitMet(b) == status.ClosedFileSize {
			filled = fmt.Sprintf("%d records and about %d%% of file_size", b.Records().Len(), min(100*b.Records().Payload()/e.store.Limits().MaxBytes, 100))
		}
		return fmt.Sprintf("a buffer at %s, with %s left", filled, left), "nothing is wrong; lower aggregation." + limit + " to flush sooner"
	case batch.Gathering:
		return fmt.Sprintf("more merged records to share its write, with %s left", left), "nothing is wrong; lower aggregation.batch.max_wait to flush sooner"
	case batch.Waiting:
		domain := string(e.cfg.Ordering)
		if e.store.Merges() {
			domain = "group"
		}
		return "an earlier record of its " + domain, "see the partition that holds that record, or loosen delivery.ordering"
	case batch.Scanning:
		if e.store.Merges() {
			return "its batch to be merged", "if this lasts, see why the merge is slow"
		}
		return "its batch to be read from the spool, and checked", "if this lasts, see why the spool's disk is slow"
	case batch.Repeat:
		return "the outcome of an earlier record with the same id", "see the partition that holds that record"
	default:
		return "", ""
	}
}

// reason says what the partition's oldest batch waits for, and what to do about it.
func (e *Engine) reason(p *Partition, b *batch.Batch) (waitingFor, advice string) {
	mendOrSkip := "mend the destination, or send the record to the DLQ with holdfast skip"
	if e.cfg.ExactlyOnce {
		mendOrSkip = "mend the destination, or send the batch to the DLQ with holdfast skip --batch"
	}
	due, timed := b.Timer.Due()
	left, history := (due - e.store.Now()).Round(100*time.Millisecond), &b.History
	switch state, blocker := b.State(), p.blocker(b); {
	case state == batch.LaterHalf && blocker != nil:
		return fmt.Sprintf("the earlier half of its batch, at offset %d, after: %s", blocker.First(), blocker.In.Batch.History.LastError),
			"wait while the records at fault are isolated, or skip that offset with holdfast skip"
	case state == batch.LaterHalf:
		return "the earlier half of its batch, which was split", "wait while the records at fault are isolated"
	case state == batch.Sealing && p.stream.Lacks(b):
		return "the rest of a sealed batch to be read again", "wait for the fetch"
	case state == batch.Sealing && blocker != nil:
		return fmt.Sprintf("room in the commit's metadata, held by the batch at offset %d, after: %s", blocker.First(), blocker.In.Batch.History.LastError),
			"mend the destination, skip that batch with holdfast skip, or raise the brokers' offset.metadata.max.bytes"
	case state == batch.Sealing:
		return "the commit of its batch's seal", "check that the group's coordinator takes commits"
	case state == batch.Ready:
		return e.dispatcher.Explain(b, p.part)
	case state == batch.Writing && history.Failures() == 0:
		return fmt.Sprintf("the sink's answer to attempt %d", history.Attempts), "if this lasts, see why the destination is slow"
	case state == batch.Writing:
		return fmt.Sprintf("the sink's answer to attempt %d, after: %s", history.Attempts, history.LastError), mendOrSkip
	case state == batch.Backoff && !timed:
		return "a restart, after: " + history.LastError, "mend the cause"
	case state == batch.Backoff:
		return fmt.Sprintf("attempt %d in %s, after: %s", history.Attempts+1, left, history.LastError), mendOrSkip
	case state == batch.DeadLetter && !e.cfg.HasDLQ:
		return "a DLQ to go to, after: " + b.Cause.Message, "mend the cause, or set dlq.topic and reload"
	case state == batch.DeadLetter && history.Failures() > 0:
		return "the DLQ, after: " + history.LastError, "mend the DLQ's topic; the write is retried"
	case state == batch.DeadLetter:
		return "the DLQ's acknowledgement", "if this lasts, check the DLQ's brokers"
	}
	return "the partition's next owner", "this worker is giving the partition up"
}

// blocker returns the first run of a failing batch that the oldest batch waits
// for, or nil. That is its earlier half, or one whose seal has the room it needs.
func (p *Partition) blocker(oldest *batch.Batch) *batch.Run {
	if oldest.State() != batch.Sealing && oldest.State() != batch.LaterHalf {
		return nil
	}
	for r := range p.part.Ledger.Runs() {
		if b := r.In.Batch; b != oldest && b.History.Failures() > 0 && (b.Precedes(oldest) || oldest.State() == batch.Sealing && p.stream.Crowds(b)) {
			return r
		}
	}
	return nil
}

const (
	maxHotKeys    = 10
	maxHotKeyText = 80
)

// HotKeys returns the keys with the most records waiting, a batch or more.
func (e *Engine) HotKeys() (hot []status.HotKey) {
	if !e.cfg.keysAreDomains() {
		return nil
	}
	for d := range e.domains.All() {
		at := slices.IndexFunc(d.Queue.All(), func(b *batch.Batch) bool { return b.State() == batch.Waiting && b.Complete && !b.Spooled() })
		if at >= 0 && d.Waiting() > 1 {
			record, _ := wire.Next(d.Queue.All()[at].Records().Frame())
			hot = append(hot, status.HotKey{Topic: string(record.Topic()), Key: fmt.Sprintf("%.*q", maxHotKeyText, record.Key()), Waiting: d.Waiting()})
		}
	}
	slices.SortFunc(hot, func(a, b status.HotKey) int {
		return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(a.Key, b.Key))
	})
	return hot[:min(len(hot), maxHotKeys)]
}
