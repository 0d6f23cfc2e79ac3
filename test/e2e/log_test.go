package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/status"
)

const toEnvelopes = `sink: {plugin: file, config: {dir: "$DIR", format: envelope}}`

func describe(topic string, offset int64, millis int64, key, value *string) string {
	text, _ := json.Marshal([]any{topic, offset, millis, key, value})
	return string(text)
}

func describeAll(records []*kgo.Record) (all []string) {
	text := func(b []byte) *string {
		if b == nil {
			return nil
		}
		return new(string(b))
	}
	for _, r := range records {
		all = append(all, describe(r.Topic, r.Offset, r.Timestamp.UnixMilli(), text(r.Key), text(r.Value)))
	}
	return all
}

// readHardTopics runs a worker to the end of a transactional, a compacted and
// a log-append-time topic, and describes what it wrote.
func (s *scene) readHardTopics() (topics, written []string) {
	topics = []string{s.kafka.TransactionalTopic(false), s.kafka.CompactedTopic(), s.kafka.LogAppendTimeTopic()}
	w := s.start(fmt.Sprintf("topics: [%s, %s, %s]", topics[0], topics[1], topics[2]), toEnvelopes, "aggregation: {max_wait: 0s}")
	ends, err := s.kafka.Admin().ListEndOffsets(s.Context(), topics...)
	if err != nil {
		s.Fatal(err)
	}
	w.Await("c", "every commit to reach its log's end", func(c status.Connector) bool {
		for _, p := range c.Partitions {
			if p.Committed != ends[p.Topic][p.Partition].Offset {
				return false
			}
		}
		return c.Ready && len(c.Partitions) >= len(topics) && c.Lag == 0
	})

	for _, line := range s.fileLines() {
		var envelope struct {
			Topic      string
			Offset     int64
			Timestamp  int64
			Key, Value *string
		}
		if err := json.Unmarshal([]byte(line), &envelope); err != nil {
			s.Fatal(err, line)
		}
		written = append(written, describe(envelope.Topic, envelope.Offset, envelope.Timestamp, envelope.Key, envelope.Value))
	}
	return topics, written
}

func TestHardTopicsAreReadWholeAndLeaveNoLag(t *testing.T) {
	s := newScene(t, 0)
	topics, written := s.readHardTopics()
	var want []*kgo.Record
	for i, topic := range topics {
		for _, r := range s.kafka.ReadAll(topic) {
			if i > 0 || r.Value[0] == 'v' { // the transactional topic's are visible or hidden
				want = append(want, r)
			}
		}
	}
	s.wantInAnyOrder("written", written, describeAll(want))
}
