package recordbatch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/connectors"
)

// A packing is one way in which producers compress.
type packing struct {
	name     string
	codec    int16
	compress func([]byte) []byte
}

var (
	plain      = packing{"none", 0, slices.Clone[[]byte]}
	lz4Java    = lz4Packing("lz4 as Java", lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false))
	snappyBare = franzPacking("snappy bare", kgo.SnappyCompression())
	zstdStream = streamPacking("zstd without a size", 4, func(w io.Writer) io.WriteCloser {
		encoder := must(zstd.NewWriter(w, zstd.WithWindowSize(2<<20), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithLowerEncoderMem(true)))
		return flushing{encoder}
	})
	packings = []packing{
		plain, lz4Java, snappyBare, zstdStream,
		streamPacking("gzip", 1, func(w io.Writer) io.WriteCloser { return must(gzip.NewWriterLevel(w, gzip.BestSpeed)) }),
		{"snappy xerial", 2, xerial},
		lz4Packing("lz4 with everything", lz4.BlockChecksumOption(true), lz4.ChecksumOption(true)),
		franzPacking("zstd", kgo.ZstdCompression()),
	}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// flushing keeps the encoder from learning the size before it writes the header.
type flushing struct{ *zstd.Encoder }

func (f flushing) Close() error {
	if err := f.Flush(); err != nil {
		return err
	}
	return f.Encoder.Close()
}

func streamPacking(name string, codec int16, writer func(io.Writer) io.WriteCloser) packing {
	return packing{name, codec, func(data []byte) []byte {
		var out bytes.Buffer
		w := writer(&out)
		must(w.Write(data))
		must(0, w.Close())
		return out.Bytes()
	}}
}

func lz4Packing(name string, options ...lz4.Option) packing {
	return streamPacking(name, 3, func(out io.Writer) io.WriteCloser {
		w := lz4.NewWriter(out)
		return must(w, w.Apply(options...))
	})
}

func franzPacking(name string, codec kgo.CompressionCodec) packing {
	compressor := must(kgo.DefaultCompressor(codec))
	_, id := compressor.Compress(new(bytes.Buffer), []byte("x"))
	return packing{name, int16(id), func(data []byte) []byte {
		out, _ := compressor.Compress(new(bytes.Buffer), data)
		return out
	}}
}

func xerial(data []byte) []byte {
	out := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
	for chunk := range slices.Chunk(data, 32<<10) {
		block := snappy.Encode(nil, chunk)
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(block))), block...)
	}
	return out
}

func encodeRecords(records ...kmsg.Record) []byte {
	var out, scratch []byte
	for _, record := range records {
		record.Length = 0
		scratch = record.AppendTo(scratch[:0])
		out = append(binary.AppendVarint(out, int64(len(scratch)-1)), scratch[1:]...)
	}
	return out
}

// seal encodes a batch with its right length and checksum.
func seal(b kmsg.RecordBatch) []byte {
	b.Magic, b.Length = 2, int32(49+len(b.Records))
	b.CRC = int32(crc32.Checksum(b.AppendTo(nil)[21:], crc32.MakeTable(crc32.Castagnoli)))
	return b.AppendTo(nil)
}

type edit = func(*kmsg.RecordBatch)

func (p packing) batch(base int64, records []kmsg.Record, edits ...edit) []byte {
	b := kmsg.RecordBatch{
		FirstOffset: base, ProducerID: -1, Attributes: p.codec,
		NumRecords: int32(len(records)), Records: p.compress(encodeRecords(records...)),
	}
	if len(records) > 0 {
		b.LastOffsetDelta = records[len(records)-1].OffsetDelta
	}
	for _, edit := range edits {
		edit(&b)
	}
	return seal(b)
}

// at makes a small record for each offset delta.
func at(deltas ...int32) []kmsg.Record {
	var records []kmsg.Record
	for _, delta := range deltas {
		records = append(records, kmsg.Record{OffsetDelta: delta, Value: fmt.Append(nil, "value ", delta)})
	}
	return records
}

func sized(count int, value []byte) []kmsg.Record {
	records := make([]kmsg.Record, count)
	for i := range records {
		records[i] = kmsg.Record{OffsetDelta: int32(i), Value: value}
	}
	return records
}

func lastDelta(delta int32) edit { return func(b *kmsg.RecordBatch) { b.LastOffsetDelta = delta } }

func inTransaction(producer int64) edit {
	return func(b *kmsg.RecordBatch) { b.ProducerID, b.Attributes = producer, b.Attributes|0x10 }
}

func control(b *kmsg.RecordBatch) { b.Attributes |= 0x20 }

const abort, commit = 0, 1

func marker(offset, producer int64, kind byte) []byte {
	return plain.batch(offset, []kmsg.Record{{Key: []byte{0, 0, 0, kind}, Value: make([]byte, 6)}}, inTransaction(producer), control)
}

// drain copies out every record that the cursor has left.
func drain(c *Cursor) (records []connectors.Record) {
	var r connectors.Record
	for c.Next(&r) {
		kept := connectors.Record{Offset: r.Offset, Timestamp: r.Timestamp, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)}
		for _, header := range r.Headers {
			kept.Headers = append(kept.Headers, connectors.Header{Key: header.Key, Value: bytes.Clone(header.Value)})
		}
		records = append(records, kept)
	}
	return records
}

func expectOffsets(t *testing.T, c *Cursor, want []int64, position int64) {
	t.Helper()
	var got []int64
	for _, record := range drain(c) {
		got = append(got, record.Offset)
	}
	if !slices.Equal(got, want) || c.Position() != position {
		t.Errorf("read %v up to %d (%v), want %v up to %d", got, c.Position(), c.Err(), want, position)
	}
}

func millis(ms int64) time.Time { return time.UnixMilli(ms).UTC() }
