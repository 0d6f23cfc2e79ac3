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

// encode writes version 2. As it holds the generation, it differs from what
// the member joined that generation with, so any rejoin starts a rebalance.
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

// shape is a digest of which topics exist and how many partitions they have.
// A leader puts the shape that it assigned from in each assignment's user data,
// so a member can tell when the assignment is out of date: even a static one,
// which is handed its old assignment when it restarts. Zero means unknown.
type shape uint64

// noShape matches no set of topics, as every digest is odd.
const noShape shape = 2

var shapeMark = []byte("hf\x01")

func shapeOf(topics []string, counts map[string]int) shape {
	var w wireWriter
	for _, topic := range sortedSet(topics) {
		if counts[topic] > 0 {
			w.string(topic)
			w.length(counts[topic])
		}
	}
	h := fnv.New64a()
	h.Write(w.out)
	return shape(h.Sum64() | 1)
}

func encodeAssignment(parts []TopicPartition, from shape) []byte {
	var w wireWriter
	w.int16(0)
	w.partitions(parts)
	w.length(len(shapeMark) + 8)
	w.raw(shapeMark)
	w.int64(int64(from))
	return w.out
}

func decodeAssignment(data []byte) (parts []TopicPartition, from shape, err error) {
	if len(data) == 0 {
		return nil, noShape, nil // the leader left this member out, so it has to ask again
	}
	r := readerOf(data)
	r.int16()
	parts = r.partitions()
	if digest, ok := bytes.CutPrefix(r.bytes(), shapeMark); ok && len(digest) == 8 {
		from = shape(binary.BigEndian.Uint64(digest))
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
