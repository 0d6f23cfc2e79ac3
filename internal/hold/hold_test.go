package hold

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const holdFor = 15 * time.Minute

func newGate() *Gate { return &Gate{Limits: Limits{For: holdFor}} }

// hundred returns a hundred rejections, whose reasons take turns. The record is what stands before a colon.
func hundred(reasons ...string) (all []Rejection) {
	for _, reason := range reasons {
		record, _, _ := strings.Cut(reason, ":")
		all = append(all, Rejection{"POST to 10.0.0.1 answered 400 Bad Request: " + reason, []byte(record)})
	}
	return slices.Repeat(all, 100)[:100]
}

func TestAnExcuseCoversItsCausesWhateverTheRecord(t *testing.T) {
	g := newGate()
	bad := hundred("alice: order 17 has no price", "bob: no such customer 9f3a")
	if g.Rejected(0, bad, false) || g.Rejected(holdFor-1, bad, false) || !g.Rejected(holdFor, bad, false) {
		t.Fatal("the hold did not last for hold_for")
	}
	g.Succeeded(holdFor)
	if !g.Rejected(holdFor+time.Minute, hundred("carol: no such customer 55"), false) {
		t.Error("the same cause was held again")
	}
	if g.Rejected(holdFor+time.Minute, hundred("dave: the certificate has expired"), false) {
		t.Error("another cause was excused")
	}
	g.Succeeded(2 * holdFor)
	if g.Rejected(24*time.Hour, bad, false) {
		t.Error("the excuse lasted a day")
	}
}

func TestUnrelatedCausesAreExcusedOnlyUntilASuccess(t *testing.T) {
	var reasons []string
	for n := range 40 {
		reasons = append(reasons, "-: no "+strings.Repeat("x", n+1))
	}
	g := newGate()
	if g.Rejected(0, hundred(reasons...), false) || !g.Release(0) || !g.Rejected(0, hundred("-: yet another"), false) {
		t.Fatal("a run of bad records that all differ was held twice")
	}
	if g.Succeeded(0); g.Rejected(0, hundred("-: the certificate has expired"), false) {
		t.Error("an outage was excused")
	}
}

func TestHoldForStartsAfreshWhenTheProofIsLost(t *testing.T) {
	for _, lose := range []func(*Gate) bool{
		func(*Gate) bool { return false },
		func(g *Gate) bool { return !g.WitnessRejected(hundred("bob: duplicate event")[0]) },
	} {
		g, outage := newGate(), hundred("alice: no entry")
		g.Rejected(0, outage, true)
		if !g.WitnessRejected(hundred("bob: no entry")[0]) {
			t.Fatal("a witness that was rejected alike proved nothing")
		}
		if g.WitnessFailed(); g.Rejected(holdFor, outage, true) {
			t.Fatal("a proved outage ran out")
		}
		hasWitness := lose(g)
		var believed []bool
		for _, now := range []time.Duration{holdFor, 2*holdFor - 1, 2 * holdFor} {
			believed = append(believed, g.Rejected(now, outage, hasWitness))
		}
		if fmt.Sprint(believed) != "[false false true]" {
			t.Errorf("believed %v", believed)
		}
	}
}

func TestAHoldRunsOutIfItsWitnessIsNeverAnswered(t *testing.T) {
	g, bad := newGate(), hundred("alice: no price")
	g.Rejected(0, bad, true)
	if g.WitnessFailed(); !g.Rejected(holdFor, bad, true) {
		t.Error("it is still held")
	}
}

func TestAHoldThatWasLeftBehindDoesNotRunOutUnseen(t *testing.T) {
	g, outage := newGate(), hundred("alice: no entry")
	g.Rejected(0, outage, false)
	if g.Rejected(24*time.Hour, outage, false) {
		t.Error("yesterday's hold let today's outage through")
	}
}
