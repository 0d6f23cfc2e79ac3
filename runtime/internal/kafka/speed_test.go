package kafka

import (
	"fmt"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/runtime/internal/recordbatch"
)

// BenchmarkFetch reads and walks one 200-byte record per operation. Set
// HOLDFAST_TEST_KAFKA to keep the broker's work out of this process.
func BenchmarkFetch(b *testing.B) {
	const partitions, each = 8, 40_000
	k := testenv.Kafka(b)
	c, topic := clientFor(b, k.Brokers, rareRefresh), k.Topic(partitions)
	messages := make([]Message, 500)
	for i := range messages {
		messages[i].Value = fmt.Appendf(nil, "%200d", i)
	}
	for i := range partitions * each / len(messages) {
		must(b, c.Produce(b.Context(), topic, uint32(i), messages)...)
	}
	r := startReader(b, c, roomy)
	r.addAll(topic, partitions)
	var cursor recordbatch.Cursor
	var record connectors.Record
	var chunk *Chunk
	b.ReportAllocs()
	for b.Loop() {
		for chunk == nil || !cursor.Next(&record) {
			if chunk != nil {
				must(b, cursor.Err())
				chunk.Release(cursor.Position()%each, -1)
			}
			chunk = r.next()
			cursor.Reset(chunk.Data, chunk.From, chunk.Aborted, true)
		}
	}
}
