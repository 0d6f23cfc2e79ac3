package delivery

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// skipOrder is an operator's request to dead-letter a held record.
type skipOrder struct {
	part       *Partition // nil if there is no request
	offset     int64
	wholeBatch bool
}

// Skip sends a record, or its whole batch, to the DLQ: the one at the held
// offset, or the partition's first in a later batch that is failing. A batch that
// is being written is skipped if that attempt fails.
func (e *Engine) Skip(now time.Time, p *Partition, offset int64, wholeBatch bool) (status.Skipped, error) {
	e.setTime(now)
	switch {
	case !e.cfg.HasDLQ:
		return status.Skipped{}, errors.New("the connector has no DLQ, so the record would be lost; set dlq.topic and reload")
	case p.head == nil || p.halted:
		return status.Skipped{}, fmt.Errorf("%s holds no record in this worker", p)
	}
	named := p.head
	for named != nil && named.first < offset {
		named = named.next
	}
	if named == nil || named.first != offset || named != p.head && named.parcel.failures == 0 {
		return status.Skipped{}, fmt.Errorf("%s is held at offset %d, not %d; look again before you skip", p, p.head.first, offset)
	}
	pc := named.parcel
	switch {
	case pc.state == stateLetter:
		return status.Skipped{}, fmt.Errorf("%s offset %d is already on its way to the DLQ", p, offset)
	case pc.attempts == 0 || pc.state != stateWriting && pc.state != stateBackoff && pc.state != stateReady:
		return status.Skipped{}, fmt.Errorf("%s offset %d is not what blocks: it waits for %s", p, offset, e.explain(p).WaitingFor)
	case e.cfg.ExactlyOnce && !wholeBatch && e.pack(pc).count > 1:
		return status.Skipped{}, errors.New("a sealed batch may already be written, and cutting it could repeat its other records; skip the whole batch")
	}

	pc.skip = skipOrder{part: p, offset: offset, wholeBatch: wholeBatch}
	skipped := status.Skipped{Pending: pc.state == stateWriting}
	picks := e.skipPicks(pc)
	for index := range pc.buffer.Len() {
		if picks(index) {
			skipped.Records++
		}
	}
	if !skipped.Pending {
		e.applySkip(pc)
		e.releaseDomains()
	}
	return skipped, nil
}

// skipPicks says which of a batch's records its skip order covers. It returns
// nil if there is none, or if the record has left the batch meanwhile.
func (e *Engine) skipPicks(pc *parcel) func(index int) bool {
	order := pc.skip
	at := slices.IndexFunc(pc.runs, func(r *run) bool { return r.part == order.part && r.first == order.offset })
	if at < 0 {
		return nil
	}
	if order.wholeBatch {
		return everyRecord
	}
	source := 0
	for _, r := range pc.runs[:at] {
		source += r.count
	}
	p := e.pack(pc)
	return func(index int) bool { return p.sentAs(index) == p.sentAs(source) }
}

// applySkip says whether it had an order to carry out. What is left of the
// batch then goes again at once.
func (e *Engine) applySkip(pc *parcel) bool {
	picks := e.skipPicks(pc)
	pc.skip = skipOrder{}
	if picks == nil {
		return false
	}
	if pc.seal != nil {
		pc.seal.lift()
	}
	pc.lastError = "skipped by an operator after: " + pc.lastError
	e.condemn(pc, dlq.KindSkipped, e.pack(pc).id, picks)
	if pc.state == stateBackoff {
		pc.failures, pc.suspicion = 0, suspicion{}
		e.close(pc)
	}
	return true
}
