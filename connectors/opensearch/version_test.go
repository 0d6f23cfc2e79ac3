package opensearch

import (
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// Users' indexes hold these ids and versions too.
func TestSteppedVersionsAndDataStreamIDsAreGolden(t *testing.T) {
	var got []byte
	for _, members := range []string{`"id": "key"`, `"id": "coordinates"`, `"data_stream": true`} {
		s := openSink(t, unusedURL(t), members).(*sink)
		batch := batchOf("orders", 0, `a => {}`, `b => {}`)
		batch.Records[1].Partition = 3
		for partition, tag := range map[int32]uint32{0: 0xdeadbeef, 3: 1} {
			batch.Logs = append(batch.Logs, connectors.Log{TopicPartition: connectors.TopicPartition{Topic: "orders", Partition: partition}, Tag: tag})
		}
		encoded, err := encode(&s.config, s.index, batch)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, encoded.lines...)
	}
	fixture.Golden(t, "testdata/bulk_v2.ndjson", got)
}
