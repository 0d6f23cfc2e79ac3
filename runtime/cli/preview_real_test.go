//go:build real

package cli

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealKafkaHasNoTraceOfAPreview(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	cluster := testenv.Kafka(t)
	topic := cluster.Topic(1)
	cluster.Produce(&kgo.Record{Topic: topic, Value: []byte("{}")}, &kgo.Record{Topic: topic, Value: []byte("malformed")})
	wantNoTrace(t, cluster, topic, func() {})
}

func TestRealKafkasGapsAreReadPast(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	wantGapsPassed(t, testenv.Kafka(t))
}
