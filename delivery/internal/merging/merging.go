// Package merging gathers closed groups, each of which will be sent as one record,
// into batches. It keeps the results of a group in order, and knows which are partial.
package merging

import (
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/ordering"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// Config is what the merges work with.
type Config struct {
	// A batch goes with PerWrite groups, at Limits.MaxBytes, or Wait after the first of them closed.
	PerWrite int
	Wait     time.Duration
	Limits   aggregation.Limits
	// Sealed says that the next owner must be able to tell a batch's groups apart. It needs SinglePartition.
	Ordered, SinglePartition, Sealed bool

	Store   *batch.Store
	Domains *ordering.Domains[*batch.Batch]
	// Submit is given each batch that takes no more groups. It must change the batch's state.
	Submit func(*batch.Batch)
}

// Merges is a connector's batches that take closed groups.
type Merges struct {
	cfg   Config
	store *batch.Store
	// Between events, every Gathering batch is in both maps, has a timer in timers, and is not full.
	byKind     map[kind]*gathering
	byBatch    map[*batch.Batch]*gathering
	timers     queue.Timers[*batch.Batch]
	unfinished unfinished
	restoring  map[*batch.Partition]map[restoredGroup]*batch.Merged
}

// kind is what groups must have in common to share a batch. A seal has no room
// for how each closed, so a sealed batch has only groups that closed alike.
type kind struct {
	partition *batch.Partition
	closing   aggregation.Closing
}

type gathering struct {
	kind  kind
	batch *batch.Batch
	count int
	// endless has the groups of a sealed batch whose records do not show where they
	// end. The next owner could not tell a second result of one of them from the first.
	endless map[xxh3.Uint128]bool
}

// New returns no batches.
func New(cfg Config) *Merges {
	return &Merges{
		cfg: cfg, store: cfg.Store, byKind: map[kind]*gathering{}, byBatch: map[*batch.Batch]*gathering{},
		restoring: map[*batch.Partition]map[restoredGroup]*batch.Merged{},
	}
}

// Add takes a buffer that has just closed.
func (m *Merges) Add(group *batch.Batch) {
	merged := &batch.Merged{Closing: m.closingOf(group), Size: group.Records().Len()}
	d := m.domainOf(group.Group)
	first := d == nil || d.Idle()
	m.store.Tie(group, batch.Waiting, d, merged)
	if group.Complete = true; first || d.Queue.Len() == 0 && m.mayFollow(d, group) {
		m.gather(group)
		return
	}
	d.Queue.Push(group)
	if m.byBatch[d.Buffer] != nil && d.Busy() {
		m.cfg.Submit(d.Buffer) // so that no result waits for other groups twice
	}
}

func (m *Merges) domainOf(group xxh3.Uint128) *batch.Domain {
	if !m.cfg.Ordered {
		return nil
	}
	return m.cfg.Domains.Get(group)
}

// mayFollow says that a group can join the batch which has its domain's earlier results.
func (m *Merges) mayFollow(d *batch.Domain, group *batch.Batch) bool {
	g := m.byBatch[d.Buffer]
	return g != nil && g.kind == m.kindOf(group) && m.fits(g, group)
}

func (m *Merges) kindOf(group *batch.Batch) (k kind) {
	if m.cfg.SinglePartition {
		k.partition = group.Partition()
	}
	if m.cfg.Sealed {
		k.closing = group.Runs()[0].In.Merged.Closing
	}
	return k
}

func (m *Merges) fits(g *gathering, group *batch.Batch) bool {
	return int64(g.batch.Records().Size()+group.Records().Size()) <= m.cfg.Limits.MaxBytes && !g.endless[group.Group]
}

// gather puts a group whose turn has come in a batch.
func (m *Merges) gather(group *batch.Batch) {
	k, d, due := m.kindOf(group), group.Runs()[0].In.Domain, group.Closed+m.cfg.Wait
	for _, r := range group.Runs() {
		if r.In.Partition.Phase != batch.Reading {
			due = m.store.Now()
		}
	}
	g := m.byKind[k]
	if g != nil && !m.fits(g, group) {
		m.cfg.Submit(g.batch)
		g = nil
	}
	if g == nil {
		m.store.Move(group, batch.Gathering)
		g = &gathering{kind: k, batch: group, endless: map[xxh3.Uint128]bool{}}
		m.byKind[k], m.byBatch[group] = g, g
	} else {
		soonest, _ := g.batch.Timer.Due()
		due = min(due, soonest)
		m.store.Join(g.batch, group)
	}
	if by := group.ClosedBy; m.cfg.Sealed && by != status.ClosedWhen && by != status.ClosedMaxRecords {
		g.endless[group.Group] = true
	}
	if d != nil {
		d.Buffer = g.batch
	}
	if g.count++; g.count >= m.cfg.PerWrite {
		m.cfg.Submit(g.batch)
	} else {
		m.timers.Set(&g.batch.Timer, g.batch, due)
	}
}

// Release lets waiting groups follow those that have left their domains.
func (m *Merges) Release() {
	m.cfg.Domains.Release(func(d *batch.Domain) {
		for d.Queue.Len() > 0 {
			switch next := d.Queue.First(); {
			case next.State() == batch.Done:
				d.Queue.Pop()
			case !d.Busy() || m.mayFollow(d, next):
				m.gather(d.Queue.Pop())
			case m.byBatch[d.Buffer] != nil:
				m.cfg.Submit(d.Buffer)
			default:
				return
			}
		}
	})
}

// Forget is told of each batch that stops being Gathering.
func (m *Merges) Forget(b *batch.Batch) {
	if g := m.byBatch[b]; g != nil {
		delete(m.byBatch, b)
		delete(m.byKind, g.kind)
	}
}

// Deadline returns when the next batch is due to go.
func (m *Merges) Deadline() time.Duration {
	_, due := m.timers.Soonest()
	return due
}

// SubmitDue submits the batches that have waited long enough for more groups.
func (m *Merges) SubmitDue() { m.submitUntil(m.store.Now()) }

// Flush submits all the batches.
func (m *Merges) Flush() { m.submitUntil(queue.Never) }

func (m *Merges) submitUntil(until time.Duration) {
	for b, due := m.timers.Soonest(); b != nil && due <= until; b, due = m.timers.Soonest() {
		m.cfg.Submit(b)
	}
}
