package balance

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

var start = time.Unix(1_700_000_000, 0)

func allUp(int) bool { return true }

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestTheSmallestBacklogGetsTheBatch(t *testing.T) {
	b := New(2, false, 0)
	busy := b.Pick(start, 100, allUp)
	for range 10 {
		equal(t, "instance", b.Pick(start, 10, allUp), 1-busy)
	}
	b.Done(start, busy, 100, wire.Delivered)
	equal(t, "backlogs", fmt.Sprint(b.Backlog(busy), b.Backlog(1-busy)), "0 100")
}

func TestTiesAndFirstChoicesAreStaggered(t *testing.T) {
	firsts, ties := map[int]bool{}, map[int]bool{}
	for seed := range uint64(40) {
		firsts[New(4, false, seed).Pick(start, 1, allUp)] = true
	}
	b := New(4, false, 0)
	for range 4 {
		instance := b.Pick(start, 1, allUp)
		b.Done(start, instance, 1, wire.Delivered)
		ties[instance] = true
	}
	equal(t, "instances used", fmt.Sprint(len(firsts), len(ties)), "4 4")
}

func TestAnInstanceThatFailsFastAttractsNoTraffic(t *testing.T) {
	b, failed := New(2, false, 0), 0
	for now := start; now.Before(start.Add(10 * time.Second)); now = now.Add(10 * time.Millisecond) {
		if b.Pick(now, 1, allUp) == 0 {
			b.Done(now, 0, 1, wire.Retry)
			failed++
		}
	}
	if failed < 2 || failed > 10 {
		t.Fatalf("it got %d of 1,000 batches, and should get just enough to be seen to recover", failed)
	}
}

func TestAnInstanceThatIsDownIsPassedOver(t *testing.T) {
	for _, roundRobin := range []bool{false, true} {
		b := New(3, roundRobin, 0)
		for range 6 {
			equal(t, "instance", b.Pick(start, 1, func(instance int) bool { return instance == 2 }), 2)
		}
	}
}

// With one of four instances ten times slower, and each writing one batch at a
// time, the best possible is 7.75 times round robin's throughput.
func TestASlowInstanceDoesNotSetThePace(t *testing.T) {
	batches := func(roundRobin bool) (done int) {
		b, cost := New(4, roundRobin, 0), [4]int{10, 1, 1, 1}
		var worked [4]int
		for tick, free := 0, 16; tick < 10_000; tick++ {
			for ; free > 0; free-- {
				b.Pick(start, 1, allUp)
			}
			for i := range worked {
				if b.Backlog(i) == 0 {
					continue
				}
				if worked[i]++; worked[i]%cost[i] == 0 {
					b.Done(start, i, 1, wire.Delivered)
					free, done = free+1, done+1
				}
			}
		}
		return done
	}
	speedUp := float64(batches(false)) / float64(batches(true))
	t.Logf("%.1f times round robin", speedUp)
	if speedUp < 5 {
		t.Error("it should be at least 5 times as fast")
	}
}
