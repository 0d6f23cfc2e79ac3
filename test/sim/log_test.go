package sim

import (
	"fmt"
	"sort"
	"strconv"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

type nature int

const (
	healthy nature = iota
	filtered
	undecodable
	rejects
	crashes
	unmergeable
)

const (
	nullKey   = -1
	unordered = -1
)

// record is one record of a log, and what has truly become of it.
type record struct {
	log              *partitionLog
	index            int
	offset           int64
	produced         time.Duration
	nature           nature
	key, group       int
	domain, id       int
	closes           bool
	previous         *record // in its ordering domain
	packed, original wire.Record

	writes, letters     int
	replaced, compacted bool
	// folded says that some batch has left it out. Its place in the order was
	// then its survivor's, and it may follow other keys if it is sent after all.
	folded bool
	// repeat says that some worker dropped it for its id, and late that one sent it in place of an abandoned record.
	repeat, late bool
}

func (r *record) safe() bool {
	return r.writes > 0 || r.letters > 0 || r.replaced || r.repeat || r.compacted || r.nature == filtered
}

func (r *record) String() string { return fmt.Sprintf("%d@%d", r.log.partition, r.offset) }

// partitionLog is a partition, and what the broker keeps for it.
type partitionLog struct {
	partition  int32
	records    []*record
	start, end int64

	owner     *tenure
	committed bool
	offset    int64
	metadata  string
}

// from returns the index of the first record at or after offset.
func (l *partitionLog) from(offset int64) int {
	return sort.Search(len(l.records), func(i int) bool { return l.records[i].offset >= offset })
}

func (w *world) produce() {
	for partition := range w.Partitions {
		start := pick[int64](w.random, 0, 0, 120, 1<<40)
		w.logs = append(w.logs, &partitionLog{partition: int32(partition), start: start, end: start, offset: start})
	}
	latest := map[[2]int]*record{}
	for n := range w.Records {
		l := pick(w.random, w.logs[0], pick(w.random, w.logs...))
		r := w.newRecord(l, n)
		if place := [2]int{int(l.partition), r.domain}; r.domain != unordered && r.nature != filtered && r.nature != undecodable {
			r.previous, latest[place] = latest[place], r
		}
		l.records = append(l.records, r)
		if l.end++; w.chance(w.Gap) {
			l.end += pick[int64](w.random, 1, 1, 3, 300)
		}
	}
}

func (w *world) newRecord(l *partitionLog, n int) *record {
	r := &record{log: l, index: len(l.records), offset: l.end, key: w.random.IntN(w.Keys), domain: unordered}
	if !w.Backlog {
		r.produced = faultyTime * time.Duration(n/4*4) / time.Duration(w.Records)
	}
	for i, chance := range []float64{w.Filtered, w.Undecodable, w.Rejects, w.Crashes, w.Unmergeable} {
		if w.chance(chance) {
			r.nature = filtered + nature(i)
		}
	}
	if w.BadFrom <= n && n < w.BadUntil {
		r.nature = rejects
	}
	if w.chance(w.HotKey) {
		r.key = 0
	}
	tenant, bucket := w.random.IntN(3), n/8+w.random.IntN(2)
	plain := connectors.Record{
		Topic: "t", SourceTopic: "t", Partition: l.partition, Offset: r.offset,
		Timestamp: time.UnixMilli(int64(bucket) * timeBucket.Milliseconds()),
		Key:       strconv.AppendInt(nil, int64(r.key), 10),
		Value:     make([]byte, w.random.IntN(w.LargestValue)),
		Headers:   []connectors.Header{{Key: "tenant", Value: []byte{byte(tenant)}}},
	}
	if w.chance(w.NullKey) {
		r.key, plain.Key = nullKey, nil
	}
	if r.closes = w.chance(w.Closes); w.IDs > 0 {
		r.id, plain.Timestamp = w.random.IntN(w.IDs+1), time.Time{}
	}
	r.original = wire.Append(nil, &plain, 0, 0)
	if r.packed = r.original; w.Transforms {
		plain.Value = append(plain.Value, "changed"...)
		r.packed = wire.Append(nil, &plain, 0, 0)
	}

	w.classify(r, tenant, bucket)
	return r
}

// classify gives a record its group and its ordering domain.
func (w *world) classify(r *record, tenant, bucket int) {
	l := r.log
	switch w.GroupBy {
	case "key", "label":
		r.group = r.key + 1
	case "header":
		r.group = tenant
	case "time":
		r.group = bucket
	case "partition":
		r.group = int(l.partition)
	}
	switch {
	case w.Ordering == delivery.Unordered:
	case w.Merging && !w.groupsArePerPartition():
		r.domain = r.group
	case w.Merging, w.Ordering == delivery.ByPartition:
		r.domain = r.group*w.Partitions + int(l.partition)
	default:
		r.domain = r.key
	}
}

// recordsIn finds a frame's records in the logs, and checks their bytes.
func (w *world) recordsIn(frame []byte, originals bool) (records []*record) {
	for len(frame) > 0 {
		var packed wire.Record
		packed, frame = wire.Next(frame)
		l := w.logs[packed.Partition()]
		r := l.records[l.from(packed.Offset())]
		want := r.packed
		if originals {
			want = r.original
		}
		if string(packed) != string(want) {
			w.violate("exact bytes", "%v was altered", r)
		}
		records = append(records, r)
	}
	return records
}
