//go:build real

package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// oldScene is on the oldest Kafka that Holdfast supports, which has no topic
// ids and speaks an earlier version of nearly every request.
func oldScene(t *testing.T, partitions int) *scene {
	t.Parallel()
	return sceneOn(t, testenv.KafkaAt(t, testenv.Require(t, "HOLDFAST_TEST_KAFKA_OLD")), partitions)
}

func TestRealOldKafkaDeliversAndResumes(t *testing.T) {
	s := oldScene(t, 1)
	s.produce(0, values("v", 0, 500)...)
	w := s.start("aggregation: {max_records: 100, max_wait: 50ms}")
	s.awaitCommit(0, 500)
	s.stopCleanly(w)

	s.produce(0, values("v", 500, 510)...)
	w.Start()
	s.awaitCommit(0, 510)
	s.want("delivered", s.http.Lines(), values("v", 0, 510))
}

func TestRealOldKafkaHandsPartitionsOver(t *testing.T) {
	s := oldScene(t, 2)
	s.produce(0, "p0")
	s.produce(1, "p1")
	first := s.start("aggregation: {max_wait: 1h}")
	first.Await("c", "both records buffered", hasRead(2))

	second := s.start("aggregation: {max_wait: 0s}")
	moved := second.Await("c", "one partition", owns(1)).Partitions[0].Partition
	s.wantCommit(moved, 1)
	s.wantCommit(1-moved, 0)

	s.stopCleanly(first)
	s.produce(0, "q0")
	s.produce(1, "q1")
	s.awaitCommit(0, 2)
	s.awaitCommit(1, 2)
	s.wantInAnyOrder("delivered", s.http.Lines(), []string{"p0", "p1", "q0", "q1"})
}

func TestRealOldKafkaTakesDeadLettersAndTheirReplay(t *testing.T) {
	s := oldScene(t, 1)
	s.produce(0, "a", "bad", "c")
	s.http.Refuse("bad", http.StatusBadRequest)
	w := s.start(withDLQ, "aggregation: {max_records: 3}")
	s.awaitCommit(0, 3)
	s.want("dead letters", s.deadLetters(), []string{"bad"})

	s.http.Answer(nil)
	for range 2 { // the second replay finds the receipt of the first
		if output, code := w.Command("dlq", "replay"); code != 0 {
			t.Fatalf("the replay exited with %d: %s", code, output)
		}
		s.want("delivered", s.http.Lines(), []string{"a", "c", "bad"})
	}
}

func TestRealOldKafkaKeepsASealThroughACrash(t *testing.T) {
	s := oldScene(t, 1)
	r := s.receive()
	before, after := values("v", 0, 3), values("v", 3, 6)
	s.produce(0, before...)
	w := s.killWithABatchInDoubt(r, staticMember, exactlyOnce, "aggregation: {max_wait: 50ms}")

	s.produce(0, after...)
	w.Start()
	s.awaitCommit(0, 6)
	s.wantInAnyOrder("stored", r.lines(), slices.Concat(before, after))
}
