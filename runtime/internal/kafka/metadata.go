package kafka

import (
	"cmp"
	"iter"
	"maps"
	"net"
	"slices"
	"strconv"
)

// cluster is a snapshot of metadata: one broker's response, or several merged by a lookup.
type cluster struct {
	id         string
	brokers    []string // addresses, in order
	nodes      map[int32]node
	controller string // an address; empty if there is none
	topics     map[string]topicInfo

	source    string // the broker whose view it is
	confirmed bool   // most of the brokers that a lookup compared have answered
}

type node struct{ addr, rack string }

type topicInfo struct {
	err      error
	id       [16]byte
	internal bool
	leaders  []leader // by partition
}

type leader struct {
	addr  string // empty if the partition has no leader
	epoch int32
}

func (cl *cluster) topic(name string) topicInfo {
	info, ok := cl.topics[name]
	if !ok {
		info.err = topicError(int16(unknownTopicID), name, "")
	}
	return info
}

func (cl *cluster) leader(tp TopicPartition) (leader, error) {
	info := cl.topic(tp.Topic)
	switch {
	case info.err != nil:
		return leader{}, info.err
	case tp.Partition < 0 || int(tp.Partition) >= len(info.leaders):
		return leader{}, partitionError(tp, errNoPartition)
	case info.leaders[tp.Partition].addr == "":
		return leader{}, partitionError(tp, errNoLeader)
	}
	return info.leaders[tp.Partition], nil
}

func address(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func comparePartitions(a, b TopicPartition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

func sortedPartitions[V any](m map[TopicPartition]V) []TopicPartition {
	return slices.SortedFunc(maps.Keys(m), comparePartitions)
}

// byTopic yields each topic once, in order, with its partitions.
func byTopic(parts []TopicPartition) iter.Seq2[string, []int32] {
	indexes := map[string][]int32{}
	for _, tp := range parts {
		indexes[tp.Topic] = append(indexes[tp.Topic], tp.Partition)
	}
	return func(yield func(string, []int32) bool) {
		for _, topic := range slices.Sorted(maps.Keys(indexes)) {
			if !yield(topic, indexes[topic]) {
				return
			}
		}
	}
}

func topicsOf(parts []TopicPartition) (topics []string) {
	for topic := range byTopic(parts) {
		topics = append(topics, topic)
	}
	return topics
}

func partitionOf(topic string, index int32) TopicPartition {
	return TopicPartition{Topic: topic, Partition: index}
}
