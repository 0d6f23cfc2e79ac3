package encode

import (
	"bytes"
	"errors"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

type compression struct {
	ext      string
	appendTo func(dst, plain []byte) ([]byte, error)
}

var compressions = map[string]*compression{
	"none": nil,
	"gzip": {ext: "gz", appendTo: appendGzip},
	"zstd": {ext: "zst", appendTo: appendZstd},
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

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) { return zstd.NewWriter(nil) })

func appendZstd(dst, plain []byte) ([]byte, error) {
	encoder, err := zstdEncoder()
	if err != nil {
		return dst, err
	}
	return encoder.EncodeAll(plain, dst), nil
}
