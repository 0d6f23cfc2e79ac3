package recordbatch

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// zstdState is about what a streaming decoder keeps beside its window.
const zstdState = 3 << 19

// wholeZstd decodes into the caller's buffer and never grows it. It keeps no
// window, so all cursors share it.
var wholeZstd = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0))
})

type zstdCodec struct {
	input  []byte
	header zstd.Header
	stream *zstd.Decoder // only for a batch that is too large for one go
}

func (z *zstdCodec) open(compressed []byte) error {
	z.input = compressed
	return z.header.Decode(compressed)
}

func (z *zstdCodec) next(out *buffer) (err error) {
	if z.stream == nil {
		if z.decodeWhole(out) {
			return io.EOF
		}
		out.bytes = nil // it grew for the attempt, and the stream needs little
		// With a concurrency of 1, the decoder starts no goroutine.
		z.stream, err = zstd.NewReader(bytes.NewReader(z.input),
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxHistory))
		if err != nil {
			return err
		}
	}
	err = out.readFrom(z.stream)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return unsupported("its zstd window is over the limit of 128 MiB; produce without long-range mode, and move the group's offset past the batch")
	}
	return err
}

// decodeWhole tries to decode the batch in one call. It guesses the size, which the Java producer's
// frames do not state. After any failure the caller uses the streaming decoder, which reports the
// cause.
func (z *zstdCodec) decodeWhole(out *buffer) bool {
	decoder, err := wholeZstd()
	if err != nil || len(z.input) > wholeSize || z.header.FrameContentSize > wholeSize {
		return false
	}
	guess := int(z.header.FrameContentSize)
	if !z.header.HasFCS {
		guess = 8 * len(z.input)
	}
	for {
		room := out.room(min(max(guess, stepSize), wholeSize))
		decoded, err := decoder.DecodeAll(z.input, room[:0])
		if err == nil {
			out.bytes = decoded // nothing was in the buffer before a batch's first piece
			return true
		}
		if len(room) >= wholeSize {
			return false
		}
		guess = 4 * len(room)
	}
}

func (z *zstdCodec) footprint() int {
	if z.stream == nil {
		return 0
	}
	window := z.header.WindowSize
	if z.header.SingleSegment {
		window = z.header.FrameContentSize
	}
	return int(window) + zstdState
}

func (z *zstdCodec) close() {
	if z.stream != nil {
		z.stream.Close()
	}
	*z = zstdCodec{}
}
