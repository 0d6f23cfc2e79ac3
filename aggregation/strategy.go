package aggregation

import (
	"bytes"
	"hash/maphash"
	"math/bits"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Strategy decides what a closed buffer sends. The delivery package's Records and
// AppendRecord unpack and pack frames.
type Strategy interface {
	// Fold returns the frame to send and, for each source record, the index of
	// the sent record that replaces it. The two are delivered or dead-lettered
	// together. A nil into says that the sources are sent as they are.
	//
	// Fold must be deterministic, as a sealed batch is rebuilt after a crash.
	// A batch may also be split, so folding only the sources of some of the
	// sent records must give exactly those sent records.
	Fold(sources []byte) (sent []byte, into []int)
}

// KeepAll sends every record.
type KeepAll struct{}

// Fold implements [Strategy].
func (KeepAll) Fold(sources []byte) (sent []byte, into []int) { return sources, nil }

// LatestPerKey sends only the last record of each key, tombstones included.
// Records with a null key are all sent. Offsets order records only within a
// partition, so a key is never merged across partitions.
type LatestPerKey struct{}

// Fold implements [Strategy].
func (LatestPerKey) Fold(sources []byte) (sent []byte, into []int) {
	records := make([]wire.Record, wire.Count(sources))
	for i, rest := 0, sources; i < len(records); i++ {
		records[i], rest = wire.Next(rest)
	}
	latest, size := latestOfKeys(records)
	if size == len(sources) {
		return sources, nil
	}

	sent, into = make([]byte, 0, size), make([]int, len(records))
	count := 0
	for index, record := range records {
		if int(latest[index]) == index {
			sent, into[index] = append(sent, record...), count
			count++
		}
	}
	for index := range records {
		into[index] = into[latest[index]]
	}
	return sent, into
}

var foldSeed = maphash.MakeSeed()

// latestOfKeys returns, for each record, the index of the last one with its key, and
// the size of those last ones. It has a hash table of its own, as a map would copy each key.
func latestOfKeys(records []wire.Record) (latest []int32, size int) {
	latest = make([]int32, len(records))
	slots := make([]int32, 2<<bits.Len(uint(len(records)))) // a record's index plus one
	mask := uint64(len(slots) - 1)
	for index := len(records) - 1; index >= 0; index-- {
		record := records[index]
		if latest[index] = int32(index); !record.KeyIsNull() {
			at := (maphash.Bytes(foldSeed, record.Key()) + uint64(record.Partition())) & mask
			for slots[at] != 0 && !sameKey(record, records[slots[at]-1]) {
				at = (at + 1) & mask
			}
			if slots[at] != 0 {
				latest[index] = slots[at] - 1
				continue
			}
			slots[at] = int32(index + 1)
		}
		size += len(record)
	}
	return latest, size
}

func sameKey(a, b wire.Record) bool {
	return bytes.Equal(a.Key(), b.Key()) && a.Partition() == b.Partition() &&
		bytes.Equal(a.Topic(), b.Topic()) && bytes.Equal(a.SourceTopic(), b.SourceTopic())
}
