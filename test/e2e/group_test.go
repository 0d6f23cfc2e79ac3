package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestARollingRestartUnderLoadRepeatsNothing(t *testing.T) {
	const partitions = 6
	s := newScene(t, partitions)
	s.http.Answer(func([]string) int { time.Sleep(5 * time.Millisecond); return http.StatusOK })
	keys := []string{"commit_interval: 1h", "aggregation: {max_records: 7, max_wait: 30ms}"}
	workers := []*harness.Worker{s.start(keys...), s.start(keys...)}

	var (
		produced []string
		producer sync.WaitGroup
		stop     = make(chan struct{})
	)
	producer.Go(func() {
		for round := 0; ; round++ {
			select {
			case <-stop:
				return
			case <-time.After(5 * time.Millisecond):
			}
			batch := values(fmt.Sprint("r", round, "-"), 0, 5)
			s.produce(int32(round%partitions), batch...)
			produced = append(produced, batch...)
		}
	})
	finish := sync.OnceFunc(func() { close(stop); producer.Wait() })
	defer finish()

	for _, w := range workers {
		w.Await("c", "half of the partitions at work", func(c status.Connector) bool { return owns(partitions/2)(c) && c.Totals.Delivered > 0 })
		s.stopCleanly(w)
		w.Start()
		w.Await("c", "half of the partitions", owns(partitions/2))
	}
	finish()
	s.wantInAnyOrder("delivered", s.http.AwaitLines(len(produced)), produced)
}

func TestAJoiningWorkerDisturbsOnlyThePartitionsThatMove(t *testing.T) {
	s := newScene(t, 2)
	s.produce(0, "p0")
	s.produce(1, "p1")
	first := s.start("aggregation: {max_wait: 1h}")
	first.Await("c", "both records buffered", hasRead(2))

	moved := s.start("aggregation: {max_wait: 1h}").Await("c", "one partition", owns(1)).Partitions[0].Partition
	s.want("flushed", s.http.Lines(), []string{fmt.Sprint("p", moved)})
	s.wantCommit(moved, 1)
	s.wantCommit(1-moved, 0)
	if c := first.Connector("c"); c.Totals.Read != 2 || c.Partitions[0].Buffered != 1 {
		t.Fatalf("the partition that stayed lost its buffer: %+v", c)
	}
}

func TestAFrozenWorkerThatWakesChangesNothing(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, values("v", 0, 3)...)
	frozen := s.start("aggregation: {max_wait: 5s}") // due long before it wakes
	frozen.Await("c", "the records buffered", hasRead(3))
	frozen.Signal(syscall.SIGSTOP)

	s.produce(0, values("v", 3, 10)...)
	s.start("aggregation: {max_wait: 0s}")
	s.awaitCommit(0, 10)
	frozen.Signal(syscall.SIGCONT)
	frozen.Await("c", "its buffer emptied", func(c status.Connector) bool { return c.Ready && c.Totals.Unsettled() == 0 })
	s.stopCleanly(frozen)
	s.wantCommit(0, 10)
	s.want("delivered", s.http.Lines(), values("v", 0, 10))
}

func TestASinkThatBlocksPastTheSessionKeepsItsPartition(t *testing.T) {
	s := newScene(t, 1)
	s.http.Answer(func([]string) int { time.Sleep(7 * time.Second); return http.StatusOK })
	s.produce(0, "slow")
	w := s.start("aggregation: {max_records: 1}")
	s.awaitCommit(0, 1)
	if c := w.Connector("c"); c.Totals.Read != 1 || s.http.Requests() != 1 {
		t.Fatalf("the record was read %d times and sent %d times", c.Totals.Read, s.http.Requests())
	}
}

func TestTopicsAndPartitionsThatAppearLater(t *testing.T) {
	for name, topics := range map[string]string{"listed": "topics: [$TOPIC]", "matched": `topics_regex: "$TOPIC.*"`} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 0)
			w := s.start(topics, "aggregation: {max_wait: 0s}")
			w.AwaitLog("connector started")
			s.kafka.CreateTopic(s.topic, 1)
			s.produce(0, "first")
			s.awaitCommit(0, 1)

			if _, err := s.kafka.Admin().UpdatePartitions(t.Context(), 2, s.topic); err != nil {
				t.Fatal(err)
			}
			w.Await("c", "the new partition", owns(2))
			s.kafka = testenv.KafkaAt(t, s.kafka.Brokers...) // a producer that knows of it
			s.produce(1, "second")
			s.awaitCommit(1, 1)
			s.want("delivered", s.http.Lines(), []string{"first", "second"})
		})
	}
}

func (s *scene) deleteRecordsBefore(offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(s.topic, 0, offset, -1)
	if deleted, err := s.kafka.Admin().DeleteRecords(s.Context(), offsets); err != nil || deleted.Error() != nil {
		s.Fatal(err, deleted.Error())
	}
}

func TestRetentionPastTheCommitFollowsThePolicy(t *testing.T) {
	for policy, want := range map[string][]string{"fail": nil, "earliest": values("v", 5, 8), "latest": nil} {
		t.Run(policy, func(t *testing.T) {
			s := newScene(t, 1)
			s.produce(0, "v0")
			w := s.start("aggregation: {max_wait: 0s}", "offset_out_of_range: "+policy)
			s.awaitCommit(0, 1)
			s.stopCleanly(w)
			s.produce(0, values("v", 1, 8)...)
			s.deleteRecordsBefore(5)

			w.Start()
			if policy == "fail" {
				s.wantText("the error", w.Await("c", "the failure", hasFailed).Error, "offset_out_of_range")
				s.wantCommit(0, 1)
			} else {
				s.awaitCommit(0, 8)
			}
			s.want("delivered", s.http.Lines()[1:], want)
			if s.wantText("the log", w.Log(), "level=ERROR"); w.Connector("c").Totals.LogGone != 1 {
				t.Fatal("the event was not counted")
			}
		})
	}
}

func TestRecordsReadBeforeRetentionPassedThemAreStillDelivered(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "v0", "v1")
	s.http.Refuse("", http.StatusServiceUnavailable)
	w := s.start(quickRetries, "aggregation: {max_records: 1}")
	w.Await("c", "the records read", hasRead(2))
	s.deleteRecordsBefore(2)
	s.http.Answer(nil)
	s.awaitCommit(0, 2)
	s.want("delivered", s.http.Lines(), []string{"v0", "v1"})
}

func (s *scene) deleteTopic() {
	s.kafka.DeleteTopic(s.topic)
	s.kafka = testenv.KafkaAt(s, s.kafka.Brokers...) // a producer that has not seen it
}

func TestATopicMadeAgainIsReadFromItsStart(t *testing.T) {
	for _, guarantee := range []string{"at_least_once", "exactly_once"} {
		t.Run(guarantee, func(t *testing.T) {
			s := newScene(t, 1)
			s.produce(0, values("old", 0, 3)...)
			s.start(toFiles, "aggregation: {max_wait: 0s}", "offset_out_of_range: earliest", "delivery: {guarantee: "+guarantee+"}")
			s.awaitCommit(0, 3)
			s.deleteTopic()
			s.kafka.CreateTopic(s.topic, 1)
			s.produce(0, values("new", 0, 5)...)
			s.awaitCommit(0, 5)
			s.wantInAnyOrder("written", s.fileLines(), slices.Concat(values("old", 0, 3), values("new", 0, 5)))
		})
	}
}

func TestRecordsOfADeletedTopicAreDeliveredAndItsReturnFollowsThePolicy(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "v0", "v1")
	s.http.Refuse("", http.StatusServiceUnavailable)
	w := s.start("^  rebalance_timeout: 1s", quickRetries, "aggregation: {max_records: 1}")
	w.Await("c", "the records read", hasRead(2))
	s.deleteTopic()
	gone := w.Await("c", "the event to be counted", func(c status.Connector) bool { return c.Totals.LogGone == 1 })
	w.Await("c", "retries past the deadline of a hand-over", func(c status.Connector) bool { return c.Totals.Retries > gone.Totals.Retries+25 })
	s.http.Answer(nil)
	s.want("delivered", s.http.AwaitLines(2), []string{"v0", "v1"})

	s.kafka.CreateTopic(s.topic, 1)
	s.wantText("the error", w.Await("c", "the failure", hasFailed).Error, "made again", "offset_out_of_range")
}
