package batch

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/delivery/internal/ordering"
	"github.com/holdfast-sink/holdfast/delivery/internal/spill"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// What the budget counts for bookkeeping, near enough.
const (
	batchOverhead = 512
	runOverhead   = 128
)

const (
	// safeFrame is well within the largest frame that a buffer takes.
	safeFrame = 1 << 30
	// smallRecord is the size from which a guess is made at how many records a frame has.
	smallRecord = 128
)

// Config is what a store works with.
type Config struct {
	Limits   aggregation.Limits
	Strategy aggregation.Strategy
	// Merger, if it is set, takes the place of Strategy. With SinglePartition, no batch spans partitions.
	Merger          aggregation.Merger
	SinglePartition bool
	// ByKey says that the ordering domains are keys.
	ByKey bool
	// MergesInTasks says that a batch is first merged outside any event.
	MergesInTasks bool
	// FileSize, unless it is zero, is the size as stored at which a batch is full.
	FileSize int64

	// Spiller may be nil. With one, the strategy keeps all records or the latest of each key.
	Spiller *spill.Spiller
	// TakesPieces says that the sink does, and MayLoosen that runs may be loose.
	TakesPieces, MayLoosen bool

	Budget  *budget.Budget
	Domains *ordering.Domains[*Batch]
	Totals  *status.Totals
	// Closed is told of each batch that stops being Open or Gathering.
	Closed func(*Batch)
	// Submit is given each later half whose turn has come.
	Submit func(*Batch)
	// Decided is told where each record with a [First] ends: in [Settled], in dead letters,
	// or among the abandoned. It is called in the midst of a move, and so must move nothing.
	Decided func(first *First, in *Batch)
}

// Store makes batches, and moves records into, between and out of them.
type Store struct {
	cfg Config
	// now is the time since the engine was made. It never moves back.
	now time.Duration
	// bytes sums the partitions' loads, and failing those of batches whose last attempt failed.
	bytes, failing [States]int64
	// spent is the nanoseconds that records have been in each state, not yet in the totals.
	spent [States]float64
	// abandoned stands for the records of halted partitions. They keep their runs,
	// so they hold the offset for the next owner, but not their bytes.
	abandoned *Batch
	spareRuns []*Run
	merger    merger
	warmed    int // keeps the compiler from dropping the reads of Warm
	fileSize  fileSize

	runs   int64 // in the ledgers
	growth growth
	reads  reads
}

// NewStore returns an empty store.
func NewStore(cfg Config) *Store {
	s := &Store{cfg: cfg, fileSize: fileSize{wanted: cfg.FileSize, most: cfg.Limits.MaxBytes}}
	if cfg.FileSize > 0 {
		s.limitBytes(float64(cfg.FileSize / pilotPart))
	}
	s.abandoned = &Batch{state: Abandoned, records: s.newStorage()}
	return s
}

func (s *Store) newStorage() storage { return &inMemory{limits: &s.cfg.Limits} }

// Limits returns the limits of a batch, as they stand.
func (s *Store) Limits() aggregation.Limits { return s.cfg.Limits }

// Now returns the time of the current event.
func (s *Store) Now() time.Duration { return s.now }

// Advance sets the time, unless that is earlier.
func (s *Store) Advance(now time.Duration) { s.now = max(s.now, now) }

// Bytes returns the size of the records in a state, whether in memory or in the spool.
func (s *Store) Bytes(state State) int64 { return s.bytes[state] }

// FailingBytes returns how many of those are of batches whose last attempt failed.
func (s *Store) FailingBytes(state State) int64 { return s.failing[state] }

// TakeSpent returns the record-nanoseconds spent in each state since the last call.
func (s *Store) TakeSpent() (spent [States]float64) {
	spent, s.spent = s.spent, spent
	return spent
}

// New returns an empty batch, which must be given a record before the event ends.
func (s *Store) New(state State, group xxh3.Uint128) *Batch {
	b := &Batch{state: state, Group: group, Opened: s.now, Closed: s.now, first: inMemory{limits: &s.cfg.Limits}}
	if b.runs, b.records = b.firstRun[:0], &b.first; s.cfg.ByKey {
		b.keys = b.firstKey[:0]
	}
	s.charge(b)
	return b
}

// NewPart is [Store.New] for records that are taken out of another batch.
func (s *Store) NewPart(state State, of *Batch) *Batch {
	b := s.New(state, of.Group)
	b.Opened, b.Closed, b.ClosedBy, b.ExcusedUntil = of.Opened, of.Closed, of.ClosedBy, of.ExcusedUntil
	return b
}

// charge brings the budget up to date with a batch. Every change to one ends with it.
func (s *Store) charge(b *Batch) {
	var size int64
	if b.state != Done {
		size = batchOverhead + runOverhead*int64(len(b.runs)) + 8*int64(cap(b.keys)) + b.records.Footprint() + b.payload.footprint()
	}
	s.cfg.Budget.Add(size - b.charged)
	b.charged = size
}

// Reserve spares a new batch the cost of growing to size, if memory allows.
func (s *Store) Reserve(b *Batch, size int) {
	if size > 0 && !s.cfg.Budget.Tight() {
		if b.records.(buffer).Reserve(size); s.cfg.ByKey {
			b.keys = slices.Grow(b.keys, min(size/smallRecord, s.cfg.Limits.MaxRecords))
		}
		s.charge(b)
	}
}

// ReserveRuns spares a new batch the cost of growing to so many runs.
func (s *Store) ReserveRuns(b *Batch, runs int) { b.runs = slices.Grow(b.runs, runs) }

// Add puts a partition's newest record in a batch.
func (s *Store) Add(b *Batch, record *Record) {
	if s.place(b, record, record.Partition.Ledger.Tail()); s.cfg.Spiller != nil {
		s.grew(b, int64(len(record.Packed)+len(record.Original)+runOverhead))
	}
}

// Room returns how many more records, and bytes of a frame, are sure to leave a batch short of full.
func (s *Store) Room(b *Batch) (records, bytes int) {
	limits := &s.cfg.Limits
	return max(limits.MaxRecords-b.records.Len()-1, 0), int(min(limits.MaxBytes-b.records.Payload(), safeFrame-int64(b.records.Size())))
}

// Fill admits the records that follow a partition's newest into the same batch, in one copy. It takes
// at most size bytes of the frame, stops short of the record that would fill the batch, and returns
// how many it took. Under ordering by key, keys has their domains, and all must be within the [Store.Room].
func (s *Store) Fill(p *Partition, from *Cursor, size int, keys []*Domain) int {
	r := p.Ledger.Tail()
	b, before := r.In.Batch, *from
	count := -b.records.Len()
	left, originals := b.records.(buffer).Fill(from.Frame[:size], from.Originals)
	from.Frame, from.Originals = from.Frame[size-len(left):], originals
	if count += b.records.Len(); s.cfg.ByKey {
		s.addKeys(r, keys...)
	}
	p.Ledger.AdmitMany(count, b.records.Last().Offset())
	bytes := len(before.Frame) - len(from.Frame) + len(before.Originals) - len(from.Originals)
	s.grow(r, count, bytes)
	if s.charge(b); s.cfg.Spiller != nil {
		s.grew(b, int64(bytes))
	}
	return count
}

// place puts a record in a batch, and in its ledger after left. It returns the record's run.
func (s *Store) place(b *Batch, record *Record, left *Run) *Run {
	p, r, bytes := record.Partition, left, len(record.Packed)+len(record.Original)
	var into *spooled
	if record.slice.Piece != nil {
		if bytes = record.slice.Bytes(); b != s.abandoned {
			into = s.spill(b)
		}
		if last := len(b.runs) - 1; record.Entry.Loose() && last >= 0 && b.runs[last].In.Partition == p {
			r = b.runs[last]
		}
	}
	extends := s.continues(r, b, record)
	if extends {
		p.Ledger.Extend(r, record.Entry)
	} else {
		r = s.newRun(b, record)
		if left == nil || left.In.Batch != b {
			r.In.spans = 1
		}
		p.loads[b.state].Overhead += int64(r.In.overhead)
		p.loads[b.state].Spans += int64(r.In.spans)
		p.Ledger.Insert(r, left, record.Entry)
	}
	if s.grow(r, 1, bytes); b == s.abandoned {
		return r
	}
	if !extends {
		b.runs = append(b.runs, r)
	}
	if s.cfg.ByKey {
		s.addKeys(r, record.Domain)
	}
	if into != nil {
		into.addRecord(record.slice)
	} else {
		b.records.(buffer).Add(record.Packed, record.Original)
	}
	s.charge(b)
	return r
}

// continues says that a record can join r rather than start a run of its own.
// The run must be its batch's last, as runs are in the order of the bytes.
func (s *Store) continues(r *Run, b *Batch, record *Record) bool {
	return r != nil && r.In.Batch == b && r.Adjoins(record.Entry) &&
		(s.cfg.ByKey || r.In.Domain == record.Domain) && r.In.Merged == record.Merged && r.In.First == nil && record.First == nil &&
		r.In.Fetched == record.Fetched && r.In.Since == s.now && r.In.spooled == (record.slice.Piece != nil) &&
		(b == s.abandoned || len(b.runs) > 0 && r == b.runs[len(b.runs)-1])
}

func (s *Store) newRun(b *Batch, record *Record) (r *Run) {
	if last := len(s.spareRuns) - 1; last >= 0 {
		r, s.spareRuns = s.spareRuns[last], s.spareRuns[:last]
	} else {
		r = new(Run)
	}
	r.In = Place{
		Partition: record.Partition, Batch: b, Merged: record.Merged, First: record.First,
		Fetched: record.Fetched, Since: s.now, overhead: runOverhead, spooled: record.slice.Piece != nil,
	}
	s.runs++
	if record.First != nil {
		record.First.In = b
	}
	if len(b.runs) == 0 {
		r.In.overhead += batchOverhead
	}
	if record.Domain != nil && !s.cfg.ByKey {
		r.In.Domain = record.Domain
		r.In.overhead += ordering.DomainOverhead
	}
	return r
}

func (s *Store) grow(r *Run, records, bytes int) {
	r.In.bytes += int64(bytes)
	s.count(r, r.In.Batch.state, Load{Records: int64(records), Bytes: int64(bytes)})
}

// count adds a load, which may be negative, to everything that sums a run's records.
func (s *Store) count(r *Run, state State, change Load) {
	load := &r.In.Partition.loads[state]
	load.Records += change.Records
	if r.In.spooled {
		load.Spooled += change.Bytes
	} else {
		load.Bytes += change.Bytes
	}
	load.Overhead += change.Overhead
	load.Spans += change.Spans
	if s.bytes[state] += change.Bytes; r.In.failing {
		s.failing[state] += change.Bytes
	}
	if d := r.In.Domain; d != nil {
		d.Count(state.active(), change.Records)
	}
}

// leave counts a run out of its batch's state.
func (s *Store) leave(r *Run) {
	state := r.In.Batch.state
	s.spent[state] += float64(r.Len()) * float64(s.now-r.In.Since)
	r.In.Since = s.now
	s.count(r, state, Load{Records: -int64(r.Len()), Bytes: -r.In.bytes, Overhead: -int64(r.In.overhead), Spans: -int64(r.In.spans)})
	s.cfg.Budget.Progressed(&r.In.Partition.Share)
}

// arrive counts a run into the state that its batch is about to have.
func (s *Store) arrive(r *Run, state State) {
	r.In.failing = r.In.Batch.History.Failures() > 0
	s.count(r, state, Load{Records: int64(r.Len()), Bytes: r.In.bytes, Overhead: int64(r.In.overhead), Spans: int64(r.In.spans)})
}

// NoteClosed counts a batch that takes no more records, once.
func (s *Store) NoteClosed(b *Batch, reason status.CloseReason) {
	if b.ClosedBy == "" {
		b.ClosedBy = reason
		if s.cfg.Totals.BatchesClosed[reason]++; reason == status.ClosedFileSize {
			s.closedAtSize()
		}
	}
}

// LimitMet returns the limit of size that stops a batch from taking another record.
func (s *Store) LimitMet(b *Batch) status.CloseReason {
	switch sp, isSpooled := b.records.(*spooled); {
	case b.records.Len() >= s.cfg.Limits.MaxRecords:
		return status.ClosedMaxRecords
	case isSpooled && sp.outgrown():
		return status.ClosedMemory
	case s.cfg.Limits.MaxBytes < s.fileSize.most:
		return status.ClosedFileSize
	}
	return status.ClosedMaxBytes
}

// Move changes a batch's state. Neither state may be DeadLetter, Abandoned or Done,
// which records reach by [Store.Regroup] and [Store.Settle].
func (s *Store) Move(b *Batch, state State) {
	s.warmRuns(b)
	for _, r := range b.runs {
		s.leave(r)
		s.arrive(r, state)
	}
	moveKeys(b.keys, b.state, state)
	s.setState(b, state)
}

func (s *Store) setState(b *Batch, state State) {
	if b.Timer.Stop(); b.state <= Gathering {
		b.Idle.Timer.Stop()
		b.Closed = s.now
		s.cfg.Closed(b)
	}
	b.state = state
}
