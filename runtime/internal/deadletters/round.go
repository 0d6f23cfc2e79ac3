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

// round is a set of letters that go through the delivery engine together. A DLQ is ordered by time
// of failure, and the engine needs records in offset order, so a round sorts them.
type round struct {
	letters   map[Origin]*outgoing
	bytes     int64
	unsettled int
	names     wire.Names
}

// outgoing is a letter, decoded and transformed.
type outgoing struct {
	origin Origin
	place  Place
	record wire.Record
	labels []aggregation.Label
	// cohort is nil unless the connector merges.
	cohort  *cohort
	settled bool
}

// stream is a round's letters of one source partition.
type stream struct {
	name connectors.TopicPartition
	part *delivery.Partition
	// letters are in offset order. Those that the engine has settled may be taken off the front.
	letters []*outgoing
}

func newRound() *round { return &round{letters: map[Origin]*outgoing{}} }

func (r *round) add(letter *outgoing) {
	r.letters[letter.origin] = letter
	r.bytes += int64(cap(letter.record)) + letterOverhead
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

func (r *round) letterOf(record wire.Record) *outgoing {
	return r.letters[Origin{r.names.Intern(record.SourceTopic()), record.Partition(), record.Offset()}]
}

// splitByGroup parts the letters of groups that have been read whole from the others.
func (r *round) splitByGroup() (whole, unfinished *round) {
	awaited := map[groupID]bool{}
	for _, letter := range r.letters {
		if letter.cohort != nil && letter.cohort.unread > 0 {
			awaited[letter.cohort.group] = true
		}
	}
	whole, unfinished = newRound(), newRound()
	for _, letter := range r.letters {
		if letter.cohort != nil && awaited[letter.cohort.group] {
			unfinished.add(letter)
		} else {
			whole.add(letter)
		}
	}
	return whole, unfinished
}

// admit gives the engine every letter, as if read from its source partition, and then drains it.
// No time passes meanwhile, so only a limit of size or close_when can close a group before that.
func (r *round) admit(engine *delivery.Engine, interleaved bool) (streams []*stream) {
	type turn struct {
		letter *outgoing
		part   *delivery.Partition
		at     int64
	}
	var (
		turns  []turn
		parts  []*delivery.Partition
		latest int64
	)
	now := time.Now()
	for _, letter := range slices.SortedFunc(maps.Values(r.letters), byOrigin) {
		name := connectors.TopicPartition{Topic: letter.origin.Topic, Partition: letter.origin.Partition}
		if len(streams) == 0 || streams[len(streams)-1].name != name {
			part := engine.Assign(now, delivery.Assignment{TopicPartition: name, Offset: letter.origin.Offset})
			streams, parts, latest = append(streams, &stream{name: name, part: part}), append(parts, part), 0
		}
		s := streams[len(streams)-1]
		s.letters, latest = append(s.letters, letter), max(latest, letter.rank())
		turns = append(turns, turn{letter, s.part, latest})
	}
	if interleaved {
		slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.at, b.at) })
	}
	for _, t := range turns {
		engine.Admit(now, t.part, &delivery.Intake{Frame: t.letter.record, Labels: t.letter.labels, Position: t.letter.origin.Offset + 1, Fetched: now})
		t.letter.record = nil
	}
	engine.Drain(now, parts...)
	return streams
}

func byOrigin(x, y *outgoing) int {
	a, b := x.origin, y.origin
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
}

// rank orders the letters of a group that spans partitions: by time, and then the one that closes it last.
func (o *outgoing) rank() int64 {
	if labelIn(o.labels).Closes {
		return 2*o.record.Millis() + 1
	}
	return 2 * o.record.Millis()
}

func labelIn(labels []aggregation.Label) aggregation.Label {
	if len(labels) == 0 {
		return aggregation.Label{}
	}
	return labels[0]
}
