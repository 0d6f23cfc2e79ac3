package pipeline

import (
	"encoding/binary"
	"hash/crc32"
	"runtime"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
)

// chunkOf returns the first records of partition 0, with values of these sizes.
func chunkOf(sizes []int) *kafka.Chunk {
	batch := kmsg.RecordBatch{Magic: 2, LastOffsetDelta: int32(len(sizes) - 1), ProducerID: -1, NumRecords: int32(len(sizes))}
	for i, size := range sizes {
		record := kmsg.Record{OffsetDelta: int32(i), Value: make([]byte, size)}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	const lengthEnd, checksumEnd = 12, 21
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthEnd-4:], uint32(len(data)-lengthEnd))
	binary.BigEndian.PutUint32(data[checksumEnd-4:], crc32.Checksum(data[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return &kafka.Chunk{TopicPartition: name(0), Epoch: 1, Data: data}
}

func (r *rig) recordsRead() int64 {
	r.pipeline.mu.Lock()
	defer r.pipeline.mu.Unlock()
	return r.pipeline.totals.Read
}

func TestARecordThatIsUnwantedByItsTurnIsReadAgainLater(t *testing.T) {
	scenario(t, "aggregation: {max_wait: 1s}", func(r *rig) {
		other := &scratch.Claim{Space: scratch.Process, Allowance: func() int64 { return 0 }, Wanted: func() bool { return true }}
		if err := other.Need(leastAllowance); err != nil {
			r.Fatal(err)
		}
		// The first slab is one record. The third has two small ones, and then waits for the turn.
		const admitted = 1 + slabRecords
		sizes := append(make([]int, admitted+2), leastAllowance+1, 0)
		r.assign(0)
		r.chunks <- chunkOf(sizes)
		for r.recordsRead() < admitted {
			runtime.Gosched()
		}
		r.pipeline.SetPaused(true)
		other.Release()
		if w := r.after(time.Minute); r.recordsRead() != admitted || w.committed[0] != admitted {
			r.Fatalf("it read %d records, and committed %d", r.recordsRead(), w.committed[0])
		}

		r.pipeline.SetPaused(false)
		r.after(time.Minute)
		var all []int64
		for offset := range sizes {
			all = append(all, int64(offset))
		}
		r.expect(int64(len(sizes)), all...)
	})
}

func TestEveryCoreReadsUnlessMemoryIsShort(t *testing.T) {
	for _, c := range []struct{ cores, mebibytes, want int }{{2, 256, 2}, {48, 256, 48}, {48, 64, 16}, {48, 3, 8}} {
		if got := readersFor(c.cores, int64(c.mebibytes)<<20); got != c.want {
			t.Errorf("%d cores and %d MiB give %d readers, want %d", c.cores, c.mebibytes, got, c.want)
		}
	}
}
