package aggregation

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/sizeclass"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

type record = connectors.Record

func pack(records ...record) (frame []byte) {
	for _, r := range records {
		frame = wire.Append(frame, &r, 0, 0)
	}
	return frame
}

func TestABufferClosesOnRecordsOrBytes(t *testing.T) {
	limits := Limits{MaxRecords: 3, MaxBytes: 10}
	for _, c := range []struct {
		sizes []int
		taken int
		full  bool
	}{
		{[]int{1, 1}, 2, false},
		{[]int{1, 1, 1, 1}, 3, true},
		{[]int{4, 6, 1}, 2, true},
		{[]int{4, 7}, 1, false},
		{[]int{1000, 0}, 1, true}, // any record fits an empty buffer
	} {
		var b Buffer
		for _, size := range c.sizes {
			if next := pack(record{Topic: "not counted", Value: make([]byte, size)}); limits.Fits(&b, next) {
				b.Add(next, nil)
			}
		}
		if b.Len() != c.taken || limits.Full(&b) != c.full {
			t.Errorf("of %v it took %d, and full is %v", c.sizes, b.Len(), limits.Full(&b))
		}
	}
}

func TestABufferOwnsItsBytesAsItGrows(t *testing.T) {
	var (
		b                Buffer
		frame, originals []byte
	)
	for size := 1; size < 2*sizeclass.Largest; size *= 3 {
		next, original := pack(record{Value: bytes.Repeat([]byte{byte(size)}, size)}), pack(record{Offset: int64(size)})
		frame, originals = append(frame, next...), append(originals, original...)
		b.Add(next, original)
		if !bytes.Equal(b.Last(), next) {
			t.Fatalf("the record of %d bytes is not the last", size)
		}
		clear(next)
		clear(original)
		if held := int64(len(frame) + len(originals)); b.Footprint() < held || b.Footprint() > 3*held {
			t.Fatalf("%d bytes have a footprint of %d", held, b.Footprint())
		}
	}
	if !bytes.Equal(b.Frame(), frame) || !bytes.Equal(b.Originals(), originals) {
		t.Error("the records changed")
	}
	if b.Release(); b.Len() != 0 || b.Footprint() != 0 {
		t.Error("a released buffer is not empty")
	}
}

func TestDimensions(t *testing.T) {
	header := func(values ...[]byte) (r record) {
		for _, value := range values {
			r.Headers = append(r.Headers, connectors.Header{Key: "h", Value: value})
		}
		return r
	}
	at := func(millis int64) record { return record{Timestamp: time.UnixMilli(millis)} }
	a, b, empty := []byte("a"), []byte("b"), []byte{}
	for name, c := range map[string]struct {
		by     []Dimension
		groups [][]record
	}{
		"routed topic": {[]Dimension{ByTopic}, [][]record{{{Topic: "a"}, {Topic: "a", SourceTopic: "b"}}, {{Topic: "b"}}}},
		"source partition": {[]Dimension{ByPartition}, [][]record{
			{{Topic: "a"}, {Topic: "b", SourceTopic: "a"}}, {{Topic: "a", Partition: 1}}, {{Topic: "b"}},
		}},
		"key":                         {[]Dimension{ByKey}, [][]record{{{}, {Value: a}}, {{Key: empty}}, {{Key: a}}}},
		"header":                      {[]Dimension{ByHeader("h")}, [][]record{{header()}, {header(nil)}, {header(empty)}, {header(a), header(b, a)}}},
		"field":                       {[]Dimension{ByField(func(v []byte) []byte { return v[:1] })}, [][]record{{{Value: a}, {Value: []byte("ab")}}, {{Value: b}}}},
		"time":                        {[]Dimension{ByTime(time.Second)}, [][]record{{at(-1001)}, {at(-1000), at(-2)}, {at(0), at(999)}, {at(1000)}}},
		"two that could run together": {[]Dimension{ByTopic, ByKey}, [][]record{{{Topic: "a", Key: []byte("bb")}}, {{Topic: "ab", Key: b}}}},
	} {
		groupOf := map[string]int{}
		for group, records := range c.groups {
			for _, r := range records {
				var key []byte
				for _, dimension := range c.by {
					key = dimension(key, pack(r))
				}
				groupOf[string(key)] = group
			}
			if len(groupOf) != group+1 {
				t.Errorf("%s: the first %d groups have %d keys", name, group+1, len(groupOf))
			}
		}
	}
}

func TestLatestPerKey(t *testing.T) {
	a, b := []byte("a"), []byte("b")
	sources := []record{
		{Offset: 0, Key: a, Value: a},
		{Offset: 1, Key: b},
		{Offset: 2}, {Offset: 3}, // null keys
		{Offset: 4, Key: a, Partition: 1},
		{Offset: 5, Key: []byte{}}, {Offset: 6, Key: []byte{}},
		{Offset: 7, Key: a}, // a tombstone
	}
	sent, into := LatestPerKey{}.Fold(pack(sources...))
	if want := pack(slices.Concat(sources[1:5], sources[6:])...); !bytes.Equal(sent, want) || fmt.Sprint(into) != "[5 0 1 2 3 4 4 5]" {
		t.Errorf("the sources went into %v", into)
	}
	if again, into := (LatestPerKey{}).Fold(sent); into != nil || &again[0] != &sent[0] {
		t.Error("records with nothing to replace were copied")
	}
}

func TestLatestPerKeyTellsKeysApartByTopicAndPartition(t *testing.T) {
	random, sources, latest := rand.New(rand.NewPCG(1, 1)), make([]record, 2000), map[string]int64{}
	identity := func(r record) string { return fmt.Sprintf("%s %s %d %s", r.Topic, r.SourceTopic, r.Partition, r.Key) }
	for i := range sources {
		sources[i] = record{
			Topic: fmt.Sprint("t", random.IntN(2)), SourceTopic: fmt.Sprint("t", random.IntN(2)), Partition: random.Int32N(3),
			Offset: int64(i), Key: fmt.Append(nil, random.IntN(80)),
		}
		latest[identity(sources[i])] = int64(i)
	}
	frame, into := LatestPerKey{}.Fold(pack(sources...))
	sent, err := new(wire.Decoder).Decode(frame)
	if err != nil || len(sent) != len(latest) {
		t.Fatalf("%d records are sent for %d keys: %v", len(sent), len(latest), err)
	}
	for i, source := range sources {
		if got, want := sent[into[i]].Offset, latest[identity(source)]; got != want {
			t.Fatalf("offset %d went into %d, want %d", i, got, want)
		}
	}
}

func TestLatestPerKeySendsEveryEncodedNullKey(t *testing.T) {
	null := []byte("null")
	_, into := LatestPerKey{}.Fold(pack(
		record{Offset: 0, Key: null, KeyJSON: true}, record{Offset: 1, Key: null, KeyJSON: true},
		record{Offset: 2, Key: null}, record{Offset: 3, Key: null}, // as raw bytes, it is a key like any other
	))
	if fmt.Sprint(into) != "[0 1 2 2]" {
		t.Errorf("the sources went into %v", into)
	}
}
