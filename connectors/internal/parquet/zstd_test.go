package parquet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/parquet-go/parquet-go"
)

// A replayed batch is recognised by its bytes, which an earlier release made with the library's codec.
func TestZstdPagesAreThoseOfTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sizes := []int{0, 1, 1024, 1025, 128 << 10, 128<<10 + 1, maxLeanPage, maxLeanPage + 1, 3 << 20}
	for range 30 {
		sizes = append(sizes, random.IntN(maxLeanPage>>random.IntN(8)))
	}
	for _, size := range sizes {
		var page []byte
		for spread := uint64(1) << random.IntN(64); len(page) < size; {
			page = fmt.Appendf(page, "order-%x", random.Uint64N(spread))
		}
		page = page[:size]
		copy(page[size-size/8:], page) // a match from far back
		got, err := zstdCodec.Encode(nil, page)
		if want, _ := parquet.Zstd.Encode(nil, page); err != nil || !bytes.Equal(got, want) {
			t.Errorf("a page of %d bytes gave %d and %v, unlike the library's %d", size, len(got), err, len(want))
		}
	}
}
