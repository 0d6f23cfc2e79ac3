package hold

import (
	"fmt"
	"testing"
	"time"
)

const holdFor = 15 * time.Minute

func TestAnExcuseCoversItsCauseWhateverTheRecord(t *testing.T) {
	g := Gate{For: holdFor}
	reject := func(now time.Duration, message string) bool { return g.Rejected(now, message, 100, false) }
	if reject(0, "order 17 of alice: no such customer") || reject(holdFor-1, "order 9f3a of bob: no such customer") {
		t.Fatal("a hundred rejections were believed before hold_for had passed")
	}
	if !reject(holdFor, "order 17 of alice: no such customer") {
		t.Fatal("the hold did not run out")
	}
	g.Succeeded(holdFor)
	if !reject(holdFor+time.Minute, "order 5 of carol: no such customer") {
		t.Error("the same cause was held again")
	}
	if reject(holdFor+time.Minute, "the certificate has expired") {
		t.Error("another cause was excused")
	}
	g.Succeeded(2 * holdFor)
	if reject(24*time.Hour, "order 5 of carol: no such customer") {
		t.Error("the excuse lasted a day")
	}
}

func TestHoldForStartsAfreshWhenTheProofIsLost(t *testing.T) {
	for _, lose := range []func(*Gate) bool{
		func(*Gate) bool { return false },
		func(g *Gate) bool { return !g.WitnessRejected("that is already here") },
	} {
		g := Gate{For: holdFor}
		g.Rejected(0, "no entry", 100, true)
		if !g.WitnessRejected("no entry") || g.Rejected(holdFor, "no entry", 100, true) {
			t.Fatal("a proved outage ran out")
		}
		hasWitness := lose(&g)
		var believed []bool
		for _, now := range []time.Duration{holdFor, 2*holdFor - 1, 2 * holdFor} {
			believed = append(believed, g.Rejected(now, "no entry", 100, hasWitness))
		}
		if fmt.Sprint(believed) != "[false false true]" {
			t.Errorf("believed %v", believed)
		}
	}
}

func TestAHoldThatWasLeftBehindDoesNotRunOutUnseen(t *testing.T) {
	g := Gate{For: holdFor}
	g.Rejected(0, "no entry", 100, false)
	if g.Rejected(24*time.Hour, "no entry", 100, false) {
		t.Error("yesterday's hold let today's outage through")
	}
}
