package e2e

import (
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// twoEpochs has v0 to v4 under leader epoch 0, and v5 to v9 under epoch 1.
func twoEpochs(t *testing.T) *scene {
	t.Parallel()
	s := sceneOn(t, testenv.FakeKafka(t, kfake.NumBrokers(2)), 1)
	s.produce(0, values("v", 0, 5)...)
	s.moveLeader()
	s.produce(0, values("v", 5, 10)...)
	return s
}

func (s *scene) moveLeader() {
	if err := s.kafka.Fake.MoveTopicPartition(s.topic, 0, 1-s.kafka.Fake.LeaderFor(s.topic, 0)); err != nil {
		s.Fatal(err)
	}
}

// electUncleanly gives twoEpochs a leader that says its records from cut on are new.
func (s *scene) electUncleanly(cut int64) {
	s.moveLeader()
	s.kafka.Fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		s.kafka.Fake.KeepControl()
		response := r.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: s.topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{LeaderEpoch: 1, EndOffset: cut}},
		}}
		return response, nil, r.(*kmsg.OffsetForLeaderEpochRequest).Topics[0].Partitions[0].LeaderEpoch == 1
	})
}

// stopHoldingV2 leaves a commit at offset 2 that remembers v3 to v9 as settled.
func (s *scene) stopHoldingV2(policy string) *harness.Worker {
	s.http.Refuse("v2", http.StatusServiceUnavailable)
	w := s.start("^shutdown_timeout: 1s", "aggregation: {max_records: 1}", "offset_out_of_range: "+policy,
		"delivery: {ordering: none, retry: {initial: 5ms, max: 50ms}}")
	w.Await("c", "all but one record to settle", func(c status.Connector) bool { return c.Totals.Read == 10 && c.Totals.Unsettled() == 1 })
	w.Stop()
	s.wantCommit(0, 2)
	return w
}

func (s *scene) wantLogGone(w *harness.Worker, want int64) {
	s.Helper()
	if got := w.Connector("c").Totals.LogGone; got != want {
		s.Fatalf("the log was reported gone %d times, want %d", got, want)
	}
}

func TestTruncationBelowTheCommitFollowsThePolicyAfterARestart(t *testing.T) {
	for policy, want := range map[string][]string{"fail": nil, "earliest": values("v", 7, 11), "latest": nil} {
		t.Run(policy, func(t *testing.T) {
			s := twoEpochs(t)
			w := s.start("aggregation: {max_wait: 0s}", "offset_out_of_range: "+policy)
			s.awaitCommit(0, 10)
			s.stopCleanly(w)
			s.electUncleanly(7)
			s.produce(0, "v10")

			w.Start()
			if policy == "fail" {
				s.wantText("the error", w.Await("c", "the failure", hasFailed).Error, "truncated to offset 7", "offset_out_of_range")
				w.Stop()
				w.Start()
				w.Await("c", "the failure to outlast a restart", hasFailed)
				s.wantCommit(0, 10)
			} else {
				s.awaitCommit(0, 11)
			}
			s.want("delivered", s.http.Lines()[10:], want)
			s.wantLogGone(w, 1)
		})
	}
}

func TestTruncationBeyondTheCommitVoidsWhatItRemembers(t *testing.T) {
	s := twoEpochs(t)
	w := s.stopHoldingV2("earliest")
	s.electUncleanly(9)
	s.http.Answer(nil)

	w.Start()
	s.awaitCommit(0, 10)
	s.wantInAnyOrder("delivered", s.http.Lines()[9:], values("v", 2, 10))
	s.wantLogGone(w, 1)
}

func TestTruncationUnderASealFollowsThePolicy(t *testing.T) {
	s := twoEpochs(t)
	w := s.killWithABatchInDoubt(s.receive(), "^  instance_id: one", exactlyOnce, "aggregation: {max_records: 10, max_wait: 1h}")
	s.electUncleanly(9)

	w.Start()
	s.wantText("the error", w.Await("c", "the failure", hasFailed).Error, "truncated to offset 9", "read up to 10")
	s.wantCommit(0, 0)
}

func TestCleanElectionsKeepWhatTheCommitRemembers(t *testing.T) {
	s := twoEpochs(t)
	w := s.stopHoldingV2("fail")
	s.moveLeader()
	s.produce(0, "v10")
	s.http.Answer(nil)

	w.Start()
	s.awaitCommit(0, 11)
	s.wantInAnyOrder("delivered", s.http.Lines(), values("v", 0, 11))
	s.wantLogGone(w, 0)
}

func TestAnotherClientsCommitIsCheckedUnlessItsEpochIsZero(t *testing.T) {
	for name, c := range map[string]struct {
		epoch int32
		from  int
	}{"none": {-1, 9}, "zero": {0, 9}, "cut": {1, 7}} {
		t.Run(name, func(t *testing.T) {
			s := twoEpochs(t)
			var offsets kadm.Offsets
			offsets.AddOffset(s.topic, 0, 9, c.epoch)
			if err := s.kafka.Admin().CommitAllOffsets(t.Context(), s.group, offsets); err != nil {
				t.Fatal(err)
			}
			s.electUncleanly(7)
			s.start("aggregation: {max_wait: 0s}", "offset_out_of_range: earliest")
			s.awaitCommit(0, 10)
			s.want("delivered", s.http.Lines(), values("v", c.from, 10))
		})
	}
}

func TestMovingPastLostRecordsCommitsNoStaleEpoch(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, testenv.FakeKafka(t, kfake.NumBrokers(2)), 1)
	s.produce(0, "v0")
	w := s.start("aggregation: {max_wait: 0s}", "offset_out_of_range: latest")
	s.awaitCommit(0, 1)
	s.stopCleanly(w)
	s.moveLeader()
	s.produce(0, values("v", 1, 8)...)
	s.deleteRecordsBefore(5)
	w.Start()
	s.awaitCommit(0, 8)
	s.stopCleanly(w)

	s.produce(0, "v8")
	w.Start()
	s.awaitCommit(0, 9)
	s.want("delivered", s.http.Lines(), []string{"v0", "v8"})
	s.wantLogGone(w, 0)
}
