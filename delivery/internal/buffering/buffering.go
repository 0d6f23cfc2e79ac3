// Package buffering puts each admitted record in its group's open buffer, or in
// its ordering domain's queue, and closes buffers when they are full or due.
package buffering

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/delivery/internal/ordering"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
	"github.com/holdfast-sink/holdfast/internal/status"
)

const (
	smallGroup  = 16 << 10
	manyBuffers = 1000
)

// Config is what the buffers work with.
type Config struct {
	MaxWait, MaxIdle time.Duration
	GroupBy          []aggregation.Dimension
	// SinglePartition keeps partitions out of each other's batches.
	SinglePartition bool
	// Sealed says that batches must fit in the commit's metadata. It needs SinglePartition.
	Sealed bool
	// At most one of ByPartition and ByKey is set. With KeysPerPartition, a key is
	// ordered within each partition and not across them.
	ByPartition, ByKey, KeysPerPartition bool

	Store   *batch.Store
	Budget  *budget.Budget
	Domains *ordering.Domains[*batch.Batch]
	// Submit is given each batch that is closed and has its turn. It must change the batch's state.
	Submit func(*batch.Batch)
	// Expect is told of a batch that is complete, and waits only for its partition's earlier batches.
	Expect func(*batch.Batch)
	// Crowded says that a batch which closed now would have to wait for a slot, and Paced for the pace of writes.
	Crowded, Paced func() bool
}

// Buffers is the open buffers of a connector.
type Buffers struct {
	cfg   Config
	store *batch.Store
	// Between events, every Open batch is in open under its group, has a timer in
	// timers, and is not full.
	open   map[xxh3.Uint128]*batch.Batch
	timers queue.Timers[*batch.Batch]
	idle   queue.Timers[*batch.Batch]
	// lingering has the buffers that are open past max_wait, among some that have closed since.
	lingering queue.FIFO[*batch.Batch]
	// grouped says that records may be in different groups, other than by partition.
	grouped bool
	// usualSize is a running mean of the small groups that were closed to be merged.
	// Thousands of those are open at once, and copying them as they grow costs most.
	usualSize, usualRuns int
	filling              map[*batch.Partition]filling
	keys                 []*batch.Domain
	found                []*batch.Batch
}

// New returns no buffers.
func New(cfg Config) *Buffers {
	return &Buffers{
		cfg: cfg, store: cfg.Store, grouped: len(cfg.GroupBy) > 0,
		open: map[xxh3.Uint128]*batch.Batch{}, filling: map[*batch.Partition]filling{},
	}
}

// Add puts a record in its group's open buffer, unless earlier records of its
// ordering domain are elsewhere.
func (bs *Buffers) Add(record *batch.Record, group, key xxh3.Uint128) {
	d := bs.domainOf(record.Partition, group, key)
	record.Domain = d

	var open *batch.Batch
	switch {
	case d == nil || d.Idle():
		open = bs.open[group]
	case d.Buffer.State() == batch.Open && d.Buffer.Group == group:
		open = d.Buffer
	default:
		bs.wait(record, group)
		return
	}
	if open != nil && !open.Records().Fits(record.Packed) {
		if bs.closeFull(open); d != nil && !d.Idle() {
			bs.wait(record, group)
			return
		}
		open = nil
	}
	if open == nil {
		if open = bs.store.New(batch.Open, group); !bs.grouped {
			bs.store.Reserve(open, record.Partition.FullSize)
		} else if bs.cfg.Budget.Ample() {
			bs.store.Reserve(open, bs.usualSize)
			bs.store.ReserveRuns(open, bs.usualRuns)
		}
		bs.opened(open, record.Partition)
	}
	if bs.store.Add(open, record); d != nil {
		d.Buffer = open
	}
	bs.touch(open, record.Partition)
	switch _, known := open.Timer.Due(); {
	case record.Closes:
		bs.Close(open, status.ClosedWhen)
	case open.Records().Full():
		bs.closeFull(open)
	case !known || bs.cfg.MaxIdle > 0:
		bs.keepOpen(open)
	}
}

// Sent is told of a batch's first attempt. Under a backlog each batch is about
// as large as the last, so the next buffer can take its memory at once.
func (bs *Buffers) Sent(b *batch.Batch) {
	p, records := b.Partition(), b.Records()
	if p.FullSize = 0; records.Full() && records.Len() > 1 && !bs.store.Merges() && !b.Spooled() {
		p.FullSize = min(roomAfter(records), int(bs.cfg.Budget.MaxReserved()))
	}
}

// roomAfter has a little to spare, or every other batch would be copied whole for its last few records.
func roomAfter(last batch.Records) int { return last.Size() + last.Size()/64 }

func (bs *Buffers) keepOpen(b *batch.Batch) {
	bs.open[b.Group] = b
	bs.timers.Set(&b.Timer, b, max(b.Opened+bs.cfg.MaxWait, b.LingersUntil))
	if bs.cfg.MaxIdle > 0 {
		bs.idle.Set(&b.Idle.Timer, b, b.Idle.Since+bs.cfg.MaxIdle)
	}
}

// Close submits an open buffer.
func (bs *Buffers) Close(b *batch.Batch, reason status.CloseReason) {
	if size := b.Records().Size(); bs.store.Merges() && size <= smallGroup {
		bs.usualSize, bs.usualRuns = bs.usualSize+(size-bs.usualSize)/16, min(len(b.Runs()), 16)
	}
	bs.store.NoteClosed(b, reason)
	bs.cfg.Submit(b)
}

func (bs *Buffers) closeFull(b *batch.Batch) { bs.Close(b, bs.store.LimitMet(b)) }

// Interrupt is told of a record that an earlier owner has settled or sealed. The records
// of its group before it must not be merged with those after, as if none lay between.
func (bs *Buffers) Interrupt(group xxh3.Uint128, p *batch.Partition) {
	if b := bs.open[group]; b != nil && bs.store.Merges() && slices.Contains(b.Partitions(), p) {
		bs.Close(b, status.ClosedDrain)
	}
}

// Forget is told of each batch that stops being Open.
func (bs *Buffers) Forget(b *batch.Batch) {
	if bs.open[b.Group] == b {
		delete(bs.open, b.Group)
	}
}

// Deadline returns when the next buffer is due to close.
func (bs *Buffers) Deadline() time.Duration {
	_, due := bs.timers.Soonest()
	_, idle := bs.idle.Soonest()
	return min(due, idle)
}

// CloseDue closes the buffers that have reached max_idle or max_wait.
func (bs *Buffers) CloseDue() {
	bs.closeIdle()
	bs.closeLingering()
	for b, due := bs.timers.Soonest(); due <= bs.store.Now(); b, due = bs.timers.Soonest() {
		if !bs.linger(b) {
			bs.Close(b, status.ClosedMaxWait)
		}
	}
}

// CloseForMemory closes the oldest buffers early while the budget is tight, so
// that half-full buffers never hold all of it. stuck is the size of the batches
// that seem to be on their way out, and are not. It says whether the batches
// that are Gathering must go now too.
func (bs *Buffers) CloseForMemory(stuck int64, reason status.CloseReason) (flush bool) {
	s := bs.store
	leaving := func(state batch.State) int64 { return s.Bytes(state) - s.FailingBytes(state) }
	needsFlush := func(gathering int64) bool {
		return bs.cfg.Budget.NeedsFlush(gathering + leaving(batch.Scanning) + leaving(batch.Sealing) + leaving(batch.Ready) + leaving(batch.Writing) - stuck)
	}
	for oldest, _ := bs.timers.Soonest(); oldest != nil && needsFlush(s.Bytes(batch.Gathering)); oldest, _ = bs.timers.Soonest() {
		bs.Close(oldest, reason)
	}
	return needsFlush(0)
}

// Flush closes what draining partitions have buffered, and leaves other
// partitions' records in their buffers.
func (bs *Buffers) Flush(parts []*batch.Partition) {
	stays := func(r *batch.Run) bool { return r.In.Partition.Phase == batch.Reading }
	for _, b := range batch.Of(parts) {
		switch {
		case b.State() != batch.Open || bs.cfg.ByKey || !slices.ContainsFunc(b.Runs(), stays):
			// A key may span partitions, and must not end up in two batches at once.
			bs.FlushWhole(b)
		default:
			flushed := bs.store.New(batch.LaterHalf, b.Group) // a placeholder state, until Submit
			flushed.Opened = b.Opened
			bs.store.Extract(b, flushed, func(_ int, r *batch.Run) bool { return !stays(r) })
			bs.Close(flushed, status.ClosedDrain)
		}
	}
}

// FlushWhole closes a batch if it still takes records, whichever partitions they are of.
func (bs *Buffers) FlushWhole(b *batch.Batch) {
	switch b.State() {
	case batch.Open:
		bs.Close(b, status.ClosedDrain)
	case batch.Waiting:
		bs.store.NoteClosed(b, status.ClosedDrain)
		b.Complete = true
	default:
	}
}
