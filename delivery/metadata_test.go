package delivery

import (
	"encoding/base64"
	"encoding/binary"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/status"
)

var orders = connectors.TopicPartition{Topic: "orders", Partition: 7}

// The golden files are in brokers already. A change needs a new version.
var golden = map[string]storedState{
	"runs":   {offset: 3, topicTag: 0xcafe0001, settled: spans{{4, 1999}, {2500, 2500}}},
	"bitmap": {offset: 1 << 40, settled: spans{{1<<40 + 1, 1<<40 + 1}, {1<<40 + 3, 1<<40 + 4}, {1<<40 + 6, 1<<40 + 6}, {1<<40 + 9, 1<<40 + 12}}},
	"sealed": {offset: 100, topicTag: 0xcafe0001, settled: spans{{200, 299}}, lineage: 0x0123456789abcdef, seals: []storedSeal{
		{spans{{100, 199}}, 0x1111111111111111}, {spans{{300, 300}, {302, 302}, {304, 305}}, 0x2222222222222222},
	}},
}

func TestTheMetadataFormatIsFixed(t *testing.T) {
	for name, state := range golden {
		file, err := os.ReadFile("testdata/metadata-" + name + ".golden")
		want := strings.TrimSpace(string(file))
		if got := encodeMetadata(orders, state); err != nil || got != want {
			t.Errorf("%s is written as %s, not %s (%v)", name, got, want, err)
		}
		if got, err := decodeMetadata(orders, want); err != nil || !reflect.DeepEqual(got, state) {
			t.Errorf("%s is read as %+v (%v)", name, got, err)
		}
	}
}

// FuzzMetadata gives each input a true checksum, so that it reaches the parser.
func FuzzMetadata(f *testing.F) {
	for _, state := range golden {
		raw, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(encodeMetadata(orders, state), metadataPrefix))
		f.Add(raw[:len(raw)-4])
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		_, _ = decodeMetadata(orders, metadataPrefix+string(payload))
		raw := binary.BigEndian.AppendUint32(payload[:len(payload):len(payload)], checksum(orders, payload))
		metadata := metadataPrefix + base64.RawURLEncoding.EncodeToString(raw)
		state, err := decodeMetadata(orders, metadata)
		if err != nil {
			return
		}
		encoded := encodeMetadata(orders, state)
		if again, err := decodeMetadata(orders, encoded); err != nil || !reflect.DeepEqual(again, state) {
			t.Fatalf("%+v came back as %+v (%v)", state, again, err)
		}
		for _, exactlyOnce := range []bool{false, true} {
			e := New(Config{ExactlyOnce: exactlyOnce, Totals: status.NewTotals()}, time.Time{})
			e.Assign(time.Time{}, Assignment{TopicPartition: orders, Offset: state.offset, Committed: true, Metadata: metadata})
			for _, c := range e.Checkpoints(time.Time{}) {
				if c.Offset < state.offset || c.Offset > state.offset && !state.settled.contains(c.Offset-1) {
					t.Fatalf("%+v moved the commit to %d", state, c.Offset)
				}
			}
		}
	})
}
