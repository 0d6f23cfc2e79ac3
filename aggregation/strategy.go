package aggregation

import "github.com/holdfast-sink/holdfast/internal/wire"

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
	var (
		records  []wire.Record
		identity []byte
		keyOf    []int // per record: its key's place in latest
		latest   []int // per key: its last record
		keys     = map[string]int{}
	)
	for rest := sources; len(rest) > 0; {
		var record wire.Record
		record, rest = wire.Next(rest)
		identity = ByKey(ByTopic(ByPartition(identity[:0], record), record), record)
		key, seen := keys[string(identity)]
		if !seen {
			key, latest = len(latest), append(latest, 0)
			if !record.KeyIsNull() {
				keys[string(identity)] = key
			}
		}
		latest[key] = len(records)
		records, keyOf = append(records, record), append(keyOf, key)
	}
	if len(latest) == len(records) {
		return sources, nil
	}

	size := 0
	for _, index := range latest {
		size += len(records[index])
	}
	sent, into = make([]byte, 0, size), make([]int, len(records))
	count := 0
	for index, record := range records {
		if latest[keyOf[index]] == index {
			sent, into[index] = append(sent, record...), count
			count++
		}
	}
	for index := range records {
		into[index] = into[latest[keyOf[index]]]
	}
	return sent, into
}
