package sim

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/delivery"
)

// committer sends one round of commits at a time.
type committer struct {
	ticking, busy, urgent bool
	// quiet says that this step was a round with nothing to commit. The interval
	// then rests until something happens, so that the run can end.
	quiet             bool
	rounds, goodRound int
	// smallestRefused is the size of the least metadata that was too large.
	smallestRefused int
}

type commitAnswer int

const (
	accepted commitAnswer = iota
	unanswered
	fenced
	tooLarge
)

func (k *worker) planCommit() {
	switch {
	case k.busy:
	case k.urgent || k.engine.WantsCommit():
		k.busy = true
		k.after(k.upTo(2*ms), k.commit)
	case !k.ticking && !k.quiet:
		k.ticking = true
		k.after(k.CommitInterval, func() { k.ticking, k.urgent = false, true })
	}
	k.quiet = false
}

func (k *worker) commit() {
	k.rounds++
	k.urgent = false
	checkpoints := k.engine.Checkpoints(k.now())
	if len(checkpoints) == 0 {
		k.busy, k.quiet, k.goodRound = false, true, k.rounds
		return
	}
	tenures := make([]*tenure, len(checkpoints))
	maps := make([]commitMap, len(checkpoints))
	for i, c := range checkpoints {
		tenures[i], maps[i] = k.tenureOf(c.Partition), readCommitMap(c.Metadata)
		if k.trace != nil {
			k.log("%v commits %d %v in %d bytes", tenures[i], c.Offset, maps[i], len(c.Metadata))
		}
		tenures[i].checkCheckpoint(c, maps[i])
	}
	k.after(k.upTo(5*ms), func() {
		answers := make([]commitAnswer, len(checkpoints))
		for i, c := range checkpoints {
			answers[i] = k.storeCommit(tenures[i], c, maps[i])
		}
		k.after(k.upTo(5*ms), func() { k.reportCommits(checkpoints, answers) })
	})
}

// storeCommit is the broker's part.
func (w *world) storeCommit(t *tenure, c delivery.Checkpoint, stored commitMap) commitAnswer {
	l := t.log
	switch {
	case w.fault(w.CommitFails / 2):
		w.saw("commit failed")
		return unanswered
	case l.owner != t:
		w.saw("former owner fenced")
		return fenced
	case len(c.Metadata) > w.MetadataLimit:
		w.saw("metadata too large")
		return tooLarge
	case c.Offset < l.offset:
		w.violate("no commit moves back", "%v committed %d after %d", t, c.Offset, l.offset)
	}
	for _, r := range l.records[l.from(l.offset):] {
		if (r.offset < c.Offset || stored.settled.has(r.offset)) && !r.safe() {
			w.violate("no loss", "the commit %d %v passes %v, which is in neither the sink nor the DLQ", c.Offset, stored.settled, r)
		}
	}
	l.committed, l.offset, l.metadata = true, c.Offset, c.Metadata
	if w.fault(w.CommitFails / 2) {
		w.saw("commit landed unanswered")
		return unanswered
	}
	return accepted
}

func (k *worker) reportCommits(checkpoints []delivery.Checkpoint, answers []commitAnswer) {
	k.log("w%d commit answers %v", k.id, answers)
	for i, c := range checkpoints {
		switch answers[i] {
		case accepted:
			k.engine.Committed(k.now(), c)
			if k.fault(k.Doubled) {
				k.saw("doubled commit answer")
				k.after(k.upTo(50*ms), func() { k.engine.Committed(k.now(), c) })
			}
		case tooLarge:
			if k.everRefused && len(c.Metadata) >= k.smallestRefused && len(checkpoints) == 1 {
				k.violate("metadata within the limit", "%d bytes were sent after %d were refused", len(c.Metadata), k.smallestRefused)
			}
			if !k.everRefused || len(c.Metadata) < k.smallestRefused {
				k.everRefused, k.smallestRefused = true, len(c.Metadata)
			}
			k.engine.TooLarge(c)
		}
	}
	k.busy = false
	if slices.Contains(answers, unanswered) || slices.Contains(answers, tooLarge) {
		k.urgent = true
	} else {
		k.goodRound = k.rounds
	}
}

func (t *tenure) checkCheckpoint(c delivery.Checkpoint, stored commitMap) {
	k := t.worker
	if c.Offset != t.committable() {
		k.violate("the held offset", "%v commits %d, not %d", t, c.Offset, t.committable())
	}
	if len(c.Metadata) > defaultLimit {
		k.violate("metadata within the limit", "%d bytes", len(c.Metadata))
	}
	if stored.bitmap {
		k.saw("map as bitmap")
	}
	afterLetter := false
	for i := t.log.from(c.Offset); i < len(t.entries); i++ {
		e := &t.entries[i]
		skipped := stored.settled.has(e.offset)
		if skipped && e.pending {
			k.violate("no loss", "%v's metadata skips %v, which is unsettled", t, e.record)
		}
		afterLetter = afterLetter || (e.mayBeLetter() || e.pending && e.behind != nil) && k.Ordering != delivery.Unordered && !k.ExactlyOnce && !k.Merging
		if skipped || !e.settled && !t.inherited.settled.has(e.offset) || afterLetter || e.nature == undecodable && k.ExactlyOnce || e.compacted || e.nature == filtered {
			continue
		}
		if !k.everRefused && (!k.loosened || t.shed) || k.ExactlyOnce {
			k.violate("a hand-over repeats nothing", "%v's metadata leaves out %v, though there is room", t, e.record)
		}
		k.saw("map cut")
		return
	}
}

// commitMap is a commit's metadata, read by the format's description and not by
// the engine's code.
type commitMap struct {
	settled    offsetSet
	seals      []offsetSet
	lastSealed int64
	bitmap     bool
}

func (m commitMap) sealed(offset int64) bool {
	return slices.ContainsFunc(m.seals, func(s offsetSet) bool { return s.has(offset) })
}

type offsetSet [][2]int64

func (s offsetSet) has(offset int64) bool {
	return slices.ContainsFunc(s, func(span [2]int64) bool { return span[0] <= offset && offset <= span[1] })
}

func readCommitMap(metadata string) (m commitMap) {
	if metadata == "" {
		return m
	}
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(metadata, "hf1:"))
	if err != nil {
		panic(err)
	}
	number := func() int64 {
		value, size := binary.Uvarint(raw)
		raw = raw[size:]
		return int64(value)
	}
	base := number()
	readSet := func() (set offsetSet) {
		header, at := number(), base
		if header%2 == 0 {
			for range header / 2 {
				first := at + number()
				at = first + number() + 1
				set = append(set, [2]int64{first, at - 1})
			}
			return set
		}
		at, m.bitmap = at+number(), true
		for bit := range header / 2 * 8 {
			switch last := len(set) - 1; {
			case raw[bit/8]>>(bit%8)&1 == 0:
			case last >= 0 && set[last][1] == at+bit-1:
				set[last][1]++
			default:
				set = append(set, [2]int64{at + bit, at + bit})
			}
		}
		raw = raw[header/2:]
		return set
	}
	raw = raw[4:] // the topic's tag
	m.settled = readSet()
	for count := number(); count > 1; count-- {
		raw = raw[8:] // the lineage, or the digest of the seal before
		seal := readSet()
		m.seals, m.lastSealed = append(m.seals, seal), max(m.lastSealed, seal[len(seal)-1][1])
	}
	return m
}
