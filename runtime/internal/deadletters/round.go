package deadletters

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// letterOverhead is about what a round and its engine spend on tracking a letter.
const letterOverhead = 256

// round is a set of letters that go through one delivery engine together. A DLQ is ordered by time
// of failure, and the engine needs records in offset order, so a round sorts them.
type round struct {
	letters   map[Origin]*outgoing
	bytes     int64
	unsettled int
	names     wire.Names
}

// outgoing is a letter, decoded and transformed.
type outgoing struct {
	place  Place
	record wire.Record
	// replaces are the letters that the strategy folded into this one.
	replaces []*outgoing
	settled  bool
}

func newRound() *round { return &round{letters: map[Origin]*outgoing{}} }

func (r *round) add(origin Origin, place Place, record wire.Record) {
	r.letters[origin] = &outgoing{place: place, record: record}
	r.bytes += int64(cap(record)) + letterOverhead
	r.unsettled++
}

// settle marks a letter as done. It returns false if it already was: the engine can resend a
// delivered record to keep its key's order.
func (r *round) settle(letter *outgoing) bool {
	if letter.settled {
		return false
	}
	letter.settled = true
	r.unsettled--
	return true
}

func (r *round) originOf(record wire.Record) Origin {
	return Origin{r.names.Intern(record.SourceTopic()), record.Partition(), record.Offset()}
}

func (r *round) originsIn(frame []byte) (origins []Origin) {
	for len(frame) > 0 {
		var record wire.Record
		record, frame = wire.Next(frame)
		origins = append(origins, r.originOf(record))
	}
	return origins
}

// admit gives the engine every letter, as if read from its source partition.
func (r *round) admit(engine *delivery.Engine) (names []connectors.TopicPartition, parts []*delivery.Partition) {
	now := time.Now()
	for _, origin := range slices.SortedFunc(maps.Keys(r.letters), func(a, b Origin) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	}) {
		name := connectors.TopicPartition{Topic: origin.Topic, Partition: origin.Partition}
		if len(names) == 0 || names[len(names)-1] != name {
			names = append(names, name)
			parts = append(parts, engine.Assign(now, delivery.Assignment{TopicPartition: name, Offset: origin.Offset}))
		}
		letter := r.letters[origin]
		engine.Admit(now, parts[len(parts)-1], &delivery.Intake{Frame: letter.record, Position: origin.Offset + 1, Fetched: now})
		letter.record = nil
	}
	engine.Drain(now, parts...)
	return names, parts
}

// trackingStrategy wraps a strategy, and records which letters each sent record replaces.
type trackingStrategy struct {
	strategy aggregation.Strategy
	round    *round
}

func (n trackingStrategy) Fold(sources []byte) (sent []byte, into []int) {
	if sent, into = n.strategy.Fold(sources); into == nil {
		return sent, nil
	}
	kept := n.round.originsIn(sent)
	for _, origin := range kept {
		n.round.letters[origin].replaces = nil
	}
	for i, origin := range n.round.originsIn(sources) {
		if winner := n.round.letters[kept[into[i]]]; origin != kept[into[i]] {
			winner.replaces = append(winner.replaces, n.round.letters[origin])
		}
	}
	return sent, into
}
