package kafka

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// scenario is a test that holds on the fake cluster and on a real one.
type scenario func(*testing.T, *testenv.Cluster)

func runScenarios(t *testing.T, cluster func(*testing.T) *testenv.Cluster, scenarios map[string]scenario) {
	for name, run := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, cluster(t))
		})
	}
}

func fakeCluster(t *testing.T) *testenv.Cluster { return testenv.FakeKafka(t) }

var groupScenarios = map[string]scenario{
	"only moved partitions are disturbed": onlyMovedPartitionsAreDisturbed,
	"where a partition starts":            whereAPartitionStarts,
	"topics that appear later":            topicsThatAppearLater,
	"static member restarts":              staticMemberRestarts,
	"eager members hold the group":        eagerMembersHoldTheGroup,
	"another client shares the group":     anotherClientSharesTheGroup,
}

func TestGroup(t *testing.T) {
	t.Parallel()
	runScenarios(t, fakeCluster, groupScenarios)
}

func onlyMovedPartitionsAreDisturbed(t *testing.T, k *testenv.Cluster) {
	cfg := GroupConfig{Name: k.Name("group"), Topics: []string{k.Topic(4)}}
	a := startMember(t, clientFor(t, k.Brokers), cfg)
	before := a.await(4)
	a.whenRevoked(func(ctx context.Context, parts []TopicPartition) {
		for _, tp := range parts {
			if err := a.tryCommit(ctx, before[tp], 7, "flushed"); err != nil {
				t.Errorf("committing while revoked: %v", err)
			}
		}
	})

	b := startMember(t, clientFor(t, k.Brokers), cfg)
	for tp, got := range b.await(2) {
		if !got.Committed || got.Offset != 7 || got.Metadata != "flushed" || got.TopicID == [16]byte{} {
			t.Errorf("the new owner got %+v", got)
		}
		if err := a.tryCommit(t.Context(), before[tp], 1, ""); !errors.Is(err, ErrNotOwner) {
			t.Errorf("a former owner's commit: %v", err)
		}
	}
	if got := b.SubscribedPartitions(); got != 4 {
		t.Errorf("a member with 2 of 4 partitions counts %d in its group", got)
	}
	for tp, kept := range a.await(2) {
		if kept != before[tp] {
			t.Errorf("%v was disturbed", tp)
		}
		a.commit(kept, 3, "")
		if k.Fake != nil { // it has no limit of its own
			k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.OffsetMetadataTooLarge})
		}
		if err := a.tryCommit(t.Context(), kept, 4, strings.Repeat("x", 5000)); !errors.Is(err, ErrMetadataTooLarge) {
			t.Errorf("oversized metadata: %v", err)
		}
	}

	moved := b.holding()
	must(t, b.stop())
	if members, err := a.client.GroupMembers(testContext(t), cfg.Name); err != nil || len(members) != 1 || members[0].ID != a.MemberID() {
		t.Errorf("after one has left, the members are %+v, %v", members, err)
	}
	a.await(4)
	for tp := range moved {
		if err := a.tryCommit(t.Context(), before[tp], 1, ""); !errors.Is(err, ErrNotOwner) {
			t.Errorf("a commit from an earlier spell of ownership: %v", err)
		}
	}
	a.wantTaken(2, 0)
	b.wantTaken(0, 0)
}

func whereAPartitionStarts(t *testing.T, k *testenv.Cluster) {
	topic, later := k.Topic(1), k.Name("later")
	fill(k, topic, 1, 0, 5)
	c := clientFor(t, k.Brokers)
	earliest := startMember(t, c, GroupConfig{Name: k.Name("group"), Topics: []string{topic}})
	if got := earliest.await(1)[partitionOf(topic, 0)]; got.Offset != 0 || got.Committed {
		t.Errorf("from earliest: %+v", got)
	}

	// The member is kept from noticing the later topic until it has records.
	latest := startMember(t, clientFor(t, k.Brokers, rareRefresh), GroupConfig{
		Name: k.Name("group"), Regex: regexp.MustCompile("^(" + topic + "|" + later + ")$"), StartFromLatest: true,
	})
	if got := latest.await(1)[partitionOf(topic, 0)]; got.Offset != 5 || got.Committed {
		t.Errorf("from latest: %+v", got)
	}
	k.CreateTopic(later, 1)
	fill(k, later, 1, 0, 5)
	latest.refreshNow.raise()
	if got := latest.await(2)[partitionOf(later, 0)]; got.Offset != 0 {
		t.Errorf("a topic that appeared later starts at %d", got.Offset)
	}
}

func topicsThatAppearLater(t *testing.T, k *testenv.Cluster) {
	prefix := k.Name("later")
	topic := prefix + "-a"
	named := startMember(t, clientFor(t, k.Brokers), GroupConfig{Name: k.Name("group"), Topics: []string{topic}})
	matched := startMember(t, clientFor(t, k.Brokers), GroupConfig{
		Name: k.Name("group"), Regex: regexp.MustCompile("^" + prefix + "-.*$"), Exclude: []string{prefix + "-dlq"},
	})
	k.CreateTopic(prefix+"-dlq", 7)
	named.awaitTrouble(t, "does not exist")
	matched.awaitTrouble(t, "no topic")

	k.CreateTopic(topic, 1)
	for _, m := range []*member{named, matched} {
		m.await(1)
		m.awaitTrouble(t, "")
	}
	_, err := k.Admin().CreatePartitions(testContext(t), 2, topic)
	must(t, err)
	for _, m := range []*member{named, matched} {
		m.await(3)
		m.wantTaken(0, 0)
	}
	k.DeleteTopic(topic)
	named.await(0)
	named.awaitTrouble(t, "does not exist")
}

func staticMemberRestarts(t *testing.T, k *testenv.Cluster) {
	cfg := GroupConfig{Name: k.Name("group"), Topics: []string{k.Topic(4)}}
	start := func(instance string, cfg GroupConfig) *member {
		return startMember(t, clientFor(t, k.Brokers, func(c *config.Kafka) {
			c.InstanceID, c.SessionTimeout = instance, time.Minute
		}), cfg)
	}
	a := start("a", cfg)
	a.await(4)
	b := start("b", cfg)
	before := b.await(2)

	must(t, b.stop())
	b = start("b", cfg)
	for tp := range b.await(2) {
		if _, ok := before[tp]; !ok {
			t.Errorf("came back with %v, which it did not have", tp)
		}
	}
	a.wantTaken(2, 0)

	twin := start("b", cfg)
	wantFatal(t, b.result(t), "kafka.instance_id")
	b.wantTaken(0, 2)
	twin.await(2)

	// A broker hands a static member its old assignment, whatever it now subscribes to.
	must(t, twin.stop())
	cfg.Topics = []string{k.Topic(3)}
	start("b", cfg).await(3)
	a.await(4)
}

func eagerMembersHoldTheGroup(t *testing.T, k *testenv.Cluster) {
	cfg := GroupConfig{Name: k.Name("group"), Topics: []string{k.Topic(1)}}
	var holds atomic.Bool
	eager := k.Client(kgo.ConsumerGroup(cfg.Name), kgo.ConsumeTopics(cfg.Topics...), kgo.Balancers(kgo.RangeBalancer()),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { holds.Store(true) }))
	testenv.Eventually(t, "the eager member's assignment", holds.Load)

	m := startMember(t, clientFor(t, k.Brokers), cfg)
	m.awaitTrouble(t, "Kafka Connect worker")
	if m.Joined() {
		t.Error("Joined is true")
	}
	eager.LeaveGroup()
	m.await(1)
	m.awaitTrouble(t, "")
}

func anotherClientSharesTheGroup(t *testing.T, k *testenv.Cluster) {
	cfg := GroupConfig{Name: k.Name("group"), Topics: []string{k.Topic(6)}}
	a := startMember(t, clientFor(t, k.Brokers), cfg)
	a.await(6)
	var theirs atomic.Int32
	count := func(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, parts map[string][]int32) {
			theirs.Add(int32(sign * len(parts[cfg.Topics[0]])))
		}
	}
	k.Client(kgo.ConsumerGroup(cfg.Name), kgo.ConsumeTopics(cfg.Topics...), kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.HeartbeatInterval(100*time.Millisecond), kgo.OnPartitionsAssigned(count(1)), kgo.OnPartitionsRevoked(count(-1)))
	testenv.Eventually(t, "its half", func() bool { return theirs.Load() == 3 })
	a.await(3)

	// Now the other client leads.
	must(t, a.stop())
	testenv.Eventually(t, "its taking over", func() bool { return theirs.Load() == 6 })
	startMember(t, clientFor(t, k.Brokers), cfg).await(3)
	testenv.Eventually(t, "its half again", func() bool { return theirs.Load() == 3 })
}
