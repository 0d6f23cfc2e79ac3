package chaos

import (
	"slices"
	"strings"
	"testing"
)

func TestTheAuditCatchesEachBreach(t *testing.T) {
	var (
		a1, a2, b1 = record{"a", 1, good, 5}, record{"a", 2, good, 6}, record{"b", 1, good, 7}
		bad, skip  = record{"a", 3, refused, 8}, record{"b", 2, noise, 9}
		log        = []logged{{a1, 0}, {b1, 0}, {a2, 0}, {bad, 0}, {skip, 0}}

		fates       = map[kind]fate{refused: deadLettered, malformed: deadLettered, noise: dropped}
		keyed       = promise{domain: byKey, fates: fates}
		partitioned = promise{domain: byPartition, fates: fates}
		once        = promise{exactlyOnce: true, fates: fates}
	)
	type records = []record
	for name, c := range map[string]struct {
		promise   promise
		sink, dlq records
		want      []string
	}{
		"all is well":                 {partitioned, records{a1, b1, a2}, records{bad}, nil},
		"a replay, at least once":     {keyed, records{a1, a2, a1, b1}, records{bad}, nil},
		"keys pass each other":        {keyed, records{b1, a1, a2}, records{bad}, nil},
		"a repeated dead letter":      {once, records{a2, b1, a1}, records{bad, bad}, nil},
		"a loss":                      {keyed, records{a1, a2}, records{bad}, []string{"lost: 1"}},
		"a lost dead letter":          {keyed, records{a1, b1, a2}, nil, []string{"lost: 1"}},
		"a repeat":                    {once, records{a1, b1, a2, b1}, records{bad}, []string{"repeated: 1"}},
		"a repeat that hides a loss":  {once, records{a1, b1, b1}, records{bad}, []string{"lost: 1", "repeated: 1"}},
		"a key out of order":          {keyed, records{a2, a1, b1}, records{bad}, []string{"ahead of an earlier record: 1"}},
		"disorder and then a replay":  {keyed, records{a2, a1, a2, b1}, records{bad}, []string{"ahead of an earlier record: 1"}},
		"a partition out of order":    {partitioned, records{b1, a1, a2}, records{bad}, []string{"ahead of an earlier record: 1"}},
		"a good record in the DLQ":    {keyed, records{a1, b1, a2}, records{bad, b1}, []string{"in the wrong place: 1"}},
		"a filtered record delivered": {keyed, records{a1, b1, a2, skip}, records{bad}, []string{"in the wrong place: 1"}},
		"an aborted record":           {keyed, records{a1, b1, a2, {"c", 1, aborted, 1}}, records{bad}, []string{"never committed to Kafka: 1"}},
		"an altered value":            {keyed, records{a1, {"b", 1, good, 70}, a2}, records{bad}, []string{"lost: 1", "never committed to Kafka: 1"}},
	} {
		got := c.promise.breaches(c.promise.audit(log, c.sink, c.dlq))
		if !slices.EqualFunc(got, c.want, strings.HasPrefix) {
			t.Errorf("%s: found %q, want %q", name, got, c.want)
		}
	}

	f := keyed.audit(log, records{a1, a1, b1, a2, a1}, records{bad, bad})
	if got, want := []int{f.delivered, len(f.repeated), f.deadLetters, f.repeatedLetters, f.dropped}, []int{3, 2, 1, 1, 1}; !slices.Equal(got, want) {
		t.Errorf("counted %v, want %v", got, want)
	}
}

func TestASpellExcusesOnlyItsOwnLetters(t *testing.T) {
	a1, a2, a3, a4 := record{"a", 1, good, 5}, record{"a", 2, good, 6}, record{"a", 3, good, 7}, record{"a", 4, good, 8}
	p := promise{domain: byKey}
	f := p.audit([]logged{{a1, 0}, {a2, 0}, {a3, 0}, {a4, 0}}, []record{a3, a1}, nil, a1, a2, a2)
	if got := p.breaches(f); len(got) != 1 || !slices.Equal(f.lost, []record{a4}) || f.spellLetters != 2 || f.alsoDelivered != 1 {
		t.Errorf("found %q in %+v", got, f)
	}
}

func TestTheAuditCatchesACommitThatMovesBack(t *testing.T) {
	got := retreats([]commit{{"g", 0, 9}, {"g", 1, 2}, {"h", 0, 3}, {"g", 0, 9}, {"g", 0, 8}, {"g", 0, 8}})
	if want := []string{"g, partition 0: from 9 back to 8"}; !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}
