package recordbatch

import (
	"bytes"
	"errors"
	"flag"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/connectors"
)

var expandMiB = flag.Int("expand", 10, "MiB to which the memory test's batches expand")

// prose mixes fresh bytes with repeats from near and far.
func prose(seed byte, size int) []byte {
	source := rand.NewChaCha8([32]byte{seed})
	random := rand.New(source)
	out := make([]byte, size)
	for n := 0; n < size; {
		piece := out[n:min(size, n+1+random.IntN(1<<random.IntN(13)))]
		if n == 0 || random.IntN(4) == 0 {
			must(source.Read(piece))
			n += len(piece)
		} else {
			n += copy(piece, out[n-1-random.IntN(min(n, 1<<random.IntN(20))):n])
		}
	}
	return out
}

func TestRecordsOfAnySizeCrossTheWindow(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 2)), prose(1, 5<<20)
	var records []kmsg.Record
	for len(text) > 0 {
		size := min(len(text), random.IntN(1<<random.IntN(16)))
		if len(records) == 100 {
			size = 3 << 20
		}
		records, text = append(records, kmsg.Record{OffsetDelta: int32(len(records)), Value: text[:size]}), text[size:]
	}
	for _, p := range packings {
		for _, records := range [][]kmsg.Record{records[:100], records} {
			var c Cursor
			c.Reset(p.batch(0, records), 0, nil, true)
			same := func(got connectors.Record, want kmsg.Record) bool { return bytes.Equal(got.Value, want.Value) }
			if !slices.EqualFunc(drain(&c), records, same) || c.Err() != nil {
				t.Errorf("%s: %d records were misread (%v)", p.name, len(records), c.Err())
			}
		}
	}
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryDoesNotFollowExpansion(t *testing.T) {
	records := sized(*expandMiB*16, make([]byte, 64<<10))
	for _, p := range packings[1:] {
		data := p.batch(0, records)
		before := liveHeap()
		var c Cursor
		var r connectors.Record
		c.Reset(data, 0, nil, true)
		count, peak := 0, 0
		for ; c.Next(&r); count++ {
			peak = max(peak, c.Footprint())
			if count == len(records)-2 {
				if held := liveHeap() - before; held > c.Footprint()+256<<10 {
					t.Errorf("%s: the cursor holds %d bytes but owns up to %d", p.name, held, c.Footprint())
				}
			}
		}
		t.Logf("%s: %d bytes expand with %d", p.name, len(data), peak)
		if count != len(records) || peak > max(5<<20, len(data)/8) || c.Footprint() != 0 {
			t.Errorf("%s: read %d records (%v) with %d bytes, and kept %d", p.name, count, c.Err(), peak, c.Footprint())
		}
	}
}

func TestLargeRecordsMemoryIsGivenBack(t *testing.T) {
	const large = 12 << 20
	records := sized(2000, make([]byte, 200))
	records[0].Value = make([]byte, large)
	var c Cursor
	var r connectors.Record
	c.Reset(lz4Java.batch(0, records), 0, nil, true)
	defer c.Close()
	if !c.Next(&r) || len(r.Value) != large || c.Footprint() > large+1<<20 {
		t.Fatalf("read %d bytes with %d (%v)", len(r.Value), c.Footprint(), c.Err())
	}
	for r.Offset < 1000 && c.Next(&r) {
	}
	if r.Offset != 1000 || c.Footprint() > 1<<20 {
		t.Fatalf("at offset %d the cursor still holds %d bytes", r.Offset, c.Footprint())
	}
}

func TestClaimedSizesAllocateNothing(t *testing.T) {
	const gigabyte = "\x80\x80\x80\x80\x08" // as a record's size
	bodies := []packing{{"snappy block", 2, func([]byte) []byte { return []byte(gigabyte + "\x00x") }}}
	for _, p := range append(bodies, packings...) {
		data := seal(kmsg.RecordBatch{Attributes: p.codec, NumRecords: 1, Records: p.compress([]byte(gigabyte + "short"))})
		var before, after runtime.MemStats
		var c Cursor
		runtime.ReadMemStats(&before)
		c.Reset(data, 0, nil, true)
		expectOffsets(t, &c, nil, 0)
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; spent > 4<<20 || !errors.Is(c.Err(), ErrDamaged) {
			t.Errorf("%s: allocated %d bytes, and then: %v", p.name, spent, c.Err())
		}
	}
}

func TestLZ4BlocksMayReferToEarlierOnes(t *testing.T) {
	value := []byte("abcdefgh" + "abcdefgh" + "1234")
	raw := encodeRecords(kmsg.Record{Value: value})
	split := bytes.Index(raw, value) + 8
	frame := slices.Concat(
		[]byte("\x04\x22\x4d\x18\x48\x40"), le.AppendUint64(nil, uint64(len(raw))), []byte{0},
		le.AppendUint32(nil, 1<<31|uint32(split-3)), raw[:split-3],
		le.AppendUint32(nil, 1<<31|3), raw[split-3:split],
		le.AppendUint32(nil, 9), []byte("\x04\x08\x00\x50"), raw[split+8:], // copy 8 from 8 back; 5 literals
		le.AppendUint32(nil, 0),
	)
	var c Cursor
	c.Reset(seal(kmsg.RecordBatch{Attributes: 3, NumRecords: 1, Records: frame}), 0, nil, true)
	if got := drain(&c); len(got) != 1 || !bytes.Equal(got[0].Value, value) || c.Err() != nil {
		t.Fatalf("read %v, %v", got, c.Err())
	}
}

// FuzzSnappyStream holds the stepwise decoder to the library's.
func FuzzSnappyStream(f *testing.F) {
	f.Add(snappy.Encode(nil, prose(2, 3000)))
	f.Add(snappy.Encode(nil, prose(3, 100<<10)))
	f.Add(snappy.Encode(nil, bytes.Repeat([]byte("abc"), 200<<10)))
	f.Add([]byte("\x06\x04ab\x0f\x02\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, block []byte) {
		size, err := snappy.DecodedLen(block)
		if err != nil || size > 1<<20 {
			return
		}
		want, wantErr := snappy.DecodeStrict(nil, block)
		_, at := varint(block, 0)
		var stream snappyStream
		if err := stream.open(block[at:], uint64(size)); (err == nil) != (wantErr == nil) {
			t.Fatalf("the stream says %v, and the library %v", err, wantErr)
		}
		var got buffer
		for stream.more() {
			must(0, stream.next(&got))
		}
		if !bytes.Equal(got.bytes, want) {
			t.Fatal("the stream and the library disagree")
		}
	})
}
