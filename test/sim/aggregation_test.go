package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// addAggregation turns on closing by content, merging or dedupe, with random numbers of its own.
func (s *scenario) addAggregation(r *rand.Rand) {
	s.MaxIdle, s.Closes = pick(r, 0, 0, 3*ms, 50*ms), pick(r, 0, .05, .3)
	if r.IntN(3) == 0 {
		s.GroupBy = "label"
	}
	if s.Merging = r.IntN(3) > 0; s.Merging {
		s.LatestPerKey, s.PerWrite, s.MergedWait = false, pick(r, 1, 3, 1000, 1000), pick(r, 0, 5*ms, 100*ms)
		if s.Crashes == 0 { // the model's operator would not know what to skip
			s.Unmergeable = pick(r, 0, .05, .5)
		}
		// A group or a write that spans partitions would rightly hold up the healthy ones.
		s.SinglePartition = s.SinglePartition || s.StuckPartitions > 0
		s.MergesInTasks, s.TaskLatency = s.Records%3 > 0, ms<<(s.Upsets%6)
	}
	if !s.ExactlyOnce && s.StuckPartitions == 0 && s.GroupBy != "time" && r.IntN(2) == 0 {
		s.Window, s.IDs = pick(r, 40*ms, 24*time.Hour), pick(r, 2, 10, 100)
		s.Unmergeable = 0 // the model cannot see those in a write, which repeats may wait for
		if s.Memory < 1<<30 {
			s.Slab = 1 // so that the count of repeats shows which ids are forgotten
		}
	}
}

func (s *scenario) labelled() bool { return s.GroupBy == "label" || s.Closes > 0 || s.IDs > 0 }

func (r *record) label(s *scenario) (label aggregation.Label) {
	if label.Closes, label.ID[0] = r.closes, byte(r.id); s.GroupBy == "label" {
		label.Group[0] = byte(r.group + 1)
	}
	return label
}

var errUnmergeable = errors.New("it is not a number")

// Merge makes a record whose value says how its group closed, and lists its sources.
func (k *worker) Merge(frame []byte, sources []aggregation.Record, closed aggregation.Closing) ([]byte, error) {
	value := fmt.Appendf(nil, "%s %v", closed.By, closed.Partial)
	for _, source := range sources {
		r := k.recordsIn(source, false)[0]
		if r.nature == unmergeable {
			return append(frame, "rubbish"...), errUnmergeable
		}
		value = fmt.Appendf(value, " %v", r)
	}
	last := sources[len(sources)-1]
	return wire.Append(frame, &connectors.Record{Topic: "t", Partition: last.Partition(), Offset: last.Offset(), Key: last.Key(), Value: value}, 0, 0), nil
}

// readMerged finds a write's sources from what its records say, and compares the engine's account.
func (k *worker) readMerged(c *call) {
	claimed := map[int][]*entry{}
	for sent, source := range c.write.Sources() {
		e := k.entriesIn(source, false)[0]
		claimed[sent], c.sources = append(claimed[sent], e), append(c.sources, e)
	}
	for frame := c.write.Frame; len(frame) > 0; {
		var packed wire.Record
		packed, frame = wire.Next(frame)
		l := k.logs[packed.Partition()]
		last, group := k.entryOf(l.records[l.from(packed.Offset())]), claimed[len(c.sent)]
		if c.sent = append(c.sent, last); packed.Millis() != wire.NoTimestamp || len(packed.Value()) == 0 || packed.Value()[0] == 0 {
			k.violate("exact bytes", "%v was sent unmerged", last.record)
		} else if c.write.Probe {
			continue
		}
		words := strings.Fields(string(packed.Value()))
		if "["+strings.Join(words[2:], " ")+"]" != fmt.Sprint(group) {
			k.violate("one fate", "%q is said to stand for %v", packed.Value(), group)
		}
		k.checkGroup(group, words[0], words[1] == "true")
	}
	if len(c.sent) > 1 {
		k.saw("groups shared a write")
	}
	inOrder := slices.IsSortedFunc(c.sent, func(a, b *entry) int { return a.index - b.index })
	if len(c.sent) == 0 || len(c.sent) > k.PerWrite || k.groupsArePerPartition() && !inOrder {
		k.violate("batch limits", "a write has the merged records %v", c.sent)
	}
}

func (s *scenario) groupsArePerPartition() bool { return s.SinglePartition || s.ExactlyOnce }

func (k *worker) checkGroup(group []*entry, closedBy string, partial bool) {
	k.saw("closed by " + closedBy)
	last := group[len(group)-1]
	for _, e := range group {
		if e.group != last.group || e.closes && e != last || len(group) > k.Limits.MaxRecords {
			k.violate("group_by", "%v were merged", group)
		}
		if old := e.survivor; old != nil && old != last && !old.tenure.halted && !k.mayCutHalves() {
			k.violate("one fate", "%v was parted from %v, with which it was merged", e.record, old.record)
		}
		e.survivor = last
	}
	restored := last.tenure.inherited.sealed(last.offset)
	switch {
	case partial:
		k.saw("partial result")
	case closedBy == "max_bytes", closedBy == "memory", closedBy == "metadata", closedBy == "drain", (closedBy == "close_when") != last.closes,
		closedBy == "max_records" && len(group) != k.Limits.MaxRecords,
		closedBy == "max_idle" && !restored && (k.MaxIdle == 0 || k.elapsed-last.read < k.MaxIdle):
		k.violate("a true reason", "%v are said to be whole, and closed by %s", group, closedBy)
	case restored:
		k.saw("merged group restored")
	case k.IDs == 0:
		k.checkWhole(group)
	}
}

// checkWhole demands that a group which is not marked as partial has left out nothing that its worker read.
func (k *worker) checkWhole(group []*entry) {
	last := group[len(group)-1]
	t := last.tenure
	first := group[slices.IndexFunc(group, func(e *entry) bool { return e.tenure == t })]
	for i := last.index; i >= 0; i-- {
		e := &t.entries[i]
		if e.group == last.group && (e.remembered || t.inherited.sealed(e.offset)) && e.closes && e.nature != undecodable && i < first.index {
			return
		}
		if e.group != last.group || !e.pending && !e.settled || e.nature == undecodable || t.inherited.sealed(e.offset) || slices.Contains(group, e) {
			continue
		}
		// The engine remembers an unfinished group only for max_wait.
		if i > first.index || last.closes && !e.closes && k.Limits.MaxWait == endlessWait && k.groupsArePerPartition() && k.elapsed < endlessWait {
			k.violate("a partial result is marked", "%v are said to be whole, without %v", group, e.record)
		}
		return
	}
}

// checkClosed demands that no buffer took a record after one that closed it.
func (k *worker) checkClosed(c *call) {
	at := slices.IndexFunc(c.sources, func(e *entry) bool { return e.closes })
	if at < 0 || k.Merging {
		return
	}
	k.saw("closed by content")
	// A sealed batch is sorted, and records that wait for their key's turn may join a buffer late.
	if at < len(c.sources)-1 && (!k.ExactlyOnce || slices.ContainsFunc(c.sources[at+1:], func(e *entry) bool { return e.closes })) {
		k.violate("close_when", "%v did not close %v", c.sources[at].record, c.sources)
	}
}
