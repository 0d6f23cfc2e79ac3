package buffering

import (
	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// OneDomainPerPartition says that a partition's batches all wait for each other.
func (bs *Buffers) OneDomainPerPartition() bool {
	return bs.cfg.ByPartition && !bs.grouped
}

// wait queues a record behind the earlier ones of its domain.
func (bs *Buffers) wait(record *batch.Record, group xxh3.Uint128) {
	d := record.Domain
	var last *batch.Batch
	if d.Queue.Len() > 0 {
		last = d.Queue.Last()
	}
	if last.State() != batch.Waiting || last.Complete || last.Group != group || !last.Records().Fits(record.Packed) {
		previous := last
		if previous.State() == batch.Waiting && previous.Group == group {
			bs.complete(previous, bs.store.LimitMet(previous))
		}
		last = bs.store.New(batch.Waiting, group)
		if previous != nil && previous.Group == group && !previous.Spooled() {
			bs.store.Reserve(last, roomAfter(previous.Records()))
		} else if bs.OneDomainPerPartition() {
			bs.store.Reserve(last, record.Partition.FullSize)
		}
		bs.enqueue(d, last)
		bs.opened(last, record.Partition)
	}
	bs.store.Add(last, record)
	if bs.touch(last, record.Partition); record.Closes {
		bs.complete(last, status.ClosedWhen)
	} else if last.Records().Full() {
		bs.complete(last, bs.store.LimitMet(last))
	}
}

// AddLate sends a batch of one record, which was kept out of its buffer, once its domain is free.
func (bs *Buffers) AddLate(b *batch.Batch) {
	d := bs.domainOf(b.Partition(), b.Group, bs.keyOf(b.Records().Last()))
	if d == nil {
		bs.Close(b, status.ClosedDrain)
		return
	}
	bs.store.Tie(b, batch.Waiting, d, nil)
	bs.enqueue(d, b)
	bs.FlushWhole(b)
	bs.cfg.Domains.Touch(d)
}

// enqueue puts a batch last in a domain's queue. The batches ahead of it take no
// more records, and an open one closes, so that no record waits max_wait twice.
func (bs *Buffers) enqueue(d *batch.Domain, b *batch.Batch) {
	bs.closeBuffer(d)
	if d.Queue.Len() > 0 && d.Queue.Last().State() == batch.Waiting {
		bs.complete(d.Queue.Last(), status.ClosedOrdering)
	}
	d.Queue.Push(b)
}

func (bs *Buffers) closeBuffer(d *batch.Domain) {
	if d.Buffer.State() == batch.Open && d.Busy() {
		bs.Close(d.Buffer, status.ClosedOrdering)
	}
	d.Buffer = nil
}

func (bs *Buffers) complete(b *batch.Batch, reason status.CloseReason) {
	if b.Complete {
		return
	}
	b.Complete = true
	if bs.store.NoteClosed(b, reason); bs.cfg.ByPartition {
		bs.cfg.Expect(b)
	}
}

// AddTo puts a record in a batch whose records an earlier owner chose. Records
// admitted later wait for that batch as they would for any other.
func (bs *Buffers) AddTo(b *batch.Batch, record *batch.Record, key xxh3.Uint128) {
	// The batch's group stands for the record's, in case group_by has changed.
	d := bs.domainOf(record.Partition, b.Group, key)
	if record.Domain = d; d != nil {
		if bs.cfg.ByPartition && len(b.Runs()) == 0 && !d.Idle() {
			bs.store.Move(b, batch.Waiting)
			bs.enqueue(d, b)
		}
		bs.closeBuffer(d)
	}
	bs.store.Add(b, record)
}

// Release lets waiting records follow those that have left their domains. Every
// event that takes records out of a domain must end with it.
func (bs *Buffers) Release() { bs.cfg.Domains.Release(bs.releaseNext) }

// releaseNext submits a domain's first waiting batch if it is complete, and
// otherwise lets it fill further in its group's buffer.
func (bs *Buffers) releaseNext(d *batch.Domain) {
	next := d.Queue.First()
	open := bs.open[next.Group]
	d.Buffer = nil
	switch {
	case next.State() == batch.Done:
		d.Queue.Pop()
	case next.Complete:
		bs.cfg.Submit(d.Queue.Pop())
	case open == nil:
		bs.store.Move(d.Queue.Pop(), batch.Open)
		bs.keepOpen(next)
		d.Buffer = next
	default:
		fitted := bs.merge(next, open)
		if fitted {
			d.Queue.Pop()
		}
		if !fitted || open.Records().Full() {
			bs.closeFull(open)
		} else {
			bs.keepOpen(open)
			d.Buffer = open
		}
	}
}

// merge moves records from the front of a waiting batch into an open one, and
// says whether all of them fitted.
func (bs *Buffers) merge(waiting, open *batch.Batch) bool {
	open.Opened = min(open.Opened, waiting.Opened)
	if from := waiting.Idle; from.Since > open.Idle.Since {
		open.Idle.Since, open.Idle.Paused, open.Idle.From = from.Since, from.Paused, from.From
	}
	return bs.store.MoveFitting(waiting, open)
}
