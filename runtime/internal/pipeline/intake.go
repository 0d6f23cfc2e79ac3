package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/prepare"
	"github.com/holdfast-sink/holdfast/runtime/internal/recordbatch"
)

// Records are prepared outside the lock and admitted a slab at a time. The
// budget is checked between slabs, so it holds however far a chunk expands.
const (
	slabBytes   = 64 << 10
	slabRecords = 512
	// largestKeptSlab stops one huge record from being paid for ever after.
	largestKeptSlab = 1 << 20

	// longestTurnWait keeps a slow sink's backlog from shutting other partitions out.
	longestTurnWait = 2 * time.Second

	firstOutageDelay   = 100 * time.Millisecond
	longestOutageDelay = 5 * time.Second
)

// intake hands chunks to the goroutines that read them.
type intake struct {
	// A chunk of backlog waits its turn while the engine is saturated, so that a
	// few partitions at a time fill whole batches. Small and begun ones are prompt.
	prompt, backlog []*reading
	ready           sync.Cond
	// parkedBytes is held by chunks that wait for the engine.
	parkedBytes int64
}

func (in *intake) add(r *reading) {
	if len(r.chunk.Data) < slabBytes {
		in.prompt = append(in.prompt, r)
	} else {
		in.backlog = append(in.backlog, r)
	}
}

// waitingBytes is held by chunks that no reader has.
func (in *intake) waitingBytes() int64 {
	size := in.parkedBytes
	for _, r := range slices.Concat(in.prompt, in.backlog) {
		size += r.footprint()
	}
	return size
}

// reading is a chunk, and how far it has been read.
type reading struct {
	part    *partition
	chunk   *kafka.Chunk
	fetched time.Time
	cursor  recordbatch.Cursor
	// position is the offset up to which the engine has the chunk's records.
	position int64
}

func (r *reading) footprint() int64 { return int64(r.chunk.Size() + r.cursor.Footprint()) }

// release lets the partition be fetched again, from the first unread record.
func (r *reading) release() {
	r.cursor.Close()
	r.chunk.Release(r.position, r.cursor.LeaderEpoch())
}

// outage is a partition's wait to read its next record again.
type outage struct {
	awaits, advice string
	err            error
	since          time.Time
	delay          time.Duration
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
				chunk.Release(chunk.From, -1)
			case chunk.Gone != nil:
				p.logGone(now, part, chunk)
			case part.handle == nil:
				chunk.Release(chunk.From, -1)
			default:
				r := &reading{part: part, chunk: chunk, fetched: now, position: chunk.From}
				r.cursor.Reset(chunk.Data, chunk.From, chunk.Aborted, p.spec.Connector.Isolation == "read_committed")
				p.intake.add(r)
			}
		})
	}
}

// dueChunks returns the queue whose first chunk may be read now, or nil.
func (p *Pipeline) dueChunks() *[]*reading {
	in := &p.intake
	switch {
	case len(in.backlog) > 0 && time.Since(in.backlog[0].fetched) > longestTurnWait:
		return &in.backlog
	case len(in.prompt) > 0:
		return &in.prompt
	case len(in.backlog) > 0 && !p.engine.Saturated():
		return &in.backlog
	}
	return nil
}

func (p *Pipeline) wakeReader() {
	if p.dueChunks() != nil {
		p.intake.ready.Signal()
	}
}

// nextReading waits for a chunk whose partition wants records.
func (p *Pipeline) nextReading() *reading {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.working.Err() == nil {
		queue := p.dueChunks()
		if queue == nil {
			p.intake.ready.Wait()
			continue
		}
		r := (*queue)[0]
		(*queue)[0], *queue = nil, (*queue)[1:]
		if p.mayRead(r) {
			p.wakeReader()
			return r
		}
	}
	return nil
}

func (p *Pipeline) readChunks(preparer *prepare.Preparer) {
	var (
		slab   delivery.Intake
		record connectors.Record
	)
	for r := p.nextReading(); r != nil; r = p.nextReading() {
		record.Topic, record.SourceTopic, record.Partition = r.part.Topic, r.part.Topic, r.part.Partition
		for more := true; more; {
			finished, err := p.fill(&slab, r, &record, preparer)
			p.locked(func(now time.Time) {
				p.engine.Admit(now, r.part.handle, &slab)
				r.position = slab.Position
				r.part.Seen.Advance(r.position, r.cursor.LeaderEpoch())
				more = p.afterSlab(now, r, finished, err)
			})
			if cap(slab.Frame)+cap(slab.Originals) > largestKeptSlab {
				slab = delivery.Intake{}
			}
		}
	}
}

// fill prepares a chunk's next records. After an error, the slab has the
// records before the one that met it.
func (p *Pipeline) fill(slab *delivery.Intake, r *reading, record *connectors.Record, preparer *prepare.Preparer) (finished bool, err error) {
	*slab = delivery.Intake{Frame: slab.Frame[:0], Originals: slab.Originals[:0], Fetched: r.fetched}
	for count := 0; count < slabRecords && len(slab.Frame) < slabBytes && slab.Refused == nil; count++ {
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
	r.release()
	return false
}

func (p *Pipeline) readLater(now time.Time, r *reading, next outage) {
	part := r.part
	next.since, next.delay = cmp.Or(part.outage.since, now), min(max(2*part.outage.delay, firstOutageDelay), longestOutageDelay)
	if part.outage = next; p.working.Err() == nil {
		p.troubles.report("read", fmt.Errorf("%s/%d offset %d: %w", part.Topic, part.Partition, r.position, next.err))
	}
	p.pauseFetch(part)
	r.release()
	time.AfterFunc(part.outage.delay, func() { p.locked(func(time.Time) { p.resume(part) }) })
}

func (p *Pipeline) wants(part *partition) bool { return !p.paused && p.engine.Wants(part.handle) }

// mayRead says whether the chunk's partition wants records. If not, the chunk
// is parked or, when too many are, given back to be fetched again.
func (p *Pipeline) mayRead(r *reading) bool {
	part := r.part
	switch {
	case !p.owns(part) || part.leaving:
		r.release()
	case p.wants(part):
		return true
	case p.intake.parkedBytes+r.footprint() <= p.fetchBudget()/2:
		part.parked = r
		p.intake.parkedBytes += r.footprint()
	default:
		p.pauseFetch(part)
		r.release()
	}
	return false
}

func (p *Pipeline) pauseFetch(part *partition) {
	if p.owns(part) {
		part.fetchPaused = true
		p.fetcher.SetPaused(part.TopicPartition, true)
	}
}

func (p *Pipeline) unpark(part *partition) *reading {
	r := part.parked
	if r != nil {
		part.parked = nil
		p.intake.parkedBytes -= r.footprint()
	}
	return r
}

func (p *Pipeline) resume(part *partition) {
	if p.paused || p.err != nil || !p.owns(part) || part.leaving {
		return
	}
	if r := p.unpark(part); r != nil {
		p.intake.prompt = append(p.intake.prompt, r)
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
	if r := p.unpark(part); r != nil {
		r.release()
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
