package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
)

// The names under which Java consumers know this protocol and assignor.
const (
	protocolType = "consumer"
	assignorName = "cooperative-sticky"
)

// subscription is what a member tells the group's leader.
type subscription struct {
	topics     []string
	owned      []TopicPartition
	generation int32 // in which it owned them
}

// encode writes version 2 of the consumer subscription. It includes the generation, so the bytes
// differ from those of the previous join. The coordinator sees changed metadata, and so every
// rejoin starts a rebalance.
func (s subscription) encode() []byte {
	var w wireWriter
	w.int16(2)
	w.length(len(s.topics))
	for _, topic := range s.topics {
		w.string(topic)
	}
	w.length(4) // user data, where Java clients before 3.4 look for the generation
	w.int32(s.generation)
	w.partitions(s.owned)
	w.int32(s.generation)
	return w.out
}

// decodeSubscription reads any version; later ones only add fields at the end.
func decodeSubscription(data []byte) (subscription, error) {
	r := readerOf(data)
	s := subscription{generation: noGeneration}
	version := r.int16()
	for range r.each() {
		s.topics = append(s.topics, r.string())
	}
	if userData := r.bytes(); len(userData) == 4 {
		s.generation = int32(binary.BigEndian.Uint32(userData))
	}
	if version >= 1 {
		s.owned = r.partitions()
	}
	if version >= 2 {
		s.generation = r.int32()
	}
	if r.err != nil {
		return subscription{generation: noGeneration}, r.err
	}
	return s, nil
}

// topicsDigest is a digest of which topics exist and how many partitions they have. The leader puts the
// digest of its own metadata in each assignment's user data, so that a member can tell when the
// assignment is out of date. That includes a static member, which gets its old assignment back when
// it restarts. Zero means unknown.
type topicsDigest uint64

// noDigest matches no set of topics, as every digest is odd.
const noDigest topicsDigest = 2

var digestMark = []byte("hf\x01")

func digestOf(topics []string, counts map[string]int) topicsDigest {
	var w wireWriter
	for _, topic := range sortedSet(topics) {
		if counts[topic] > 0 {
			w.string(topic)
			w.length(counts[topic])
		}
	}
	h := fnv.New64a()
	h.Write(w.out)
	return topicsDigest(h.Sum64() | 1)
}

func encodeAssignment(parts []TopicPartition, from topicsDigest) []byte {
	var w wireWriter
	w.int16(0)
	w.partitions(parts)
	w.length(len(digestMark) + 8)
	w.raw(digestMark)
	w.int64(int64(from))
	return w.out
}

func decodeAssignment(data []byte) (parts []TopicPartition, from topicsDigest, err error) {
	if len(data) == 0 {
		return nil, noDigest, nil // the leader left this member out, so it has to ask again
	}
	r := readerOf(data)
	r.int16()
	parts = r.partitions()
	if digest, ok := bytes.CutPrefix(r.bytes(), digestMark); ok && len(digest) == 8 {
		from = topicsDigest(binary.BigEndian.Uint64(digest))
	}
	if r.err != nil {
		return nil, 0, r.err
	}
	return parts, from, nil
}

func (w *wireWriter) partitions(parts []TopicPartition) {
	w.length(len(topicsOf(parts)))
	for topic, indexes := range byTopic(parts) {
		w.string(topic)
		w.length(len(indexes))
		for _, i := range indexes {
			w.int32(i)
		}
	}
}

func (r *wireReader) partitions() (parts []TopicPartition) {
	for range r.each() {
		topic := r.string()
		for range r.each() {
			parts = append(parts, partitionOf(topic, r.int32()))
		}
	}
	return parts
}
