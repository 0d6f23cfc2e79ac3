// Package dedupe drops records whose id was delivered lately. A repeat of a record
// that is still unsettled waits, holding its offset, and then shares that record's fate.
package dedupe

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// firstOverhead is about what the id of an unsettled record takes in memory.
const firstOverhead = 128

// Config is what the ids work with.
type Config struct {
	// Window is zero if no record is a repeat.
	Window time.Duration
	Store  *batch.Store
	Totals *status.Totals
	// Send is given a repeat that must be delivered after all, and Condemn one that is a dead letter.
	Send    func(*batch.Batch)
	Condemn func(*batch.Batch, dlq.Cause)
}

// IDs is the ids of a connector's delivered and unsettled records.
type IDs struct {
	cfg  Config
	seen seen
	// pending has the newest unsettled record of each id. Until its partition halts, every
	// Repeat batch is among the Repeats of a record that is unsettled, or is in decided.
	pending map[xxh3.Uint128]*batch.First
	decided []decision
	// limit is the memory for seen and pending together.
	limit int64
}

type decision struct {
	first *batch.First
	fate  batch.State // Done, DeadLetter or Abandoned
	cause dlq.Cause
}

// New returns no ids.
func New(cfg Config) *IDs {
	return &IDs{cfg: cfg, pending: map[xxh3.Uint128]*batch.First{}, seen: seen{byID: map[xxh3.Uint128]delivery{}}}
}

// Resize sets the memory that the ids may take.
func (ids *IDs) Resize(limit int64) { ids.limit = limit }

// Footprint returns the memory that they take.
func (ids *IDs) Footprint() int64 {
	return ids.seen.footprint() + firstOverhead*int64(len(ids.pending))
}

// IsRepeat takes an admitted record off the caller's hands if it is a repeat.
// Otherwise it ties the record to its id, if it has one.
func (ids *IDs) IsRepeat(record *batch.Record, label [16]byte, group xxh3.Uint128) bool {
	if ids.cfg.Window == 0 || label == [16]byte{} {
		return false
	}
	id := xxh3.Uint128{Hi: binary.BigEndian.Uint64(label[:]), Lo: binary.BigEndian.Uint64(label[8:])}
	store, millis, place := ids.cfg.Store, record.Packed.Millis(), placeOf(record.Partition, record.Entry.Offset)
	// A record that is read a second time goes again, as the earlier records of its key may have.
	if last, known := ids.seen.byID[id]; known && last.place != place && store.Now()-last.at <= ids.cfg.Window && ids.near(last.millis, millis) {
		ids.cfg.Totals.Deduplicated++ // it has a number in the ledger and no run, and so is settled
		return true
	}
	// A record of a halted partition gets no further attempt, so none waits for it.
	if first := ids.pending[id]; first != nil && first.From.Phase < batch.Halted && ids.near(first.Millis, millis) {
		repeat := store.New(batch.Repeat, group)
		store.Add(repeat, record)
		repeat.Follows, first.Repeats = first, append(first.Repeats, repeat)
		return true
	}
	record.First = &batch.First{ID: id, Millis: millis, From: record.Partition, Offset: record.Entry.Offset}
	ids.pending[id] = record.First
	return false
}

// near says that two timestamps lie within the window. A backlog is read much faster
// than it was written, and must not lose records that a worker with no lag would keep.
func (ids *IDs) near(a, b int64) bool {
	// The difference is unsigned, as any two timestamps may be too far apart for an int64.
	return a == wire.NoTimestamp || b == wire.NoTimestamp || uint64(max(a, b))-uint64(min(a, b)) <= uint64(ids.cfg.Window.Milliseconds())
}

// Decided is told where a record with an id has ended. [IDs.Release] acts on that.
func (ids *IDs) Decided(first *batch.First, in *batch.Batch) {
	ids.decided = append(ids.decided, decision{first, in.State(), in.Cause})
}

// Release gives the repeats of decided records their fate.
func (ids *IDs) Release() {
	for _, d := range ids.decided {
		ids.follow(d)
	}
	clear(ids.decided)
	ids.decided = ids.decided[:0]
	ids.seen.expire(ids.cfg.Store.Now() - ids.cfg.Window)
	ids.cfg.Totals.IDsForgotten += ids.seen.shrink(ids.limit - firstOverhead*int64(len(ids.pending)))
}

func (ids *IDs) follow(d decision) {
	store, first := ids.cfg.Store, d.first
	repeats := slices.DeleteFunc(first.Repeats, func(b *batch.Batch) bool { return b.State() != batch.Repeat })
	if at := slices.IndexFunc(repeats, maySend); d.fate == batch.Abandoned && at >= 0 {
		// Its partition's next owner may not deliver it either, so a repeat takes its place.
		heir := repeats[at]
		first.In, first.Repeats, heir.Runs()[0].In.First = heir, repeats[at+1:], first
		first.From, first.Offset = heir.Partition(), heir.Runs()[0].First()
		ids.cfg.Send(heir)
		return
	}
	if ids.pending[first.ID] == first {
		delete(ids.pending, first.ID)
	}
	if d.fate == batch.Done {
		ids.seen.add(first.ID, delivery{at: store.Now(), millis: first.Millis, place: placeOf(first.From, first.Offset)})
	}
	for _, repeat := range repeats {
		switch d.fate {
		case batch.Done:
			ids.cfg.Totals.Deduplicated += int64(store.Settle(repeat))
		case batch.DeadLetter:
			ids.cfg.Condemn(repeat, d.cause)
		default: // its partition has halted too, and the next owner will read it
		}
	}
}

func maySend(repeat *batch.Batch) bool { return repeat.Partition().Phase < batch.Halted }

func placeOf(p *batch.Partition, offset int64) uint64 { return p.Hash.Lo + uint64(offset) }

// Awaited returns the records that the partitions' repeats wait for.
func Awaited(parts []*batch.Partition) (firsts []*batch.First) {
	for _, b := range batch.Of(parts) {
		if b.State() == batch.Repeat {
			firsts = append(firsts, b.Follows)
		}
	}
	return firsts
}
