//go:build real

package e2e

import (
	"regexp"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealWorkerReadsWhatTheJavaConsumerReads(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	s := newScene(t, 0)
	topics, written := s.readHardTopics()
	var want []string
	for _, records := range s.kafka.JavaReadTopics(true, topics...) {
		want = append(want, describeAll(records)...)
	}
	s.wantInAnyOrder("written", written, want)
}

func TestRealConsumerGroupsToolShowsTheLag(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	s := newScene(t, 1)
	s.produce(0, values("v", 0, 14)...)
	s.start("aggregation: {max_records: 5, max_wait: 1h}")
	s.awaitCommit(0, 10)
	table := s.kafka.KafkaTool("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
		"--bootstrap-server", s.kafka.Brokers[0], "--describe", "--group", s.group)
	if !regexp.MustCompile(s.topic + `\s+0\s+10\s+14\s+4\s+holdfast-`).Match(table) {
		t.Fatalf("the tool does not show offset 10 of 14, a lag of 4 and the member:\n%s", table)
	}
}
