package kafka

import (
	"regexp"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

var startScenarios = map[string]scenario{
	"partitions added while no worker looked": addedPartitionsStartAtTheirFirstRecord,
	"a topic that came to match meanwhile":    matchingTopicStartsAtItsFirstRecord,
	"a peer commits first":                    peersCommitDoesNotUndoLatest,
}

func TestStartFromLatest(t *testing.T) {
	t.Parallel()
	runScenarios(t, fakeCluster, startScenarios)
}

// commitAndStop leaves the commits of a connector that has run once.
func commitAndStop(t *testing.T, k *testenv.Cluster, cfg GroupConfig, partitions int) {
	m := startMember(t, clientFor(t, k.Brokers), cfg)
	for _, a := range m.await(partitions) {
		m.commit(a, a.Offset, "")
	}
	must(t, m.stop())
}

func wantStarts(t *testing.T, m *member, want map[TopicPartition]int64) {
	t.Helper()
	held := m.await(len(want))
	for tp, offset := range want {
		if held[tp].Offset != offset {
			t.Errorf("%v starts at %d, want %d", tp, held[tp].Offset, offset)
		}
	}
}

func addedPartitionsStartAtTheirFirstRecord(t *testing.T, k *testenv.Cluster) {
	topic, other := k.Topic(1), k.Topic(1)
	cfg := GroupConfig{Name: k.Name("group"), Topics: []string{topic}, StartFromLatest: true}
	fill(k, topic, 1, 0, 5)
	fill(k, other, 1, 0, 5)
	commitAndStop(t, k, cfg, 1)

	_, err := k.Admin().CreatePartitions(testContext(t), 1, topic)
	must(t, err)
	testenv.Eventually(t, "the new partition", func() bool {
		ends, err := k.Admin().ListEndOffsets(testContext(t), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == 2
	})
	fill(testenv.KafkaAt(t, k.Brokers...), topic, 2, 5, 3) // k's producer knows of one partition
	cfg.Topics = append(cfg.Topics, other)
	wantStarts(t, startMember(t, clientFor(t, k.Brokers), cfg),
		map[TopicPartition]int64{partitionOf(topic, 0): 5, partitionOf(topic, 1): 0, partitionOf(other, 0): 5})
}

func matchingTopicStartsAtItsFirstRecord(t *testing.T, k *testenv.Cluster) {
	prefix := k.Name("matched")
	cfg := GroupConfig{Name: k.Name("group"), Regex: regexp.MustCompile("^" + prefix + ".*$"), StartFromLatest: true}
	k.CreateTopic(prefix+"-a", 1)
	fill(k, prefix+"-a", 1, 0, 5)
	commitAndStop(t, k, cfg, 1)

	k.CreateTopic(prefix+"-b", 1)
	fill(k, prefix+"-b", 1, 0, 5)
	wantStarts(t, startMember(t, clientFor(t, k.Brokers), cfg),
		map[TopicPartition]int64{partitionOf(prefix+"-a", 0): 5, partitionOf(prefix+"-b", 0): 0})
}

// Workers that start together do not commit at the same moment.
func peersCommitDoesNotUndoLatest(t *testing.T, k *testenv.Cluster) {
	topic := k.Topic(2)
	fill(k, topic, 2, 0, 5)
	cfg := GroupConfig{Name: k.Name("group"), Topics: []string{topic}, StartFromLatest: true}
	first := startMember(t, clientFor(t, k.Brokers), cfg)
	first.await(2)
	second := startMember(t, clientFor(t, k.Brokers), cfg)
	for _, a := range second.await(1) {
		second.commit(a, a.Offset, "")
	}
	must(t, first.stop())
	wantStarts(t, second, map[TopicPartition]int64{partitionOf(topic, 0): 5, partitionOf(topic, 1): 5})
}
