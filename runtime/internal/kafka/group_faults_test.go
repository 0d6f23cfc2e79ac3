package kafka

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func shortSession(cfg *config.Kafka) { cfg.SessionTimeout = 1500 * time.Millisecond }

// intercept has the fake cluster offer every request with the key to hook.
func intercept[R kmsg.Request](k *testenv.Cluster, key kmsg.Key, hook func(R) (kmsg.Response, error, bool)) {
	k.Fake.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		k.Fake.KeepControl()
		return hook(request.(R))
	})
}

func soleMember(t *testing.T, k *testenv.Cluster, edits ...func(*config.Kafka)) (*member, Assignment) {
	topic := k.Topic(1)
	m := startMember(t, clientFor(t, k.Brokers, edits...), GroupConfig{Name: "group", Topics: []string{topic}})
	return m, m.await(1)[partitionOf(topic, 0)]
}

func TestUnansweredHeartbeatsLoseThePartitions(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	m, before := soleMember(t, k, shortSession)
	var cut atomic.Bool
	cut.Store(true)
	for _, key := range []kmsg.Key{kmsg.Heartbeat, kmsg.JoinGroup} {
		intercept(k, key, func(kmsg.Request) (kmsg.Response, error, bool) { return nil, nil, cut.Load() })
	}
	testenv.Eventually(t, "the loss", func() bool { _, lost := m.taken(); return lost == 1 })
	if err := m.tryCommit(t.Context(), before, 1, ""); m.Joined() || !errors.Is(err, ErrNotOwner) {
		t.Errorf("cut off: Joined is %t and a commit gives %v", m.Joined(), err)
	}
}

func TestExpelledMemberRejoinsAndCannotCommitItsOldEpoch(t *testing.T) {
	t.Parallel()
	for _, code := range []*kerr.Error{kerr.UnknownMemberID, kerr.IllegalGeneration} {
		t.Run(code.Message, func(t *testing.T) {
			t.Parallel()
			k := testenv.FakeKafka(t)
			m, before := soleMember(t, k, shortSession)
			k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: code})
			testenv.Eventually(t, "the loss", func() bool { _, lost := m.taken(); return lost == 1 })
			after := m.await(1)[before.TopicPartition]
			m.commit(after, 9, "")
			if err := m.tryCommit(t.Context(), before, 1, ""); !errors.Is(err, ErrNotOwner) {
				t.Errorf("a commit from before the loss: %v", err)
			}
			if offset, _ := k.Committed("group", before.Topic, 0); offset != 9 {
				t.Errorf("the commit is %d", offset)
			}
		})
	}
}

func TestMissedGenerationIsALossAndNotARevocation(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	m, _ := soleMember(t, k)
	k.Fake.ControlKey(kmsg.JoinGroup.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.JoinGroupResponse)
		response.MemberID, response.LeaderID, response.Generation = request.(*kmsg.JoinGroupRequest).MemberID, "another", 3
		return response, nil, true
	})
	k.Fake.ControlKey(kmsg.SyncGroup.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return request.ResponseKind(), nil, request.(*kmsg.SyncGroupRequest).Generation == 3
	})
	k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.RebalanceInProgress})
	testenv.Eventually(t, "the partition's going", func() bool { revoked, lost := m.taken(); return revoked+lost > 0 })
	m.wantTaken(0, 1)
}

func TestUnansweredCommitIsFencedBeforeTheNext(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	m, held := soleMember(t, k)
	lost := make(chan *kmsg.OffsetCommitRequest, 1)
	k.Fake.ControlKey(kmsg.OffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		lost <- request.(*kmsg.OffsetCommitRequest)
		return nil, errors.New("hang up"), true
	})
	if err := m.tryCommit(t.Context(), held, 1, "first"); err == nil {
		t.Fatal("an unanswered commit succeeded")
	}
	m.commit(held, 1, "seal")

	// The lost request now reaches the broker after all.
	late := <-lost
	late.Topics[0].TopicID = held.TopicID
	response, err := late.RequestWith(testContext(t), k.Client())
	must(t, err)
	if _, metadata := k.Committed("group", held.Topic, 0); metadata != "seal" {
		t.Errorf("the seal was replaced by %q", metadata)
	}
	if code := response.Topics[0].Partitions[0].ErrorCode; code != kerr.IllegalGeneration.Code {
		t.Errorf("the late commit got code %d", code)
	}
	m.wantTaken(0, 0)
}

func TestCoordinatorMoves(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.NumBrokers(3))
	m, held := soleMember(t, k, rareRefresh)
	for offset := range int64(3) {
		for was := k.Fake.CoordinatorFor("group"); k.Fake.CoordinatorFor("group") == was; {
			k.Fake.RehashCoordinators()
		}
		m.commit(held, offset, "")
	}
	must(t, k.Fake.RemoveNode(k.Fake.CoordinatorFor("group")))
	m.commit(held, 9, "")
	m.wantTaken(0, 0)
}

func TestHeartbeatsGoOnWhileRevokedBlocks(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	cfg := GroupConfig{Name: "group", Topics: []string{k.Topic(2)}}
	timeouts := func(c *config.Kafka) { c.SessionTimeout, c.RebalanceTimeout = 2*time.Second, 5*time.Second }
	a := startMember(t, clientFor(t, k.Brokers, timeouts), cfg)
	a.await(2)
	a.whenRevoked(func(ctx context.Context, _ []TopicPartition) {
		if <-ctx.Done(); !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
			t.Errorf("Revoked was ended by %v", context.Cause(ctx))
		}
	})
	startMember(t, clientFor(t, k.Brokers, timeouts), cfg).await(1)
	a.wantTaken(1, 0)
}

func TestLeaderlessPartitionHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	topic := k.Topic(3)
	fault := k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Partitions: []int32{1}, Err: kerr.LeaderNotAvailable, Count: -1})
	m := startMember(t, clientFor(t, k.Brokers), GroupConfig{Name: "group", Topics: []string{topic}})
	m.await(2)
	m.awaitTrouble(t, "Leader Not Available")
	fault.Remove()
	m.await(3)
	m.awaitTrouble(t, "")
}

func TestBrokersDownAtStart(t *testing.T) {
	t.Parallel()
	m := startMember(t, clientFor(t, []string{testenv.FreeAddr(t)}), GroupConfig{Name: "group", Topics: []string{"orders"}})
	m.awaitTrouble(t, "check kafka.brokers")
	must(t, m.stop())
}

func TestSessionTimeoutThatTheBrokerForbids(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.GroupMinSessionTimeout(time.Minute))
	m := startMember(t, clientFor(t, k.Brokers), GroupConfig{Name: "group", Topics: []string{k.Topic(1)}})
	wantFatal(t, m.result(t), "group.min.session.timeout.ms")
}
