package batch

import (
	"encoding/binary"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery/internal/spill"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// LargestWitness bounds the copy kept of the last record delivered.
const LargestWitness = 64 << 10

// Pieces is the frame of a spooled batch. It may be read outside an event.
type Pieces struct {
	slices []spill.Slice
	// replaced says which of their records the strategy leaves out. It may be nil.
	replaced []bool
	failure  atomic.Pointer[error]
	// reads, which may be nil, counts the frames that are read.
	reads *atomic.Int64
	summary
}

// summary is what a scan learns of the records, so that they need not be read to judge a result.
type summary struct {
	size int64
	// tombstones has a bit for each record, up to the last whose value is null.
	tombstones []uint64
	// ending is a frame of the last records, among which to find a witness.
	ending []byte
}

// Size implements [wire.Pieces].
func (p *Pieces) Size() int64 { return p.size }

// Frames implements [wire.Pieces].
func (p *Pieces) Frames() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for frame, err := range spill.Frames(p.slices, p.replaced) {
			if err != nil {
				p.failure.Store(&err)
			} else if p.reads != nil {
				p.reads.Add(1)
			}
			if !yield(frame, err) {
				return
			}
		}
	}
}

// Sources is [Pieces.Frames] for the records before the strategy.
func (p *Pieces) Sources() iter.Seq2[[]byte, error] { return spill.Frames(p.slices, nil) }

// Err returns why the frame could not be read, if it ever could not.
func (p *Pieces) Err() error {
	if err := p.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Ending returns the last records that are sent: all of them, unless the batch is spooled.
func (p *Payload) Ending() (records []wire.Record) {
	cursor := Cursor{Frame: p.Frame}
	if p.Pieces != nil {
		cursor.Frame = p.Pieces.ending
	}
	for len(cursor.Frame) > 0 {
		record, _ := cursor.Next()
		records = append(records, record)
	}
	return records
}

// reads tells when any spooled batch was last read, as near as the events show.
type reads struct {
	count atomic.Int64
	seen  int64
	last  time.Duration
}

// LastRead returns that time.
func (s *Store) LastRead() time.Duration {
	if count := s.reads.count.Load(); count != s.reads.seen {
		s.reads.seen, s.reads.last = count, s.now
	}
	return s.reads.last
}

// spooledPayload has no id until it is scanned.
func (s *Store) spooledPayload(b *Batch) *Payload {
	payload := &Payload{Pieces: &Pieces{slices: s.Slices(b), reads: &s.reads.count}, Count: b.records.Len()}
	if s.cfg.Spiller.Keyed() {
		payload.foldLatest()
	}
	return payload
}

// foldLatest does what [aggregation.LatestPerKey] does, from the keys' hashes.
func (p *Payload) foldLatest() {
	// Going backward, the first record of a key is the one that is sent.
	into, replaced, index := make([]int, p.Count), make([]bool, p.Count), p.Count
	fromEnd, sent := map[xxh3.Uint128]int{}, 0
	for _, slice := range slices.Backward(p.Pieces.slices) {
		for _, key := range slices.Backward(slice.Keys()) {
			index--
			if into[index], replaced[index] = fromEnd[key]; replaced[index] {
				continue
			}
			if into[index] = sent; key != (xxh3.Uint128{}) {
				fromEnd[key] = sent
			}
			sent++
		}
	}
	if sent == p.Count {
		return
	}
	for i := range into {
		into[i] = sent - 1 - into[i]
	}
	p.Count, p.into, p.Pieces.replaced = sent, into, replaced
}

// Unscanned says that a batch cannot be sealed or sent until a [Scan] has given it an id.
func (b *Batch) Unscanned() bool { return b.Spooled() && (b.payload == nil || b.payload.ID() == "") }

// Scan reads a spooled batch once, for the id that it would have in memory.
type Scan struct {
	Batch *Batch

	payload *Payload
	salt    uint64
	hash    xxh3.Uint128
	summary
}

// NewScan returns the scan of a batch that takes no more records.
func (s *Store) NewScan(b *Batch) *Scan {
	return &Scan{Batch: b, payload: s.Payload(b), salt: b.Partition().Salt}
}

// Run does the I/O, outside any event.
func (scan *Scan) Run() error {
	hasher, index := xxh3.NewSeed(scan.salt), 0
	for frame, err := range scan.payload.Pieces.Frames() {
		if err != nil {
			return err
		}
		_, _ = hasher.Write(frame) // it cannot fail
		scan.size += int64(len(frame))
		var ending []byte
		for ; len(frame) > 0; index++ {
			if ending == nil && len(frame) <= LargestWitness {
				ending = frame
			}
			var record wire.Record
			if record, frame = wire.Next(frame); record.Value() == nil {
				scan.tombstones = append(scan.tombstones, make([]uint64, index/64+1-len(scan.tombstones))...)
				scan.tombstones[index/64] |= 1 << (index % 64)
			}
		}
		if index == scan.payload.Count {
			scan.ending = slices.Clone(ending)
		}
	}
	scan.hash = hasher.Sum128()
	return nil
}

// Scanned takes a scan that has run. It changes nothing if the batch has lost records meanwhile.
func (s *Store) Scanned(scan *Scan) error {
	p := scan.payload
	if scan.Batch.payload != p {
		return nil
	}
	if err := p.Pieces.Err(); err != nil {
		return err
	}
	p.Pieces.summary = scan.summary
	p.identify(scan.hash)
	s.charge(scan.Batch)
	return nil
}

// These stand for spooled records where only the sort of record matters.
var (
	someRecord    = wire.Record(wire.Append(nil, &connectors.Record{Value: []byte{}}, 0, 0))
	someTombstone = wire.Record(wire.Append(nil, &connectors.Record{}, 0, 0))
)

// Outline yields the records that are sent. For those in the spool it yields empty ones, which
// say only whether they are tombstones.
func (p *Payload) Outline() iter.Seq2[int, wire.Record] {
	return func(yield func(int, wire.Record) bool) {
		frame := p.Frame
		for i := range p.Count {
			record := someRecord
			if p.Pieces == nil {
				record, frame = wire.Next(frame)
			} else if bits := p.Pieces.tombstones; i/64 < len(bits) && bits[i/64]>>(i%64)&1 == 1 {
				record = someTombstone
			}
			if !yield(i, record) {
				return
			}
		}
	}
}

// Sample returns the payload of one record of a spooled batch, to be a probe. It can be read only while the
// batch has that record. Its id is not that of its bytes, so it is new for each seed.
func (s *Store) Sample(b *Batch, index int, seed uint64) *Payload {
	sp := b.records.(*spooled)
	if index >= sp.count {
		cursor := Cursor{Frame: sp.tail.Frame()}
		for range index - sp.count {
			cursor.Next()
		}
		record, _ := cursor.Next()
		return NewPayload(slices.Clone(record), 1, b.Partition().Salt)
	}
	rest := sp.slices
	for ; index >= rest[0].Len(); rest = rest[1:] {
		index -= rest[0].Len()
	}
	record := spill.Slice{Piece: rest[0].Piece, From: rest[0].From + index, To: rest[0].From + index + 1}
	payload := &Payload{Count: 1, Pieces: &Pieces{slices: []spill.Slice{record}, summary: summary{size: int64(record.Size())}}}
	payload.identify(xxh3.Hash128(binary.AppendUvarint(nil, seed)))
	return payload
}
