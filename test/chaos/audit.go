package chaos

import "fmt"

// record is a value's whole content, so an altered one is not recognised.
type record struct {
	Key    string `json:"key"`
	Seq    int64  `json:"seq"`
	Kind   kind   `json:"kind"`
	Amount int64  `json:"amount"`
}

type kind string

const (
	good      kind = "good"
	noise     kind = "noise"     // a filter drops it
	refused   kind = "refused"   // HTTP and PostgreSQL reject it
	malformed kind = "malformed" // not JSON
	aborted   kind = "aborted"
)

// logged is a record in Kafka's log.
type logged struct {
	record
	partition int32
}

type fate int

const (
	delivered fate = iota
	deadLettered
	dropped
)

// promise is what a connector must do with the log.
type promise struct {
	exactlyOnce bool
	// domain names the records that must first arrive in log order, if any must.
	domain func(logged) string
	fates  map[kind]fate
}

func byKey(l logged) string       { return l.Key }
func byPartition(l logged) string { return fmt.Sprint(l.partition) }

type findings struct {
	delivered, dropped, deadLetters, repeatedLetters int
	// spellLetters are good records that a spell sent to the DLQ. After a crash, some are alsoDelivered.
	spellLetters, alsoDelivered int

	lost, repeated, reordered []record
	// misplaced records are in the log, but belong elsewhere.
	misplaced []record
	// strangers are not in the committed log: aborted, altered or made up.
	strangers []record
}

// audit compares the committed log, in each partition's order, with a sink's
// records in order of arrival and with its DLQ. ofSpells are the letters of good
// records that were rejected in a spell.
func (p promise) audit(log []logged, sink, dlq []record, ofSpells ...record) findings {
	var f findings
	known := make(map[record]bool, len(log))
	for _, l := range log {
		known[l.record] = true
	}
	index := func(arrivals []record, here fate) (first map[record]int, repeats []record) {
		first = make(map[record]int, len(arrivals))
		for position, r := range arrivals {
			_, seen := first[r]
			switch {
			case !known[r]:
				f.strangers = append(f.strangers, r)
			case p.fates[r.Kind] != here:
				f.misplaced = append(f.misplaced, r)
			case seen:
				repeats = append(repeats, r)
			default:
				first[r] = position
			}
		}
		return first, repeats
	}
	inSink, repeated := index(sink, delivered)
	inDLQ, repeatedLetters := index(dlq, deadLettered)
	f.delivered, f.repeated = len(inSink), repeated
	f.deadLetters, f.repeatedLetters = len(inDLQ), len(repeatedLetters)
	excused, _ := index(ofSpells, delivered)
	f.spellLetters = len(excused)
	p.follow(log, &f, inSink, inDLQ, excused)
	return f
}

// follow finds out where each record of the log ended, and whether it arrived in its turn.
func (p promise) follow(log []logged, f *findings, inSink, inDLQ, excused map[record]int) {
	latest := map[string]int{}
	for _, l := range log {
		position, arrived := inSink[l.record]
		_, lettered := inDLQ[l.record]
		switch _, ofSpell := excused[l.record]; {
		case ofSpell && arrived:
			f.alsoDelivered++ // out of its turn, since the records after its letter did not wait
		case ofSpell:
		case p.fates[l.Kind] == dropped:
			f.dropped++
		case !arrived && !lettered:
			f.lost = append(f.lost, l.record)
		case arrived && p.domain != nil:
			if domain := p.domain(l); position < latest[domain] {
				f.reordered = append(f.reordered, l.record)
			} else {
				latest[domain] = position
			}
		}
	}
}

// breaches says how the findings break the promise.
func (p promise) breaches(f findings) (breaches []string) {
	note := func(what string, records []record) {
		if len(records) > 0 {
			breaches = append(breaches, fmt.Sprintf("%s: %d, such as %+v", what, len(records), records[:min(len(records), 5)]))
		}
	}
	note("lost", f.lost)
	if p.exactlyOnce {
		note("repeated", f.repeated)
	}
	note("ahead of an earlier record", f.reordered)
	note("in the wrong place", f.misplaced)
	note("never committed to Kafka", f.strangers)
	return breaches
}

// commit is an offset that a group's coordinator accepted.
type commit struct {
	group     string
	partition int32
	offset    int64
}

// retreats finds the commits that are below the one before them.
func retreats(commits []commit) (found []string) {
	last := map[commit]int64{}
	for _, c := range commits {
		place := commit{group: c.group, partition: c.partition}
		if c.offset < last[place] {
			found = append(found, fmt.Sprintf("%s, partition %d: from %d back to %d", c.group, c.partition, last[place], c.offset))
		}
		last[place] = c.offset
	}
	return found
}
