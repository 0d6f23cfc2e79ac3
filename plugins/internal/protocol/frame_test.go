package protocol

import (
	"bytes"
	"encoding/hex"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const goldenSchemaID = 0x1122334455667789

var (
	goldenSchema  = &connectors.Schema{Type: connectors.TypeInt32}
	goldenRecords = []connectors.Record{
		{
			Topic: "orders", SourceTopic: "orders", Partition: 3, Offset: 258, Timestamp: time.UnixMilli(1_700_000_000_000).UTC(),
			Value: []byte("hi"), Headers: []connectors.Header{{Key: "a", Value: []byte("b")}, {Key: "n"}},
		},
		{Topic: "eu", SourceTopic: "orders", Partition: 3, Offset: 259, Key: []byte{}, Value: []byte("42"), ValueJSON: true, ValueSchema: goldenSchema},
	}
)

// goldenFrame reads the frame that the protocol's page spells out.
func goldenFrame(t testing.TB) []byte {
	page, err := os.ReadFile("../../../docs/protocol.md")
	if err != nil {
		t.Fatal(err)
	}
	_, block, _ := strings.Cut(string(page), "```hex\n")
	block, _, _ = strings.Cut(block, "```")
	var digits string
	for line := range strings.Lines(block) {
		line, _, _ = strings.Cut(line, "#")
		digits += strings.Join(strings.Fields(line), "")
	}
	frame, err := hex.DecodeString(digits)
	if err != nil {
		t.Fatal(err)
	}
	return frame
}

func TestTheGoldenFrame(t *testing.T) {
	golden := goldenFrame(t)
	if packed := wire.Append(wire.Append(nil, &goldenRecords[0], 0, 0), &goldenRecords[1], 0, goldenSchemaID); !bytes.Equal(packed, golden) {
		t.Errorf("packed %x\ngolden %x", packed, golden)
	}
	decoder := wire.Decoder{Schemas: &wire.Schemas{}}
	_ = decoder.Schemas.Put(goldenSchemaID, goldenSchema)
	records, err := decoder.Decode(golden)
	if diff := cmp.Diff(goldenRecords, records); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

// FuzzFrame checks that any bytes are either refused, or read as records that
// survive being packed again.
func FuzzFrame(f *testing.F) {
	golden := goldenFrame(f)
	for _, size := range []int{len(golden), len(golden) - 1, 67, 40} {
		f.Add(golden[:size])
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		records, err := new(wire.Decoder).Decode(frame)
		if err != nil {
			return
		}
		var packed []byte
		for i := range records {
			packed = wire.Append(packed, &records[i], 0, 0)
		}
		again, err := new(wire.Decoder).Decode(packed)
		if diff := cmp.Diff(records, again); err != nil || diff != "" {
			t.Error(err, diff)
		}
	})
}
