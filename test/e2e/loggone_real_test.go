//go:build real

package e2e

import (
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealFailoverToAMirrorSkipsAndRepeatsNothing(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	s := newScene(t, 1)
	w := s.failOver("fail")
	s.wantText("the error", w.Await("c", "the failure", hasFailed).Error, "mirror", "--reset-offsets --to-current --all-topics --execute")
	w.Stop()

	s.kafka.KafkaTool("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
		"--bootstrap-server", s.kafka.Brokers[0], "--group", s.group, "--reset-offsets", "--to-current", "--all-topics", "--execute")
	w.Start()
	s.awaitCommit(0, 10)
	s.wantInAnyOrder("written", s.fileLines(), values("v", 0, 10))
}
