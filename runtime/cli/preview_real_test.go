//go:build real

package cli

import (
	"fmt"
	"slices"
	"strings"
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

func TestRealPreviewKeepsToItsSize(t *testing.T) {
	cluster := testenv.Kafka(t)
	topic := cluster.Topic(1)
	for range 20 {
		cluster.Produce(&kgo.Record{Topic: topic, Value: slices.Repeat([]byte("x"), 900_000)})
	}
	p := newProject(t, brokersOf(cluster), "topics: ["+topic+"]")
	stdout, stderr := p.run(0, "preview", "-n", "100")
	if p.wantParts(stdout+stderr, "only the newest 18 records fit", topic+"/0@19", "see --full"); len(stdout) > 100_000 {
		t.Errorf("it printed %d bytes", len(stdout))
	}
}

func TestRealAliasesCannotSwellACase(t *testing.T) {
	bomb := "x-0: &a0 [" + strings.Repeat("x", 1<<16) + "]\n"
	for i := 1; i < 20; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%[2]d, *a%[2]d]\n", i, i-1)
	}
	newProject(t).test(exitUsage, bomb+oneCase("{value: *a19}", ""), ":1: the file expands to more than 64 MiB")
}

// The decoder first waits some seconds, in case the schema is new.
func TestRealPreviewMakesALetterOfAnUnknownSchema(t *testing.T) {
	wantRegistryUsed(t, []byte{0, 0, 0, 0, 99, 14})
}
