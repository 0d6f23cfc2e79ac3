package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/holdfast-sink/holdfast/delivery/internal/ledger"
)

type run = ledger.Run[struct{}]

func never(*run) bool { return false }

// admit adds a run of its own for an offset, or returns nil if that is remembered.
func admit(l *ledger.Ledger[struct{}], offset int64, remember bool) *run {
	entry, unsettled := l.Admit(offset, remember)
	defer l.Advance(offset + 1)
	if !unsettled {
		return nil
	}
	r := new(run)
	l.Insert(r, l.Tail(), entry)
	return r
}

func Example() {
	l := ledger.New[struct{}](3, nil)
	three, four, five := admit(&l, 3, true), admit(&l, 4, true), admit(&l, 5, true)
	for _, settled := range []*run{four, five, three} {
		l.Remove(settled)
		fmt.Println("commit", l.Held(), "and skip", l.SettledBeyond(l.Held(), never))
	}
	// Output:
	// commit 3 and skip [{4 4}]
	// commit 3 and skip [{4 5}]
	// commit 6 and skip []
}

func TestTheLedgerAgreesWithAListOfRecords(t *testing.T) {
	for seed := range uint64(200) {
		random, l := rand.New(rand.NewPCG(seed, 0)), ledger.New[struct{}](0, nil)
		var unsettled []*run
		var settled []int64
		for range 100 {
			if len(unsettled) == 0 || random.IntN(5) < 3 {
				unsettled = append(unsettled, admit(&l, l.Position()+random.Int64N(3), true))
				continue
			}
			at := random.IntN(len(unsettled))
			l.Remove(unsettled[at])
			settled, unsettled = append(settled, unsettled[at].First()), slices.Delete(unsettled, at, at+1)

			held := l.Position()
			if len(unsettled) > 0 {
				held = unsettled[0].First()
			}
			beyond := slices.DeleteFunc(slices.Clone(settled), func(offset int64) bool { return offset < held })
			listed := l.SettledBeyond(held, never)
			switch {
			case l.Held() != held:
				t.Fatalf("seed %d: held at %d, want %d", seed, l.Held(), held)
			case slices.ContainsFunc(unsettled, func(r *run) bool { return listed.Contains(r.First()) }):
				t.Fatalf("seed %d: %v lists an unsettled record", seed, listed)
			case slices.ContainsFunc(beyond, func(offset int64) bool { return !listed.Contains(offset) }):
				t.Fatalf("seed %d: %v lacks some of %v", seed, listed, beyond)
			case len(unsettled) > 0 && (l.Settled() != int64(len(beyond)) || l.Holes() > len(listed) || l.Holes() < len(listed)-1):
				t.Fatalf("seed %d: it counts %d records in %d holes, for %v", seed, l.Settled(), l.Holes(), listed)
			}
		}
	}
}

func TestGapsAndUnrememberedRecordsAreNotListed(t *testing.T) {
	l := ledger.New[struct{}](0, nil)
	first, refused, last := admit(&l, 0, true), admit(&l, 10, false), admit(&l, 20, true)
	l.Remove(refused)
	if listed := l.SettledBeyond(0, never); len(listed) > 0 {
		t.Errorf("it lists %v", listed)
	}
	if covered := ledger.Cover([]*run{first, last}); !slices.Equal(covered, ledger.Set{{First: 0, Last: 20}}) {
		t.Errorf("the two runs cover %v, not one span", covered)
	}
}

func TestWhatAnEarlierOwnerSettledIsSkippedAndPassedOn(t *testing.T) {
	remembered := ledger.Set{{First: 1, Last: 2}, {First: 5, Last: 5}}
	l := ledger.New[struct{}](0, remembered)
	first := admit(&l, 0, true)
	if admit(&l, 1, true) != nil {
		t.Error("a remembered record was admitted")
	}
	if listed := l.SettledBeyond(0, never); !slices.Equal(listed, remembered) {
		t.Errorf("it lists %v, want %v", listed, remembered)
	}
	if l.Remove(first); l.Held() != 3 {
		t.Errorf("it is held at %d, want 3", l.Held())
	}
}
