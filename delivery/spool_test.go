package delivery_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// disk is a spool in memory.
type disk struct {
	extents map[*extent]bool
	err     error
}

type extent struct {
	on    *disk
	bytes []byte
}

func (d *disk) Put(data []byte) (delivery.Extent, error) {
	if d.err != nil {
		return nil, d.err
	}
	e := &extent{d, slices.Clone(data)}
	d.extents[e] = true
	return e, nil
}

func (e *extent) Read(into []byte) error { copy(into, e.bytes); return nil }
func (e *extent) Free()                  { delete(e.on.extents, e) }

const spoolMemory = 256 << 10

// newSpoolRig has 256 KiB of memory, and batches of 10,000 records of about 260 bytes.
func newSpoolRig(t testing.TB, options ...option) (*rig, *disk) {
	d := &disk{extents: map[*extent]bool{}}
	spools := func(c *delivery.Config) { c.Spool, c.TakesPieces, c.Limits.MaxBytes = d, true, 1<<30 }
	r := newRig(t, append([]option{memory(spoolMemory), batchesOf(10_000), spools}, options...)...)
	r.value = make([]byte, 200)
	return r, d
}

func (r *rig) runTasks() {
	for task := r.NextTask(r.now); task != nil; task = r.NextTask(r.now) {
		_ = task.Run()
		r.TaskDone(r.now, task)
	}
}

// sendable returns the writes that come once the spool and the broker have done their part, each with its frame.
func (r *rig) sendable() (all []*delivery.Write) {
	for range 3 {
		all = append(all, r.writes()...)
		r.runTasks()
		r.commit()
	}
	for _, w := range all {
		if w.Pieces != nil {
			for frame, err := range w.Pieces.Frames() {
				equal(r.t, "reading", err, nil)
				w.Frame = append(w.Frame, frame...)
			}
		}
	}
	return all
}

// feed reads up to an offset for as long as the engine wants records, and checks its memory meanwhile.
func (r *rig) feed(p *part, end int64, key func(offset int64) string) {
	r.t.Helper()
	for p.next < end && r.Wants(p.Partition) {
		var keys []string
		for offset := p.next; offset < min(p.next+20, end); offset++ {
			keys = append(keys, key(offset))
		}
		r.wait(time.Microsecond)
		r.admit(p, strings.Join(keys, " "))
		r.runTasks()
		used, _ := r.Usage()
		atLeast(r.t, "the budget, which a buffer that doubles may pass", r.cfg.Memory*3/2, used)
	}
}

func ownKey(offset int64) string { return fmt.Sprint(offset) }

func TestASpooledBatchIsTheOneThatMemoryWouldGive(t *testing.T) {
	for name, strategy := range map[string]option{"keep_all": atLeastOnce, "latest_per_key": latestPerKey} {
		key := func(offset int64) string { return []string{"-", fmt.Sprint(offset % 1000)}[min(offset%7, 1)] }
		var writes []*delivery.Write
		for _, bytes := range []int64{spoolMemory * 6, 1 << 30} {
			r, d := newSpoolRig(t, memory(bytes), strategy)
			p := r.assign(0, 0)
			r.feed(p, 10_000, key)
			w := r.sendable()[0]
			equal(t, name+" is in pieces", w.Pieces != nil, bytes < 1<<30)
			r.answer(w, wire.Delivered)
			r.expectCommit(p, 10_000)
			used, _ := r.Usage()
			equal(t, "left in memory and on disk", fmt.Sprint(used, len(d.extents)), "0 0")
			writes = append(writes, w)
		}
		equal(t, name, fmt.Sprint(writes[0].ID, writes[0].Count), fmt.Sprint(writes[1].ID, writes[1].Count))
	}
}

func TestASealMovesBetweenWorkersWithAndWithoutASpool(t *testing.T) {
	r, d := newSpoolRig(t, exactlyOnce)
	p := r.assign(0, 0)
	r.feed(p, 10_000, ownKey)
	id := r.sendable()[0].ID

	p = r.crash(p, func(c *delivery.Config) { c.Spool, c.Memory = nil, 1<<30 })
	r.feed(p, 10_000, ownKey)
	equal(t, "without a spool", r.sendable()[0].ID, id)

	p = r.crash(p, func(c *delivery.Config) { c.Spool, c.Memory = d, spoolMemory })
	r.feed(p, 10_000, ownKey)
	equal(t, "with one again", r.sendable()[0].ID, id)

	p = r.crash(p)
	r.feed(p, 10_000, func(int64) string { return "other" })
	r.runTasks()
	r.expectFailure("no longer comes out the same")
}

func TestInterleavedGroupsGiveWholeBatchesInSmallMemory(t *testing.T) {
	r, _ := newSpoolRig(t, groupedByKey, memory(1<<20))
	p, random := r.assign(0, 0), rand.New(rand.NewPCG(1, 2))
	r.feed(p, 40_000, func(int64) string { return fmt.Sprint(random.IntN(20)) })
	equal(t, "read", p.next, 40_000)
	r.expect("")
	r.wait(maxWait)
	var batches, records int
	for writes := r.sendable(); len(writes) > 0; writes = r.sendable() {
		for _, w := range writes {
			offsets := offsetsIn(w.Frame)
			equal(t, "in order", slices.IsSorted(offsets), true)
			atLeast(t, "the batch's first offset", offsets[0], p.Offset)
			batches, records = batches+1, records+len(offsets)
			r.answer(w, wire.Delivered)
		}
	}
	equal(t, "batches and records", fmt.Sprint(batches, records), "20 40000")
	r.expectCommit(p, 40_000)
}

func TestABadRecordInASpooledBatchIsOneLetter(t *testing.T) {
	r, d := newSpoolRig(t, exactlyOnce)
	p := r.assign(0, 0)
	r.feed(p, 10_000, ownKey)
	delivered := 0
	for writes := r.sendable(); len(writes) > 0 || r.HasPosts(); writes = r.sendable() {
		for _, w := range writes {
			verdict := answersFor(wire.Rejected, 7777)(offsetsIn(w.Frame))
			if r.answer(w, verdict); verdict == wire.Delivered {
				delivered += w.Count
			}
		}
		r.post()
	}
	equal(t, "delivered, letters and extents", fmt.Sprint(delivered, r.letters, len(d.extents)), "9999 [7777] 0")
	r.expectCommit(p, 10_000)
}

func TestASinkWithoutPiecesGetsBatchesThatFitInMemory(t *testing.T) {
	r, _ := newSpoolRig(t, func(c *delivery.Config) { c.TakesPieces = false })
	r.feed(r.assign(0, 0), 1000, ownKey)
	w := r.sendable()[0]
	atLeast(t, "half of the budget and a slab", spoolMemory/2+20*260, len(w.Frame))
	equal(t, "closed by", w.ClosedBy(), "memory")
}

func TestAFailingSpoolPausesAndRecovers(t *testing.T) {
	r, d := newSpoolRig(t)
	p := r.assign(0, 0)
	d.err = errors.New("no space left on device")
	r.feed(p, 10_000, ownKey)
	equal(t, "paused for", r.status(p).Paused, "spool")
	mentions(t, r.status(p).Hold.WaitingFor, "no space left on device")

	early := r.sendable()[0]
	equal(t, "closed by", early.ClosedBy(), "spool")
	r.answer(early, wire.Delivered)

	d.err = nil
	r.feed(p, p.next+10_000, ownKey)
	equal(t, "the next batch", r.sendable()[0].Count, 10_000)
	_, trouble := r.Spooled()
	equal(t, "trouble", trouble, nil)
}

func TestDamagedBytesAreNeverDelivered(t *testing.T) {
	for _, afterTheScan := range []bool{false, true} {
		r, d := newSpoolRig(t)
		p := r.assign(0, 0)
		r.feed(p, 9000, ownKey)
		r.wait(maxWait)
		writes := r.writes()
		if afterTheScan {
			writes = r.sendable()
		}
		for e := range d.extents {
			e.bytes[len(e.bytes)-1] ^= 1
		}
		r.runTasks()
		for _, w := range writes {
			for _, err := range w.Pieces.Frames() {
				equal(t, "reading", errors.Is(err, delivery.ErrSpoolDamaged), true)
			}
			r.answer(w, wire.Delivered)
		}
		equal(t, "the failure", errors.Is(r.Err(), delivery.ErrSpoolDamaged) && !errors.Is(r.Err(), delivery.ErrNeedsDecision), true)
		r.expectCommit(p, 0)
	}
}

func TestAHandOverFlushesOnlyWhatIsSmall(t *testing.T) {
	r, d := newSpoolRig(t, exactlyOnce)
	large, small := r.assign(0, 0), r.assign(1, 0)
	r.feed(small, 300, ownKey)
	r.feed(large, 9000, ownKey)
	equal(t, "shed", fmt.Sprint(r.Shed(r.now, large.Partition, small.Partition)), "[t/0]")
	r.Drain(r.now, large.Partition, small.Partition)
	writes := r.sendable()
	equal(t, "flushed", fmt.Sprint(len(writes), writes[0].Count), "1 300")
	r.answer(writes[0], wire.Delivered)
	r.expectCommit(large, 0)
	r.expectCommit(small, 300)
	equal(t, "drained, and extents", fmt.Sprint(r.Drained(large.Partition), len(d.extents)), "true 0")
}

func TestBatchesAreCutToASizeAsStored(t *testing.T) {
	const wanted, ratio = 100_000, 8
	r, _ := newSpoolRig(t, func(c *delivery.Config) { c.FileSize = wanted })
	p := r.assign(0, 0)
	var sizes []int64
	for len(sizes) < 6 {
		r.feed(p, p.next+20, func(int64) string { return "-" })
		for _, w := range r.sendable() {
			size := int64(w.Count * len(r.value) / ratio)
			if sizes = append(sizes, size); len(sizes) == 4 {
				size /= 2 // it spans two folders
			}
			r.Finish(r.now, w, wire.Result{Outcome: wire.Outcome{Verdict: wire.Delivered}, Stored: size})
		}
	}
	equal(t, "sizes", fmt.Sprint(sizes), "[1550 100000 100000 100000 100000 100000]")
	equal(t, "closed by file_size", r.totals.BatchesClosed[status.ClosedFileSize], 6)
	r.feed(p, p.next+1000, func(int64) string { return "-" })
	mentions(t, r.status(p).Hold.WaitingFor, "about 25% of file_size")
}

func TestALongWriteInPiecesIsStalledOnceNothingIsRead(t *testing.T) {
	r, _ := newSpoolRig(t)
	p := r.assign(0, 0)
	r.feed(p, 10_000, ownKey)
	w := r.sendable()[0]
	for range w.Pieces.Frames() {
		r.wait(time.Hour)
		equal(t, "stalled while it is read", r.status(p).Stalled, false)
	}
	r.wait(time.Hour)
	equal(t, "stalled afterwards", r.status(p).Stalled, true)
}

func TestAPartitionThatCannotBeReadLetsAnotherRebuild(t *testing.T) {
	r, _ := newSpoolRig(t, exactlyOnce, batchesOf(3000))
	offline, healthy := r.assign(0, 0), r.assign(1, 0)
	r.feed(offline, 3000, ownKey)
	r.feed(healthy, 3000, ownKey)
	r.sendable()
	offline, healthy = r.crash(offline), r.takeOver(healthy.Assignment)
	r.feed(offline, 1000, ownKey)
	r.feed(healthy, 3000, ownKey)
	mentions(t, r.status(healthy).Hold.WaitingFor, "t/0 to read its sealed batches")
	r.wait(time.Minute)
	r.commit()
	equal(t, "resumed", r.NextResumed(), healthy.Partition)
	r.feed(healthy, 3000, ownKey)
	equal(t, "its batch", r.sendable()[0].Count, 3000)
}

func TestTooManyBadRecordsHalveABatchInPiecesEvenWithoutIsolation(t *testing.T) {
	r, _ := newSpoolRig(t, withoutIsolation, batchesOf(12_000))
	r.feed(r.assign(0, 0), 12_000, ownKey)
	r.answer(r.sendable()[0], wire.Rejected)
	half := r.sendable()[0]
	equal(t, "the next write", half.Count, 6000)
	r.answer(half, wire.Rejected)
	post := r.NextPost(r.now)
	equal(t, "loading", post.Load(), nil)
	atLeast(t, "a few pieces", spoolMemory/8, len(post.Frame))
	r.Posted(r.now, post, nil)
	r.post()
	equal(t, "letters", post.Count+len(r.letters), 6000)
}

func TestAWriteThatTheSinkHasReadLetsTheNextStart(t *testing.T) {
	r, _ := newSpoolRig(t, batchesOf(100), memory(1<<20), func(c *delivery.Config) { c.SinglePartition = true })
	r.value = make([]byte, 100<<10)
	for partition := range int32(2) {
		p := r.assign(partition, 0)
		for range 100 {
			r.admit(p, "k")
			r.runTasks()
		}
	}
	first := r.sendable()
	equal(t, "at first", len(first), 1)
	r.DoneReading(first[0])
	equal(t, "then", len(r.sendable()), 1)
}

func TestWaitingRecordsDoNotSwellABatchThatMustFitInMemory(t *testing.T) {
	for others := int64(400); others <= 600; others += 20 {
		for waiting := int64(20); waiting <= 100; waiting += 20 {
			r, _ := newSpoolRig(t, ordered(delivery.ByKey), func(c *delivery.Config) { c.TakesPieces = false })
			p := r.assign(0, 0)
			r.admit(p, "k")
			r.wait(maxWait)
			first := r.sendable()[0]
			r.feed(p, p.next+others, func(int64) string { return "x" })
			r.feed(p, p.next+waiting, func(int64) string { return "k" })
			r.answer(first, wire.Delivered)
			r.wait(maxWait)
			for _, w := range r.sendable() {
				atLeast(t, "half of the budget and a slab", spoolMemory/2+20*260, len(w.Frame))
			}
		}
	}
}
