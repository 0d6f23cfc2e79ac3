package recordbatch

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestFieldsArriveExactly(t *testing.T) {
	records := []kmsg.Record{
		{OffsetDelta: 0, TimestampDelta64: -1001},
		{OffsetDelta: 1, TimestampDelta64: -1000, Key: []byte{}, Value: []byte{}},
		{OffsetDelta: 200, TimestampDelta64: 1 << 40, Key: []byte("k"), Value: []byte{0, 0xff}, Headers: []kmsg.Header{
			{Key: "a"}, {Key: "", Value: []byte{}}, {Key: "a", Value: []byte("again")},
		}},
		{OffsetDelta: 201, Value: []byte("no headers")},
	}
	want := []connectors.Record{
		{Offset: 1 << 40},
		{Offset: 1<<40 + 1, Timestamp: millis(0), Key: []byte{}, Value: []byte{}},
		{Offset: 1<<40 + 200, Timestamp: millis(1<<40 + 1000), Key: []byte("k"), Value: []byte{0, 0xff}, Headers: []connectors.Header{
			{Key: "a"}, {Key: "", Value: []byte{}}, {Key: "a", Value: []byte("again")},
		}},
		{Offset: 1<<40 + 201, Timestamp: millis(1000), Value: []byte("no headers")},
	}
	var c Cursor
	for _, p := range packings {
		c.Reset(p.batch(1<<40, records, func(b *kmsg.RecordBatch) { b.FirstTimestamp = 1000 }), 0, nil, true)
		if diff := cmp.Diff(want, drain(&c)); diff != "" || c.Err() != nil {
			t.Errorf("%s: %v\n%s", p.name, c.Err(), diff)
		}
	}
}

func TestTimestampKinds(t *testing.T) {
	for flags, want := range map[int16]int64{0: 4000, 0x08: 9000, 0x40: 4000} {
		var c Cursor
		c.Reset(plain.batch(0, []kmsg.Record{{TimestampDelta64: -1000}}, func(b *kmsg.RecordBatch) {
			b.Attributes, b.FirstTimestamp, b.MaxTimestamp = flags, 5000, 9000
		}), 0, nil, true)
		if got := drain(&c); len(got) != 1 || got[0].Timestamp != millis(want) {
			t.Errorf("attributes %#x: read %v, want the time %d", flags, got, want)
		}
	}
}

func TestPositionPassesWhatHoldsNoRecords(t *testing.T) {
	join := slices.Concat[[]byte]
	for _, test := range []struct {
		name     string
		data     []byte
		from     int64
		want     []int64
		position int64
	}{
		{"nothing", nil, 7, nil, 7},
		{"a batch that starts early", lz4Java.batch(10, at(0, 1, 2, 3)), 12, []int64{12, 13}, 14},
		{"a batch that ends early", plain.batch(10, at(0, 1)), 20, nil, 20},
		{"a compacted tail", lz4Java.batch(10, at(2, 4), lastDelta(9)), 0, []int64{12, 14}, 20},
		{"a start inside that tail", lz4Java.batch(10, at(2, 4), lastDelta(9)), 15, nil, 20},
		{"two empty batches", join(plain.batch(0, nil, lastDelta(4)), lz4Java.batch(5, nil, lastDelta(4))), 0, nil, 10},
		{"records after empty batches", join(plain.batch(0, nil), plain.batch(1, nil), plain.batch(9, at(0))), 0, []int64{9}, 10},
		{"a final marker", join(plain.batch(0, at(0), inTransaction(1)), marker(1, 1, commit)), 0, []int64{0}, 2},
	} {
		t.Run(test.name, func(t *testing.T) {
			var c Cursor
			c.Reset(test.data, test.from, nil, true)
			expectOffsets(t, &c, test.want, test.position)
			if c.Err() != nil {
				t.Error(c.Err())
			}
		})
	}
}

func TestPartialLastBatchWaitsForTheNextFetch(t *testing.T) {
	first, second := plain.batch(0, at(0, 1)), plain.batch(2, at(0, 1))
	var c Cursor
	for n := range second {
		c.Reset(slices.Concat(first, second[:n]), 0, nil, true)
		expectOffsets(t, &c, []int64{0, 1}, 2)
		if c.Err() != nil {
			t.Fatalf("cut at %d: %v", n, c.Err())
		}
	}
}

func TestPositionAndEpochFollowTheRecordReturned(t *testing.T) {
	var c Cursor
	var r connectors.Record
	if c.Next(&r) || c.LeaderEpoch() != -1 || c.Footprint() != 0 {
		t.Fatal("the zero cursor is not empty")
	}
	epoch := func(n int32) edit { return func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = n } }
	c.Reset(slices.Concat(lz4Java.batch(0, at(0, 3), lastDelta(5), epoch(0)), lz4Java.batch(6, at(1, 2), epoch(4))), 0, nil, true)
	for _, want := range [][2]int64{{1, 0}, {4, 0}, {8, 4}} {
		if !c.Next(&r) || c.Position() != want[0] || int64(c.LeaderEpoch()) != want[1] {
			t.Fatalf("at %d in epoch %d, want %v", c.Position(), c.LeaderEpoch(), want)
		}
	}
	c.Close()
	if c.Next(&r) || c.Position() != 8 || c.Footprint() != 0 {
		t.Fatalf("closing before offset 8 left the cursor at %d, holding %d bytes", c.Position(), c.Footprint())
	}
	if c.Reset(nil, 0, nil, true); c.LeaderEpoch() != -1 {
		t.Fatal("the epoch outlived a reset")
	}
}

func TestReadCommitted(t *testing.T) {
	data := slices.Concat(
		plain.batch(0, at(0), inTransaction(1)),
		marker(1, 1, commit),
		lz4Java.batch(2, at(0, 1), inTransaction(1)), // aborted
		plain.batch(4, at(0), inTransaction(2)),
		plain.batch(5, at(0), inTransaction(3)), // aborted
		plain.batch(6, at(0), func(b *kmsg.RecordBatch) { b.ProducerID = 1 }),
		marker(7, 2, commit),
		plain.batch(8, nil, inTransaction(1), control), // a marker that compaction emptied
		plain.batch(9, at(0), inTransaction(1)),        // aborted
		marker(10, 1, abort),
		plain.batch(11, at(0), inTransaction(1)),
		marker(12, 1, commit),
		plain.batch(13, at(0), inTransaction(1)), // aborted
		plain.batch(14, at(0), inTransaction(3)), // aborted
	)
	aborted := []Aborted{{1, 13}, {3, 5}, {1, 2}}
	var c Cursor
	c.Reset(data, 0, aborted, true)
	expectOffsets(t, &c, []int64{0, 4, 6, 11}, 15)
	c.Reset(data, 11, aborted, true)
	expectOffsets(t, &c, []int64{11}, 15)
	c.Reset(data, 0, aborted, false)
	expectOffsets(t, &c, []int64{0, 2, 3, 4, 5, 6, 9, 11, 13, 14}, 15)
	if aborted[0] != (Aborted{1, 13}) {
		t.Error("the caller's list was reordered")
	}
}

func TestBadBatchesHoldThePosition(t *testing.T) {
	patched := func(index int, value byte) []byte {
		data := plain.batch(1, at(0))
		data[index] = value
		return data
	}
	body := func(p packing, records string) []byte {
		return p.batch(1, at(0), func(b *kmsg.RecordBatch) { b.Records = p.compress([]byte(records)) })
	}
	claims := func(n int32) edit { return func(b *kmsg.RecordBatch) { b.NumRecords = n } }
	verbatim := func(codec int16) packing { return packing{"", codec, plain.compress} }
	v1 := kmsg.MessageV1{Offset: 1, MessageSize: 22, Magic: 1}
	for _, test := range []struct {
		data []byte
		good int64 // the records before the fault
		kind error
		says string
	}{
		{patched(65, 0xff), 0, ErrDamaged, "checksum"},
		{patched(11, 3), 0, ErrDamaged, "too short"},
		{patched(8, 0x80), 0, ErrDamaged, "too short"},
		{patched(16, 3), 0, ErrDamaged, "v3"},
		{patched(7, 0), 0, ErrDamaged, "follows a batch"},
		{v1.AppendTo(nil), 0, ErrUnsupported, "message format v1"},
		{verbatim(5).batch(1, at(0)), 0, ErrUnsupported, "compression type, 5"},
		{verbatim(1).batch(1, at(0)), 0, ErrDamaged, "gzip"},
		{verbatim(2).batch(1, at(0)), 0, ErrDamaged, "snappy"},
		{verbatim(3).batch(1, at(0)), 0, ErrDamaged, "lz4"},
		{verbatim(4).batch(1, at(0)), 0, ErrDamaged, "zstd"},
		{body(verbatim(4), "\x28\xb5\x2f\xfd\x00\x90\x08\x00\x00x"), 0, ErrUnsupported, "zstd window"},
		{plain.batch(1, at(0), claims(-1)), 0, ErrDamaged, "claims -1"},
		{plain.batch(1, at(0), claims(3), lastDelta(5)), 1, ErrDamaged, "2 of its 3 records are missing"},
		{lz4Java.batch(1, at(0, 1), claims(1)), 1, ErrDamaged, "more than the 1"},
		{plain.batch(1, at(0, 0, 1)), 1, ErrDamaged, "record 2 has offset 1"},
		{plain.batch(1, at(0, 9), lastDelta(3)), 1, ErrDamaged, "record 2 has offset 10"},
		{body(plain, "\x7e\x00"), 0, ErrDamaged, "ends inside"},
		{body(plain, "\x0c\x00\x00\x00\x7e\x01\x00"), 0, ErrDamaged, "do not match"},         // a long key
		{body(plain, "\x0e\x00\x00\x00\x01\x01\x00\x00"), 0, ErrDamaged, "do not match"},     // a spare byte
		{body(plain, "\x10\x00\x00\x00\x01\x01\x02\x01\x01"), 0, ErrDamaged, "do not match"}, // a null header key
		{body(lz4Java, "\x82\x80\x80\x80\x08"), 0, ErrUnsupported, "1 GiB"},
		{plain.batch(1, []kmsg.Record{{Headers: make([]kmsg.Header, maxHeaders+1)}}), 0, ErrUnsupported, "headers"},
		{plain.batch(1, at(0), inTransaction(7), control), 0, ErrDamaged, "marker"},
	} {
		t.Run(test.says, func(t *testing.T) {
			var c Cursor
			c.Reset(slices.Concat(plain.batch(0, at(0)), test.data, plain.batch(50, at(0))), 0, []Aborted{{7, 0}}, true)
			expectOffsets(t, &c, []int64{0, 1}[:1+test.good], 1+test.good)
			expectOffsets(t, &c, nil, 1+test.good)
			if err := c.Err(); !errors.Is(err, test.kind) || !strings.Contains(err.Error(), test.says) {
				t.Errorf("the error is: %v", err)
			}
		})
	}
}
