// Package sealer says what each partition commits, and when a closed batch may
// be written.
//
// Under exactly-once a batch is written only after Kafka has acknowledged a
// commit that holds its seal, and the seal leaves the metadata only in a commit
// that also says what became of its records. So the partition's next owner can
// always rebuild whatever may have been written, and send it under the same id.
//
// At-least-once is the trivial form: no batch is sealed, so none waits here.
package sealer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/checkpoint"
)

// Config is what a sealer works with.
type Config struct {
	ExactlyOnce bool
	// Ordered says that some records must reach the sink in order.
	Ordered bool
	// MetadataLimit is the size of metadata that the brokers take, or 0 if that is not known.
	MetadataLimit int
	// Salt goes into the ids of batches that are not sealed.
	Salt   uint64
	Random *rand.Rand
	Store  *batch.Store
	// Ready is given each batch that may be written, and Fail why the connector must stop.
	// No restart would mend those causes.
	Ready func(*batch.Batch)
	Fail  func(error)
	// Close submits a batch that is Open or Gathering, to make room in the metadata.
	Close func(*batch.Batch)
	// Scan is given each batch that has no id yet. It must change the batch's state, and submit it again.
	Scan func(*batch.Batch)
}

// Sealer is a connector's seals and commits.
type Sealer struct {
	cfg   Config
	limit checkpoint.Limit
	// streams has every partition that is not dropped.
	streams     map[*batch.Partition]*Stream
	wantsCommit bool
	// commitTime is how long Kafka took to acknowledge the last commit.
	commitTime time.Duration
	stuckBytes int64 // the sum of the streams'
}

// Stream is one partition's seals and commits.
type Stream struct {
	sealer *Sealer
	part   *batch.Partition
	commits

	// lineage is random, and lasts as long as the commit's metadata does. It salts
	// batch ids, so that records read again after a reset count as new.
	lineage uint64
	// seals is what the next commit holds. They share no offset.
	seals  []*seal
	sealOf map[*batch.Batch]*seal
	// rebuilding has the seals of an earlier owner whose records are not all back,
	// and restoredEnd is the offset after the last that it sealed.
	rebuilding  []*seal
	restoredEnd int64
	// requested has the batches that want a seal. requests has them too,
	// among entries that are out of date.
	requested map[*batch.Batch]bool
	requests  []*batch.Batch
	// crowded says that the last checkpoint had no room for a seal that is due.
	crowded bool
	// stuckBytes is what then waited for room which a failing batch has.
	stuckBytes int64
}

type seal struct {
	checkpoint.Seal
	batch *batch.Batch // nil until the first record of a restored seal is back
	// durable says that Kafka has the seal, in a commit that lets the batch be written.
	durable bool
	// sent says that some worker may have begun to write the batch, and inDoubt
	// that an attempt which has ended may have stored it.
	sent, inDoubt bool
	rebuilding    bool // it is in Stream.rebuilding
	// unchecked says that a rebuilt batch has not yet been scanned, and compared with the digest.
	unchecked bool
}

func (s *seal) allowsWrite() bool { return s != nil && s.durable && !s.rebuilding && !s.unchecked }

// New returns a sealer with no partitions.
func New(cfg Config) *Sealer {
	z := &Sealer{cfg: cfg, limit: checkpoint.NewLimit(), streams: map[*batch.Partition]*Stream{}}
	z.limit.Accepted(min(cfg.MetadataLimit, checkpoint.Largest))
	return z
}

// Submit takes a batch that is closed and has its turn, and passes it on once it may be written.
func (z *Sealer) Submit(b *batch.Batch) {
	// A restored batch can have its turn before it has all its records.
	if (b.Unscanned() || z.cfg.Store.Unmerged(b)) && (!z.cfg.ExactlyOnce || !z.streams[b.Partition()].Lacks(b)) {
		z.cfg.Scan(b)
		return
	}
	if z.cfg.ExactlyOnce {
		st := z.streams[b.Partition()]
		if s := st.sealOf[b]; s != nil && s.unchecked {
			s.unchecked = !st.check(s)
		}
		if !st.sealOf[b].allowsWrite() {
			z.cfg.Store.Move(b, batch.Sealing)
			st.request(b)
			return
		}
	}
	z.cfg.Ready(b)
}

// Expect seals a complete batch while it waits for its turn, so that it need not
// wait for a commit afterwards.
func (z *Sealer) Expect(b *batch.Batch) {
	// An earlier owner may have split a latest_per_key batch, whose halves' offsets
	// interleave. If both were sealed the next owner could not tell which goes first.
	if st := z.streams[b.Partition()]; z.cfg.ExactlyOnce && !b.Spooled() && b.Runs()[0].First() >= st.restoredEnd {
		st.request(b)
	}
}

func (st *Stream) request(b *batch.Batch) {
	if st.sealOf[b] != nil {
		return
	}
	if !st.requested[b] {
		st.requested[b] = true
		st.requests = append(st.requests, b)
	}
	st.changed, st.sealer.wantsCommit = true, true
}

// find returns a nil seal for a batch that has none, or whose partition is dropped.
func (z *Sealer) find(b *batch.Batch) (*Stream, *seal) {
	if st := z.streams[b.Partition()]; st != nil {
		return st, st.sealOf[b]
	}
	return nil, nil
}

// Sending is told that a batch goes to the sink, and returns its seal or nil.
func (z *Sealer) Sending(b *batch.Batch) *connectors.Seal {
	st, s := z.find(b)
	if s == nil {
		return nil
	}
	s.sent = true
	return &connectors.Seal{
		Stream:  fmt.Sprintf("%s-%d-%016x", st.part.Name.Topic, st.part.Name.Partition, st.lineage),
		Last:    s.Offsets.Last(),
		Floor:   max(st.committed, 0),
		InDoubt: s.inDoubt,
	}
}

// Doubt is told that a failed attempt may have stored a batch.
func (z *Sealer) Doubt(b *batch.Batch) {
	if _, s := z.find(b); s != nil {
		s.inDoubt = true
	}
}

// Unwritten is told that an attempt stored nothing. If no other may have, the batch is as good as unsent.
func (z *Sealer) Unwritten(b *batch.Batch) {
	if _, s := z.find(b); s != nil {
		s.sent = s.inDoubt
	}
}

// InDoubt says that the sink may know a batch already, and answer without writing it.
func (z *Sealer) InDoubt(b *batch.Batch) bool {
	_, s := z.find(b)
	return s != nil && s.inDoubt
}

// Unseal is told that a batch will not be sent again under its id.
func (z *Sealer) Unseal(b *batch.Batch) {
	if st, s := z.find(b); s != nil {
		st.remove(s)
	}
}

func (st *Stream) remove(s *seal) {
	st.seals = slices.DeleteFunc(st.seals, func(other *seal) bool { return other == s })
	delete(st.sealOf, s.batch)
	st.changed = true
}

// GaveUp is told that a batch goes to the DLQ unwritten. Kafka still has its
// seal, so the next owner would send it again and the sink might take it then.
// To keep order, the batches whose turn has not come wait for a new commit.
func (z *Sealer) GaveUp(b *batch.Batch) {
	st, _ := z.find(b)
	if st == nil || !z.cfg.ExactlyOnce {
		return
	}
	st.serial++ // a commit on its way has that seal too, so its answer must not count
	for _, s := range st.seals {
		if s.rebuilding || s.batch.State().Queued() {
			s.durable = false
		}
	}
}

// Settled is told that records of a partition settled, which may make room for a seal.
func (z *Sealer) Settled(p *batch.Partition) {
	if st := z.streams[p]; st != nil && len(st.requests) > 0 {
		z.wantsCommit = true
	}
}

// Posted is told that the DLQ answered for dead letters. Those of a sealed batch have held up commits.
func (z *Sealer) Posted(letters *batch.Batch) {
	z.wantsCommit = z.wantsCommit || z.cfg.ExactlyOnce && letters.Cause.BatchID != ""
}

// Halt withdraws the seals of batches that were never sent, since the next
// owner must rebuild every sealed batch.
func (st *Stream) Halt() {
	st.withdraw(func(*seal) bool { return true })
	if st.setStuck(0); st.part.Phase == batch.Dropped {
		delete(st.sealer.streams, st.part)
	}
}

// withdraw takes back the seals that picks names, of batches that were never
// sent, and says whether there were any. A queued batch asks again at its turn.
func (st *Stream) withdraw(picks func(*seal) bool) (withdrew bool) {
	for _, s := range slices.Clone(st.seals) {
		if !s.sent && picks(s) {
			st.reseal(s)
			withdrew = true
		}
	}
	return withdrew
}

// reseal removes a seal, and requests a new one if its batch has its turn.
func (st *Stream) reseal(s *seal) {
	if st.remove(s); s.batch.State() == batch.Sealing {
		st.request(s.batch)
	}
}
