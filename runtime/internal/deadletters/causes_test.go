package deadletters

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/dlq"
)

func TestMessagesThatDifferOnlyInNumbersOrIDsAreOneCause(t *testing.T) {
	causes := [][]string{
		{"quantity -3 is too low", "quantity 0 is too low", "quantity 1.5e-7 is too low"},
		{"no order 3f2b8c1e-abcd-4eef-9a01-bbbbbbbbbbbb", "no order ORD_77", "no order deadbeef"},
		{"expired at 2026-03-01T12:00:00+01:00", "expired at 2025-12-31T23:59:59.250Z"},
		{"Key (name)=(Ann) already exists", "Key (name)=(Bo Li) already exists"},
		{"unknown user ann@example.com", "unknown user bo.li@example.org"},
		{`column "price" is null`},
		{`column "name" is null`},
	}
	seen := map[string]bool{}
	for _, messages := range causes {
		id := CauseID(dlq.Cause{Message: messages[0]})
		if seen[id] {
			t.Errorf("%q joined another cause", messages[0])
		}
		seen[id] = true
		for _, message := range messages {
			if CauseID(dlq.Cause{Message: message}) != id {
				t.Errorf("%q is not with %q", patternOf(message), patternOf(messages[0]))
			}
		}
	}
}

func TestCausesAreBoundedAndStillCounted(t *testing.T) {
	all := groups{}
	for n := range maxCauses + 50 {
		all.count(dlq.Cause{Kind: strings.Repeat("k", n)}, Origin{}, time.Time{}, Pending)
	}
	if largest := all.largestFirst()[0]; len(all) != maxCauses+1 || largest.ID != otherCauses || largest.Letters != 50 {
		t.Fatalf("%d groups, the largest %+v", len(all), largest)
	}
}

func TestRecentKeepsItsWindowAndNoMore(t *testing.T) {
	var set recent
	const count = 2*repeatWindow + 1
	for n := range uint64(count) {
		set.add(fingerprint{Lo: n})
	}
	if set.has(fingerprint{Lo: 0}) || !set.has(fingerprint{Lo: count - repeatWindow}) {
		t.Fatal("the window is not kept")
	}
}
