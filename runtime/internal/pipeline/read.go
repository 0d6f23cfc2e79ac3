package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/sizeclass"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/recordbatch"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
)

// Records are prepared outside the lock and admitted a slab at a time. The
// budget is checked between slabs, so it holds however far a chunk expands.
const (
	slabBytes   = 64 << 10
	slabRecords = 512
	// A slab that one huge record has grown beyond largestKeptSlab is freed, not reused.
	largestKeptSlab = 1 << 20
	// leastAllowance lets all readers work at once on records of the size that Kafka allows by default.
	leastAllowance = 8 << 20
)

// slabs are shared by all connectors, so a reader that waits holds none.
var slabs = sync.Pool{New: func() any { return new(delivery.Intake) }}

var outageBackoff = backoff.Policy{Initial: 100 * time.Millisecond, Max: 5 * time.Second}

// reading is a chunk, and how far it has been read.
type reading struct {
	part    *partition
	chunk   *kafka.Chunk
	fetched time.Time
	cursor  recordbatch.Cursor
	// position is the offset up to which the engine has the chunk's records.
	position int64
	// leaderEpoch is that of the last batch read, or -1.
	leaderEpoch int32
	// room is the bytes at which its next slab ends.
	room int
}

func (r *reading) Footprint() int64   { return int64(r.chunk.Size() + r.cursor.Footprint()) }
func (r *reading) Fetched() time.Time { return r.fetched }

// release lets the partition be fetched again, from the first unread record.
func (p *Pipeline) release(r *reading) {
	r.cursor.Close()
	p.fetcher.Release(r.chunk, r.position, r.leaderEpoch)
}

// rewind points the cursor at the first record that the engine does not have.
func (p *Pipeline) rewind(r *reading) {
	r.cursor.Reset(r.chunk.Data, r.position, r.chunk.Aborted, p.spec.Connector.Isolation == "read_committed")
}

// outage is a partition's wait to read its next record again.
type outage struct {
	awaits, advice string
	err            error
	since          time.Time
	failures       int
}

func (p *Pipeline) receiveChunks(ctx context.Context) error {
	for {
		chunk, err := p.fetcher.Next(ctx)
		if err != nil {
			return err
		}
		p.locked(func(now time.Time) {
			part := p.partitions[chunk.TopicPartition]
			switch {
			case part == nil || part.Epoch != chunk.Epoch || part.leaving:
				p.fetcher.Release(chunk, chunk.From, -1)
			case chunk.Gone != nil:
				p.logGone(now, part, chunk)
			case part.handle == nil:
				p.fetcher.Release(chunk, chunk.From, -1)
			default:
				r := &reading{part: part, chunk: chunk, fetched: now, position: chunk.From, leaderEpoch: -1}
				p.rewind(r)
				p.chunks.Add(r, len(chunk.Data) < slabBytes)
			}
		})
	}
}

func (p *Pipeline) wakeReader(now time.Time) {
	if p.chunks.HasNext(now, p.engine.Saturated()) {
		p.readable.Signal()
	}
}

// nextReading waits for a chunk whose partition wants records.
func (p *Pipeline) nextReading() *reading {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.working.Err() == nil {
		now := time.Now()
		if r, ok := p.chunks.Next(now, p.engine.Saturated()); !ok {
			p.readable.Wait()
		} else if p.mayRead(r) {
			p.wakeReader(now)
			return r
		}
	}
	return nil
}

func (p *Pipeline) readChunks(preparer *prepare.Preparer) {
	var r *reading
	claim := &scratch.Claim{
		Space:     scratch.Process,
		Allowance: func() int64 { return max(p.memory.Load()/32, leastAllowance) },
		Wanted: func() bool {
			p.mu.Lock()
			defer p.mu.Unlock()
			return p.working.Err() == nil && p.owns(r.part) && p.wants(r.part)
		},
	}
	preparer.WorkUnder(claim)
	for r = p.nextReading(); r != nil; r = p.nextReading() {
		r.cursor.Claim = claim
		claim.Enter()
		for more := true; more; {
			more = p.readSlab(r, preparer, claim)
		}
		claim.Leave()
		r = nil // so as not to pin it while waiting
	}
}

// readSlab admits a chunk's next records, and says whether to read on.
func (p *Pipeline) readSlab(r *reading, preparer *prepare.Preparer, claim *scratch.Claim) (more bool) {
	defer claim.Release()
	slab := slabs.Get().(*delivery.Intake)
	defer recycle(slab)

	finished, err := p.fill(slab, r, preparer)
	preparer.Trim()
	r.cursor.Trim()
	p.engine.Hash(slab)
	p.locked(func(now time.Time) {
		// Other readers may have filled the budget meanwhile. The records are then read again later.
		if claim.Unwanted() || err == nil && slab.Refused == nil && p.owns(r.part) && p.engine.Room(r.part.handle) == 0 {
			p.rewind(r)
			more = p.working.Err() == nil && p.mayRead(r)
			return
		}
		p.engine.Admit(now, r.part.handle, slab)
		r.position, r.leaderEpoch = slab.Position, r.cursor.LeaderEpoch()
		r.part.Seen.Advance(r.position, r.leaderEpoch)
		more = p.afterSlab(now, r, finished, err)
	})
	return more
}

func recycle(slab *delivery.Intake) {
	if cap(slab.Frame)+cap(slab.Originals) > largestKeptSlab {
		slab.Frame, slab.Originals = sizeclass.Trim(slab.Frame), sizeclass.Trim(slab.Originals)
	}
	sizeclass.Trim(slab.Refused)
	slab.Frame, slab.Originals, slab.Labels = slab.Frame[:0], slab.Originals[:0], slab.Labels[:0]
	slab.Refused, slab.Cause, slab.Dropped = nil, dlq.Cause{}, 0
	slabs.Put(slab)
}

// fill prepares a chunk's next records. After an error, the slab has the
// records before the one that met it.
func (p *Pipeline) fill(slab *delivery.Intake, r *reading, preparer *prepare.Preparer) (finished bool, err error) {
	record := &connectors.Record{Topic: r.part.Topic, SourceTopic: r.part.Topic, Partition: r.part.Partition}
	slab.Fetched = r.fetched
	for count := 0; count < slabRecords && len(slab.Frame) < slabBytes && len(slab.Frame)+len(slab.Originals) < r.room && slab.Refused == nil; count++ {
		if finished = !r.cursor.Next(record); finished {
			err = r.cursor.Err()
			break
		}
		if err := preparer.Add(p.working, record, slab); err != nil {
			slab.Position = record.Offset
			return false, err
		}
	}
	slab.Position = r.cursor.Position()
	return finished, err
}

// afterSlab says whether to read on; if not, it has disposed of the chunk.
func (p *Pipeline) afterSlab(now time.Time, r *reading, finished bool, err error) bool {
	part := r.part
	switch {
	case errors.Is(err, prepare.ErrHeld):
		advice := "every record names a schema that the registry lacks, so they are kept from the DLQ; check kafka.schema_registry.url, or restore the schemas. " +
			"If the records are at fault, run holdfast skip " + p.spec.Connector.Name + " --held"
		p.readLater(now, r, outage{err: err, awaits: "the registry to know the record's schema", advice: advice})
		return false
	case errors.Is(err, prepare.ErrOutage):
		p.readLater(now, r, outage{err: err, awaits: "the schema registry", advice: "bring the registry back, or check kafka.schema_registry"})
		return false
	case errors.Is(err, recordbatch.ErrDamaged):
		p.readLater(now, r, outage{err: err, awaits: "a sound copy of its record batch", advice: "if this lasts, move the partition's leader to another replica"})
		return false
	case part.outage.err != nil:
		part.outage = outage{}
		p.troubles.report("read", nil)
	}
	switch {
	case err != nil:
		p.failLocked(now, fmt.Errorf("read %s/%d at offset %d: %w", part.Topic, part.Partition, r.position, err))
	case !finished:
		return p.mayRead(r)
	}
	if err != nil || !p.wants(part) {
		p.pauseFetch(part)
	}
	p.release(r)
	return false
}

func (p *Pipeline) readLater(now time.Time, r *reading, next outage) {
	part := r.part
	next.since, next.failures = cmp.Or(part.outage.since, now), part.outage.failures+1
	if part.outage = next; p.working.Err() == nil {
		p.troubles.report("read", fmt.Errorf("%s/%d offset %d: %w", part.Topic, part.Partition, r.position, next.err))
	}
	p.pauseFetch(part)
	p.release(r)
	time.AfterFunc(outageBackoff.Delay(next.failures), func() { p.locked(func(time.Time) { p.resume(part) }) })
}

func (p *Pipeline) wants(part *partition) bool { return !p.paused && p.engine.Wants(part.handle) }

// mayRead says whether the chunk's partition wants records. If not, the chunk
// is parked or, when too many are, given back to be fetched again.
func (p *Pipeline) mayRead(r *reading) bool {
	part := r.part
	switch {
	case !p.owns(part) || part.leaving:
		p.release(r)
	case p.wants(part):
		// Every reader may be told of the same room before any has filled it.
		r.room = int(min(max(p.engine.Room(part.handle)/int64(max(p.readers, usualReaders)), 1), scratch.Small))
		return true
	case !p.chunks.Park(part, r, p.fetchBudget()/2):
		p.pauseFetch(part)
		p.release(r)
	}
	return false
}

func (p *Pipeline) pauseFetch(part *partition) {
	if p.owns(part) {
		part.fetchPaused = true
		p.fetcher.SetPaused(part.TopicPartition, true)
	}
}

func (p *Pipeline) resume(part *partition) {
	if p.paused || p.err != nil || !p.owns(part) || part.leaving {
		return
	}
	if r, parked := p.chunks.Unpark(part); parked {
		p.chunks.Add(r, true)
	}
	if part.fetchPaused {
		part.fetchPaused = false
		p.fetcher.SetPaused(part.TopicPartition, false)
	}
}

func (p *Pipeline) stopReading(part *partition) {
	if p.owns(part) {
		p.logEnd(part)
		p.fetcher.Remove(part.TopicPartition)
	}
	if r, parked := p.chunks.Unpark(part); parked {
		p.release(r)
	}
}

// SetPaused stops or resumes reading. What has been read is still delivered,
// and the connector keeps its partitions.
func (p *Pipeline) SetPaused(paused bool) {
	p.locked(func(time.Time) {
		p.paused = paused
		for _, part := range p.partitions {
			p.resume(part)
		}
	})
}
