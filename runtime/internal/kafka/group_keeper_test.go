package kafka

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func keeperFor(t *testing.T, k *testenv.Cluster) *Keeper {
	keeper, err := NewKeeper(config.Kafka{Brokers: k.Brokers, InstanceID: "worker-0"}, nil)
	must(t, err)
	t.Cleanup(keeper.Close)
	return keeper
}

func TestKeeperJoinsOnlyAnEmptyGroupWithCommits(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	keeper, ctx := keeperFor(t, k), testContext(t)
	var joins atomic.Int32
	intercept(k, kmsg.JoinGroup, func(*kmsg.JoinGroupRequest) (kmsg.Response, error, bool) {
		joins.Add(1)
		return nil, nil, false
	})
	keep := func(when string, wantJoin bool) {
		t.Helper()
		joins.Store(0)
		if must(t, keeper.Keep(ctx, "group")); joins.Load() > 0 != wantJoin {
			t.Errorf("%s: %d joins", when, joins.Load())
		}
	}
	keep("with no commits", false)
	m, held := soleMember(t, k)
	must(t, m.Commit(ctx, []Commit{{held.TopicPartition, held.Epoch, 0, "note", Seen{5, 3}}})...)
	keep("with a member", false)
	must(t, m.stop())
	var recommitted atomic.Bool
	intercept(k, kmsg.OffsetCommit, func(request *kmsg.OffsetCommitRequest) (kmsg.Response, error, bool) {
		recommitted.Store(request.MemberID != "")
		return nil, nil, false
	})
	keep("once it has left", true)
	if !recommitted.Load() {
		t.Error("it did not write the commit again, as a member")
	}

	if members, err := m.client.GroupMembers(ctx, "group"); len(members) > 0 || err != nil {
		t.Errorf("it left the members %+v, %v", members, err)
	}
	if got, err := m.client.GroupOffsets(ctx, "group"); !slices.Equal(got, []GroupOffset{{held.TopicPartition, 0, "note", Seen{0, 3}}}) {
		t.Errorf("the commits are %+v, %v", got, err)
	}
}

func TestKeeperReadsTheRetention(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t, kfake.BrokerConfigs(map[string]string{"offsets.retention.minutes": "90"}))
	keeper := keeperFor(t, k)
	if got, err := keeper.Retention(testContext(t), "group"); got != 90*time.Minute {
		t.Errorf("got %v, %v", got, err)
	}
	k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.ClusterAuthorizationFailed})
	if _, err := keeper.Retention(testContext(t), "group"); !errors.Is(err, ErrSettingsHidden) {
		t.Errorf("without the ACL: %v", err)
	}
}

func TestAlteringOffsetsWaitsForAKeeper(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	topic := k.Topic(1)
	keeper := startMember(t, keeperFor(t, k).client, GroupConfig{Name: "group", Topics: []string{topic}})
	keeper.await(1)
	leave := sync.OnceFunc(func() { go func() { _ = keeper.stop() }() })
	intercept(k, kmsg.OffsetCommit, func(*kmsg.OffsetCommitRequest) (kmsg.Response, error, bool) {
		leave()
		return nil, nil, false
	})
	must(t, clientFor(t, k.Brokers).AlterGroupOffsets(testContext(t), "group", []GroupOffset{{TopicPartition: partitionOf(topic, 0)}}, nil))
}

func TestAlterationWhoseAnswerIsLostSaysSo(t *testing.T) {
	t.Parallel()
	k := testenv.FakeKafka(t)
	topic := k.Topic(1)
	k.Fake.ControlKey(kmsg.OffsetCommit.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		intercept(k, kmsg.DescribeGroups, func(request *kmsg.DescribeGroupsRequest) (kmsg.Response, error, bool) {
			response := request.ResponseKind().(*kmsg.DescribeGroupsResponse)
			response.Groups = []kmsg.DescribeGroupsResponseGroup{{Members: []kmsg.DescribeGroupsResponseGroupMember{{MemberID: "resumed"}}}}
			return response, nil, true
		})
		return nil, errors.New("hang up"), true
	})
	err := clientFor(t, k.Brokers).AlterGroupOffsets(testContext(t), "group", []GroupOffset{{TopicPartition: partitionOf(topic, 0)}}, nil)
	if !errors.Is(err, ErrGroupActive) || !strings.Contains(err.Error(), "perhaps changed: "+topic+"/0") {
		t.Errorf("got %v", err)
	}
}
