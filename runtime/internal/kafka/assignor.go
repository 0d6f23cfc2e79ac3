package kafka

import (
	"cmp"
	"maps"
	"slices"
)

// assign is a cooperative sticky assignor. counts has each topic's number of partitions. Members
// keep what they own unless balance needs a move. A partition that moves is assigned to nobody in
// this rebalance: its owner revokes it and rejoins, and the next rebalance assigns it to its new
// owner.
func assign(members []subscription, counts map[string]int) [][]TopicPartition {
	p := newPlan(members, counts)
	p.keepOwned()
	p.placeRest()
	for p.moveOne() {
	}
	result := make([][]TopicPartition, len(members))
	for _, s := range p.allotments {
		for t, indexes := range s.held {
			for _, i := range indexes {
				if c := p.claims[t][i]; c.allotment == nil || c.allotment == s && !c.disputed {
					result[s.member] = append(result[s.member], partitionOf(p.topics[t], i))
				}
			}
		}
		slices.SortFunc(result[s.member], comparePartitions)
	}
	return result
}

type plan struct {
	topics     []string
	claims     [][]claim // by topic and partition
	allotments []*allotment
}

// claim is the member that says it owns a partition; of several, the one with the latest generation.
type claim struct {
	allotment  *allotment
	generation int32
	disputed   bool // another member of the same generation claims it too, so both must revoke it
}

// allotment is the partitions that the plan gives to one member.
type allotment struct {
	member int
	wants  []bool    // by topic
	held   [][]int32 // by topic; what it already owns comes first
	load   int
}

func (s *allotment) take(topic int, partition int32) {
	s.held[topic] = append(s.held[topic], partition)
	s.load++
}

func newPlan(members []subscription, counts map[string]int) *plan {
	p := &plan{topics: slices.Sorted(maps.Keys(counts))}
	for _, topic := range p.topics {
		p.claims = append(p.claims, make([]claim, counts[topic]))
	}
	for m, member := range members {
		s := &allotment{member: m, wants: make([]bool, len(p.topics)), held: make([][]int32, len(p.topics))}
		p.allotments = append(p.allotments, s)
		for _, topic := range member.topics {
			if t, ok := slices.BinarySearch(p.topics, topic); ok {
				s.wants[t] = true
			}
		}
		for _, tp := range member.owned {
			t, ok := slices.BinarySearch(p.topics, tp.Topic)
			if !ok || tp.Partition < 0 || int(tp.Partition) >= len(p.claims[t]) {
				continue
			}
			switch c := &p.claims[t][tp.Partition]; {
			case c.allotment == nil || member.generation > c.generation:
				*c = claim{allotment: s, generation: member.generation}
			case c.allotment != s && member.generation == c.generation:
				c.disputed = true
			}
		}
	}
	return p
}

func (p *plan) keepOwned() {
	for t, claims := range p.claims {
		for i, c := range claims {
			if c.allotment != nil && c.allotment.wants[t] {
				c.allotment.take(t, int32(i))
			}
		}
	}
}

// placeRest gives each free partition to the least loaded member that wants it.
func (p *plan) placeRest() {
	for t, claims := range p.claims {
		takers := slices.DeleteFunc(slices.Clone(p.allotments), func(s *allotment) bool { return !s.wants[t] })
		for i, c := range claims {
			if len(takers) > 0 && (c.allotment == nil || !c.allotment.wants[t]) {
				slices.MinFunc(takers, func(a, b *allotment) int {
					return cmp.Or(a.load-b.load, len(a.held[t])-len(b.held[t]))
				}).take(t, int32(i))
			}
		}
	}
}

// moveOne narrows the widest gap in load that it can, and reports whether there was one.
func (p *plan) moveOne() bool {
	slices.SortStableFunc(p.allotments, func(a, b *allotment) int { return a.load - b.load })
	for _, to := range p.allotments {
		for _, from := range slices.Backward(p.allotments) {
			if from.load-to.load < 2 {
				break
			}
			if t := p.topicToMove(from, to); t >= 0 {
				last := len(from.held[t]) - 1
				to.take(t, from.held[t][last])
				from.held[t] = from.held[t][:last]
				from.load--
				return true
			}
		}
	}
	return false
}

// topicToMove prefers a partition that from does not own yet, then the topic that the two share least evenly.
func (p *plan) topicToMove(from, to *allotment) int {
	best, bestGap := -1, 0
	for t, held := range from.held {
		if len(held) == 0 || !to.wants[t] {
			continue
		}
		if p.claims[t][held[len(held)-1]].allotment != from {
			return t
		}
		if gap := len(held) - len(to.held[t]); best < 0 || gap > bestGap {
			best, bestGap = t, gap
		}
	}
	return best
}
