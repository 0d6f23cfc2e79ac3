package recordbatch

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/holdfast-sink/holdfast/internal/sizeclass"
)

const (
	codecNone = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

var codecNames = [...]string{codecGzip: "gzip", codecSnappy: "snappy", codecLZ4: "lz4", codecZstd: "zstd"}

const (
	// stepSize is how much is decompressed at a time where there is a choice.
	// It is small enough to still be in the CPU's cache when it is parsed.
	stepSize = 64 << 10
	// wholeSize is the most that zstd and snappy decompress in one go.
	wholeSize = 2 << 20
	// pooledSize is the largest buffer kept for reuse. It fits lz4's largest block.
	pooledSize = 4<<20 + 2*stepSize
)

// A codec decompresses one batch, piece by piece.
type codec interface {
	open(compressed []byte) error
	// next adds the next piece to out. It returns io.EOF with or after the last one.
	next(out *buffer) error
	// footprint is the codec's own memory.
	footprint() int
	// close lets go of the input and of memory that is too large to pool.
	close()
}

// buffer holds decompressed bytes.
type buffer struct {
	bytes []byte
	// goal is the length that the reader needs. It comes from the data and may be corrupt, so it
	// only caps growth and is never allocated up front.
	goal int
}

// room returns the free space, having made it at least n bytes.
func (b *buffer) room(n int) []byte {
	if used := len(b.bytes); cap(b.bytes)-used < n {
		// The extra stepSize avoids growing again when a partial record is carried over.
		size := max(used+n+stepSize, min(2*used, b.goal+n))
		if size > pooledSize {
			b.bytes = sizeclass.Grow(b.bytes, size)
		} else {
			b.bytes = append(make([]byte, 0, size), b.bytes...)
		}
	}
	return b.bytes[len(b.bytes):cap(b.bytes)]
}

// wrote extends the buffer over the first n bytes of its free space.
func (b *buffer) wrote(n int) { b.bytes = b.bytes[:len(b.bytes)+n] }

// readFrom adds one step of a stream.
func (b *buffer) readFrom(stream io.Reader) error {
	n, err := stream.Read(b.room(stepSize)[:stepSize])
	b.wrote(n)
	return err
}

// inflater is a window that slides over a compressed batch's records.
type inflater struct {
	out   buffer
	codec codec
	name  string
	ended bool

	gzip   gzipCodec
	snappy snappyCodec
	lz4    lz4Codec
	zstd   zstdCodec
}

var inflaters = sync.Pool{New: func() any { return new(inflater) }}

func (f *inflater) open(id uint16, compressed []byte) error {
	switch id {
	case codecGzip:
		f.codec = &f.gzip
	case codecSnappy:
		f.codec = &f.snappy
	case codecLZ4:
		f.codec = &f.lz4
	case codecZstd:
		f.codec = &f.zstd
	default:
		return unsupported("its compression type, %d, is unknown; produce with gzip, snappy, lz4 or zstd", id)
	}
	f.name, f.ended = codecNames[id], false
	return f.explain(f.codec.open(compressed))
}

// fill returns unread, which is the tail of its last result, extended to at
// least n bytes or to the end of the batch.
func (f *inflater) fill(unread []byte, n int) ([]byte, error) {
	if f.ended {
		return unread, nil
	}
	// Drop a buffer that grew for a large record, once the records are small again. A request for a
	// few bytes does not count: it only reads the size of the next record.
	if size := cap(f.out.bytes); size > pooledSize && n < size/4 && n > binary.MaxVarintLen64 {
		f.out.bytes = nil
	}
	f.out.bytes, f.out.goal = append(f.out.bytes[:0], unread...), n
	for len(f.out.bytes) < n && !f.ended {
		err := f.codec.next(&f.out)
		if f.ended = errors.Is(err, io.EOF); err != nil && !f.ended {
			return nil, f.explain(err)
		}
	}
	return f.out.bytes, nil
}

// trim drops a buffer that grew for a large record. It returns unread, which is that buffer's tail.
func (f *inflater) trim(unread []byte) []byte {
	if cap(f.out.bytes) <= pooledSize || len(unread) > cap(f.out.bytes)/2 {
		return unread
	}
	large := f.out.bytes
	f.out.bytes = slices.Clone(unread)
	sizeclass.Put(&large)
	return f.out.bytes
}

func (f *inflater) explain(err error) error {
	if err == nil || errors.Is(err, ErrUnsupported) {
		return err
	}
	return damaged("its %s data cannot be decompressed (%v)", f.name, err)
}

func (f *inflater) footprint() int { return cap(f.out.bytes) + f.codec.footprint() }

func (f *inflater) release() {
	if f.codec != nil {
		f.codec.close()
		f.codec = nil
	}
	if cap(f.out.bytes) > pooledSize {
		f.out.bytes = sizeclass.Trim(f.out.bytes)
	}
	inflaters.Put(f)
}
