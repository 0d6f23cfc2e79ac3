//go:build real

package recordbatch

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealSameRecordsAsTheJavaConsumer(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	cluster := testenv.Kafka(t)
	compacted := cluster.CompactedTopic()
	expectCompactedShapes(t, openLog(t, cluster, compacted, false).fetch(0, 1<<20).RecordBatches)
	topics := []string{compacted, cluster.TransactionalTopic(true), cluster.TransactionalTopic(false), cluster.LogAppendTimeTopic()}

	for readCommitted, counts := range map[bool][]int{true: {27, 11, 11, 6}, false: {27, 24, 21, 6}} {
		java := cluster.JavaReadTopics(readCommitted, topics...)
		for i, topic := range topics {
			if len(java[topic]) != counts[i] {
				t.Fatalf("Java read %d records from topic %d, want %d", len(java[topic]), i, counts[i])
			}
			log := openLog(t, cluster, topic, readCommitted)
			// From every offset in one fetch, and from the start in fetches that cut batches.
			_, end := log.read(0, 1<<20)
			check := func(from int64, maxBytes int32) {
				got, _ := log.read(from, maxBytes)
				if want := fromOffset(java[topic], from); !reflect.DeepEqual(want, got) {
					t.Fatalf("topic %d, read committed %v, from %d by %d bytes:\n%s", i, readCommitted, from, maxBytes, cmp.Diff(want, got))
				}
			}
			for from := range end {
				check(from, 1<<20)
			}
			check(0, 1)
			check(0, 700)
		}
	}
}

func fromOffset(records []*kgo.Record, from int64) (converted []connectors.Record) {
	for _, r := range records {
		if r.Offset < from {
			continue
		}
		record := connectors.Record{Offset: r.Offset, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value}
		for _, header := range r.Headers {
			record.Headers = append(record.Headers, connectors.Header(header))
		}
		converted = append(converted, record)
	}
	return converted
}

// expectCompactedShapes makes sure that the broker left the hard cases in the log.
func expectCompactedShapes(t *testing.T, data []byte) {
	var shapes []string
	for len(data) > 0 {
		var b kmsg.RecordBatch
		must(0, b.ReadFrom(data))
		data = data[12+b.Length:]
		if b.NumRecords == 0 {
			shapes = append(shapes, "empty")
		} else if b.NumRecords <= b.LastOffsetDelta && b.Attributes&0x40 != 0 {
			shapes = append(shapes, fmt.Sprint("horizon in codec ", b.Attributes&7))
		}
	}
	want := []string{"empty", "empty"}
	for codec := range 5 {
		want = append(want, fmt.Sprint("horizon in codec ", codec))
	}
	if !slices.Equal(shapes, want) {
		t.Fatalf("compaction left %q, want %q", shapes, want)
	}
}
