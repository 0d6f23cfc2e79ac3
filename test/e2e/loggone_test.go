package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
)

const neverFull = "aggregation: {max_records: 1000, max_wait: 10m}"

func TestUnsealedRecordsOfADeletedTopicAreDelivered(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, values("v", 0, 500)...)
	w := s.start(toFiles, exactlyOnce, neverFull)
	w.Await("c", "the records read", hasRead(500))
	s.deleteTopic()
	w.Await("c", "the records delivered", func(c status.Connector) bool { return c.Totals.Delivered == 500 })
	s.stopCleanly(w)
	s.want("written", s.fileLines(), values("v", 0, 500))
}

func TestAStopDeliversTheRecordsOfATopicWhoseDeletionWasNotYetNoticed(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, values("v", 0, 500)...)
	w := harness.NewWorker(t, s.kafka, s.config(toFiles, exactlyOnce, neverFull))
	w.Env = []string{"HOLDFAST_KAFKA_METADATA_REFRESH=1h"}
	w.Start()
	w.Await("c", "the records read", hasRead(500))
	s.deleteTopic()
	s.stopCleanly(w)
	s.want("written", s.fileLines(), values("v", 0, 500))
}

func TestAStopThatLosesTheOnlyCopiesFails(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "v0", "v1")
	s.http.Refuse("", http.StatusServiceUnavailable)
	w := s.start("^shutdown_timeout: 1s", quickRetries, "aggregation: {max_wait: 0s}")
	w.Await("c", "the records read", hasRead(2))
	s.deleteTopic()
	w.Await("c", "the event to be counted", func(c status.Connector) bool { return c.Totals.LogGone == 1 })
	if w.Stop() == 0 {
		t.Error("the worker exited with 0")
	}
	s.wantText("the log", w.Log(), "2 records of "+s.topic+"/0, from offset 0, are lost")
}

// failOver delivers v0 to v4, and then stands in a mirror of the topic: the
// same records and commit under another topic id, and five records more.
func (s *scene) failOver(policy string) *harness.Worker {
	s.produce(0, values("v", 0, 5)...)
	w := s.start(toFiles, exactlyOnce, "aggregation: {max_wait: 0s}", "offset_out_of_range: "+policy)
	s.awaitCommit(0, 5)
	s.stopCleanly(w)
	offset, metadata := s.kafka.Committed(s.group, s.topic, 0)

	s.deleteTopic()
	s.kafka.CreateTopic(s.topic, 1)
	s.produce(0, values("v", 0, 10)...)
	var copied kadm.Offsets
	copied.Add(kadm.Offset{Topic: s.topic, At: offset, LeaderEpoch: -1, Metadata: metadata})
	if err := s.kafka.Admin().CommitAllOffsets(s.Context(), s.group, copied); err != nil {
		s.Fatal(err)
	}
	w.Start()
	return w
}

func TestNoPolicySkipsTheUnreadRecordsOfAMirror(t *testing.T) {
	for policy, want := range map[string][]string{"latest": values("v", 0, 10), "earliest": slices.Concat(values("v", 0, 5), values("v", 0, 10))} {
		t.Run(policy, func(t *testing.T) {
			s := newScene(t, 1)
			s.failOver(policy)
			s.awaitCommit(0, 10)
			s.wantInAnyOrder("written", s.fileLines(), want)
		})
	}
}
