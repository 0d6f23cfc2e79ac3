package batch

import (
	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/spill"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// sliceOverhead is what a slice takes in memory.
const sliceOverhead = 24

// spooled is the bytes of a batch that lie in the spool, followed by its newest ones in memory.
type spooled struct {
	store *Store
	// The slices have count records, and are what size and payload estimate.
	slices      []spill.Slice
	count, size int
	payload     int64
	tail        aggregation.Buffer
}

// add counts in a slice that has been retained.
func (sp *spooled) add(s spill.Slice) {
	sp.slices = append(sp.slices, s)
	sp.count, sp.size, sp.payload = sp.count+s.Len(), sp.size+s.Size(), sp.payload+s.Payload()
}

// addRecord takes a record that is in the spool. The tail must be empty.
func (sp *spooled) addRecord(record spill.Slice) {
	if at := len(sp.slices) - 1; at >= 0 && sp.slices[at].Piece == record.Piece && sp.slices[at].To == record.From {
		last := sp.slices[at]
		sp.slices, record.From = sp.slices[:at], last.From
		sp.count, sp.size, sp.payload = sp.count-last.Len(), sp.size-last.Size(), sp.payload-last.Payload()
	} else {
		sp.store.cfg.Spiller.Retain(record.Piece)
	}
	sp.add(record)
}

// left returns the limits for the tail.
func (sp *spooled) left() aggregation.Limits {
	limits := sp.store.cfg.Limits
	return aggregation.Limits{MaxRecords: limits.MaxRecords - sp.count, MaxBytes: limits.MaxBytes - sp.payload}
}

// outgrown says that a larger batch could not be joined for the sink, or folded, in memory.
func (sp *spooled) outgrown() bool {
	s := sp.store
	return !s.cfg.TakesPieces && int64(sp.Size()) >= s.cfg.Budget.MaxJoined() || s.cfg.Spiller.Keyed() && sp.Len() >= s.cfg.Budget.MaxFolded()
}

func (sp *spooled) Len() int       { return sp.count + sp.tail.Len() }
func (sp *spooled) Size() int      { return sp.size + len(sp.tail.Frame()) }
func (sp *spooled) Payload() int64 { return sp.payload + sp.tail.Payload() }
func (sp *spooled) Footprint() int64 {
	return int64(sliceOverhead*cap(sp.slices)) + sp.tail.Footprint()
}
func (sp *spooled) Full() bool { return sp.left().Full(&sp.tail) || sp.outgrown() }

func (sp *spooled) Fits(record wire.Record) bool {
	return !sp.Full() && sp.tail.Payload()+int64(record.PayloadSize()) <= sp.left().MaxBytes
}

func (sp *spooled) Add(record, original wire.Record) { sp.tail.Add(record, original) }
func (sp *spooled) Reserve(size int)                 { sp.tail.Reserve(size) }

func (sp *spooled) Fill(frame, originals []byte) (rest, restOfOriginals []byte) {
	return sp.left().Fill(&sp.tail, frame, originals)
}

// Last is only for a batch that has just been given a record.
func (sp *spooled) Last() wire.Record { return sp.tail.Last() }

func (*spooled) Frame() []byte     { panic("delivery: the batch's frame is in the spool") }
func (*spooled) Originals() []byte { panic("delivery: the batch's originals are in the spool") }

func (sp *spooled) Release() {
	for _, s := range sp.slices {
		sp.store.cfg.Spiller.Release(s.Piece)
	}
	sp.tail.Release()
	*sp = spooled{store: sp.store}
}

// Spooled says that some of the batch's bytes are in the spool, or on their way there.
func (b *Batch) Spooled() bool {
	_, is := b.records.(*spooled)
	return is
}

// Slices returns the records of a spooled batch that takes no more. They never change.
func (s *Store) Slices(b *Batch) []spill.Slice { return s.spill(b).slices }
