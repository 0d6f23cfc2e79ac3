package parquet

import (
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
)

// maxLeanPage is twice the size at which a page is ended.
const maxLeanPage = 512 << 10

// leanZstd gives the same bytes as the library's codec. That one keeps 16 MiB of history in
// each encoder, though a page can refer only to itself.
type leanZstd struct{ compress.Codec }

var zstdCodec = &leanZstd{&parquet.Zstd}

var leanEncoders = sync.Pool{New: func() any {
	encoder, _ := zstd.NewWriter(nil, zstd.WithWindowSize(2*maxLeanPage), zstd.WithLowerEncoderMem(true), // only a bad option fails
		zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true), zstd.WithEncoderCRC(false))
	return encoder
}}

func (c *leanZstd) Encode(dst, src []byte) ([]byte, error) {
	if len(src) > maxLeanPage {
		return c.Codec.Encode(dst, src)
	}
	encoder := leanEncoders.Get().(*zstd.Encoder)
	defer leanEncoders.Put(encoder)
	return encoder.EncodeAll(src, dst[:0]), nil
}
