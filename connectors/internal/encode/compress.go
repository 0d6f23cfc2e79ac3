package encode

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// zstdHolds is the most that zstd compresses in one go, which puts the size in the frame's header.
	// Like zstdWindow it decides a file's bytes, by which a repeated batch is recognised.
	zstdHolds  = 16 << 20
	zstdWindow = 2 << 20
)

type compression struct {
	ext      string
	appendTo func(dst, plain []byte) ([]byte, error)
	// holds is how many bytes a file may have and still be given to appendTo. It is 0 if a stream
	// gives the same bytes.
	holds   int
	streams *sync.Pool
	// memory is about what a file in the making takes.
	memory int
}

// stream compresses as it is written to.
type stream interface {
	io.WriteCloser
	Reset(out io.Writer)
}

var compressions = map[string]*compression{
	"none": nil,
	"gzip": {ext: "gz", appendTo: appendGzip, streams: &gzipWriters, memory: 2 << 20},
	"zstd": {ext: "zst", appendTo: appendZstd, streams: &zstdWriters, memory: zstdHolds + 4*zstdWindow, holds: zstdHolds},
}

// Compress returns plain in one of the compressions that [NewText] takes.
func Compress(name string, plain []byte) ([]byte, error) {
	if codec := compressions[name]; codec != nil {
		return codec.appendTo(nil, plain)
	}
	return plain, nil
}

var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func appendGzip(dst, plain []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	writer := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(writer)
	writer.Reset(out)
	_, err := writer.Write(plain)
	err = errors.Join(err, writer.Close())
	return out.Bytes(), err
}

var zstdWriters = sync.Pool{New: func() any {
	writer, _ := zstd.NewWriter(nil, zstd.WithWindowSize(zstdWindow), zstd.WithEncoderConcurrency(1)) // only a bad option fails
	return writer
}}

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) { return zstd.NewWriter(nil) })

func appendZstd(dst, plain []byte) ([]byte, error) {
	encoder, err := zstdEncoder()
	if err != nil {
		return dst, err
	}
	return encoder.EncodeAll(plain, dst), nil
}
