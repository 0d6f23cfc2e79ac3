package recordbatch

import (
	"bytes"

	"github.com/klauspost/compress/gzip"
)

// gzipState is about what a reader keeps: its history and its tables.
const gzipState = 64 << 10

type gzipCodec struct {
	input  bytes.Reader
	stream gzip.Reader
}

func (g *gzipCodec) open(compressed []byte) error {
	g.input.Reset(compressed)
	return g.stream.Reset(&g.input)
}

func (g *gzipCodec) next(out *buffer) error { return out.readFrom(&g.stream) }
func (g *gzipCodec) footprint() int         { return gzipState }
func (g *gzipCodec) close()                 { g.input.Reset(nil) }
