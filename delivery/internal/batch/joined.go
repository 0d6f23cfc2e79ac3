package batch

import (
	"math"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// joined is the bytes of closed groups, each left in its own buffer. A batch that is merged
// and delivered never needs them in one piece, so they are copied together only on demand.
type joined struct {
	parts              []storage
	count, size        int
	footprint, payload int64
}

// partOverhead is about what a part takes beside its bytes.
const partOverhead = 128

var unlimited = aggregation.Limits{MaxRecords: math.MaxInt, MaxBytes: math.MaxInt64}

func (j *joined) add(part storage) {
	j.parts, j.count, j.size = append(j.parts, part), j.count+part.Len(), j.size+part.Size()
	j.footprint, j.payload = j.footprint+part.Footprint()+partOverhead, j.payload+part.Payload()
}

// whole returns the records in one part.
func (j *joined) whole() storage {
	if len(j.parts) > 1 {
		whole := &inMemory{limits: &unlimited}
		whole.Reserve(j.size)
		for _, part := range j.parts {
			whole.Fill(part.Frame(), part.Originals())
		}
		j.Release()
		j.add(whole)
	}
	return j.parts[0]
}

func (j *joined) Len() int          { return j.count }
func (j *joined) Size() int         { return j.size }
func (j *joined) Payload() int64    { return j.payload }
func (j *joined) Footprint() int64  { return j.footprint }
func (j *joined) Frame() []byte     { return j.whole().Frame() }
func (j *joined) Originals() []byte { return j.whole().Originals() }
func (j *joined) Last() wire.Record { return j.parts[len(j.parts)-1].Last() }

func (j *joined) Release() {
	for _, part := range j.parts {
		part.Release()
	}
	*j = joined{}
}

// A batch of closed groups takes no single records.

func (j *joined) Fits(wire.Record) bool { return false }
func (j *joined) Full() bool            { return true }
