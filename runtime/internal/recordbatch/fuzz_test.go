package recordbatch

import (
	"bytes"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// withChecksums repairs the checksums, which would otherwise stop every mutation.
func withChecksums(data []byte) []byte {
	data = bytes.Clone(data)
	for rest := data; len(rest) >= headerSize; {
		size := atLeaderEpoch + int(int32(be.Uint32(rest[atLength:])))
		if size < headerSize || size > len(rest) {
			break
		}
		be.PutUint32(rest[atCRC:], crc32.Checksum(rest[atAttributes:size], castagnoli))
		rest = rest[size:]
	}
	return data
}

func FuzzCursor(f *testing.F) {
	records := append(at(0, 2), kmsg.Record{OffsetDelta: 3, Key: []byte{}, Headers: []kmsg.Header{{Key: "k", Value: []byte("v")}}})
	for _, p := range packings {
		f.Add(slices.Concat(p.batch(0, records, lastDelta(4)), p.batch(5, at(0), inTransaction(1)), marker(6, 1, abort)), uint8(1), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, from uint8, readCommitted bool) {
		data = withChecksums(data)
		original, aborted := bytes.Clone(data), []Aborted{{1, 5}}
		var c Cursor
		c.Reset(data, int64(from), aborted, readCommitted)
		read := drain(&c)
		next := int64(from)
		for _, record := range read {
			if record.Offset < next {
				t.Fatalf("offset %d came when %d was due", record.Offset, next)
			}
			next = record.Offset + 1
		}
		if c.Position() < next || c.Footprint() != 0 || !bytes.Equal(data, original) {
			t.Fatalf("ended at %d, before %d, or holding %d bytes, or with its input changed", c.Position(), next, c.Footprint())
		}
		if err := c.Err(); err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrUnsupported) {
			t.Fatalf("unclassified error: %v", err)
		}
		if len(read) > 1 && c.Err() == nil {
			c.Reset(data, read[0].Offset+1, aborted, readCommitted)
			if diff := cmp.Diff(read[1:], drain(&c)); diff != "" {
				t.Fatalf("resuming after the first record gives other records:\n%s", diff)
			}
		}
	})
}
