package delivery_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Brokers and sinks hold these values. If one changed, a batch sealed before an
// upgrade would stop its connector after it, or be written twice.
func TestASealedCommitComesOutTheSameInEveryRelease(t *testing.T) {
	file, err := os.ReadFile("testdata/identities.golden")
	if err != nil {
		t.Fatal(err)
	}
	metadata, want, _ := strings.Cut(strings.TrimSpace(string(file)), "\n")

	schema, err := new(wire.Schemas).Register(&connectors.Schema{Type: connectors.TypeStruct, Name: "Order", Fields: []connectors.Field{
		{Name: "total", Schema: &connectors.Schema{Type: connectors.TypeDecimal, Optional: true, Precision: 9, Scale: 2}},
		{Name: "tags", Schema: &connectors.Schema{Type: connectors.TypeArray, Items: &connectors.Schema{Type: connectors.TypeString}}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t, exactlyOnce)
	p := r.takeOver(delivery.Assignment{
		TopicPartition: connectors.TopicPartition{Topic: "t", Partition: 7}, TopicID: [16]byte{1, 2, 3}, Offset: 40, Committed: true, Metadata: metadata,
	})
	equal(t, "of another topic", p.OfAnotherTopic(), false)
	frame := wire.Append(r.pack(nil, p, "a"), &connectors.Record{
		Topic: "routed", SourceTopic: "t", Partition: 7, Offset: 41, Timestamp: r.now,
		Value: []byte(`{"tags":[]}`), ValueJSON: true, Headers: []connectors.Header{{Key: "null"}},
	}, 0, schema)
	r.Admit(r.now, p.Partition, &delivery.Intake{Frame: frame, Position: 42, Fetched: r.now})
	w := r.expect("[40 41]")[0]
	equal(t, "the batch's id and stream", fmt.Sprintln(w.ID, w.Seal.Stream), want+"\n")
}
