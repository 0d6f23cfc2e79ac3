package encode

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// lines returns a batch that is size bytes long in format lines.
func lines(size int) *connectors.Batch {
	var values []string
	for ; size > 0; size -= len(values[len(values)-1]) + 1 {
		line := strings.Repeat(fixture.Noise(byte(len(values)), 100), 500)
		values = append(values, line[:min(len(line), size-1)])
	}
	return fixture.Batch(values...)
}

func streamed(t *testing.T, compression string, batch *connectors.Batch, most int) []byte {
	t.Helper()
	text, err := NewText("lines", compression, "")
	if err != nil {
		t.Fatal(err)
	}
	return fixture.Stream(t, text, batch, most)
}

func TestAStreamGivesTheBytesOfOneGo(t *testing.T) {
	for compression, size := range map[string]int{"none": 1 << 20, "gzip": 1 << 20, "zstd": zstdHolds} {
		if batch := lines(size); !bytes.Equal(streamed(t, compression, batch, 5), encode(t, "lines", compression, "", batch)) {
			t.Errorf("%s differs", compression)
		}
	}
}

// A repeated batch is recognised by its bytes, so a change to these needs a way to recognise the earlier ones.
func TestALargeZstdFileKeepsItsBytes(t *testing.T) {
	batch := lines(zstdHolds + 1)
	for _, most := range []int{3, 1000} {
		fixture.Golden(t, "testdata/streamed-zstd.sha256", fmt.Appendf(nil, "%x\n", sha256.Sum256(streamed(t, "zstd", batch, most))))
	}
}
