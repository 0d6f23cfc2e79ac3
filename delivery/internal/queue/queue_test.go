package queue

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestFIFOKeepsOrder(t *testing.T) {
	var q FIFO[int]
	var want []int
	random := rand.New(rand.NewPCG(1, 0))
	for n := range 1000 {
		if len(want) == 0 || random.IntN(2) == 0 {
			q.Push(n)
			want = append(want, n)
		} else if got := q.Pop(); got == want[0] {
			want = want[1:]
		}
		if !slices.Equal(q.All(), want) {
			t.Fatalf("it has %v, want %v", q.All(), want)
		}
	}
}

func TestTimersFindTheSoonestWhateverTheOrder(t *testing.T) {
	var q Timers[int]
	timers, running := make([]Timer[int], 30), map[int]time.Duration{}
	random := rand.New(rand.NewPCG(1, 0))
	for step := range 5000 {
		if n := random.IntN(len(timers)); random.IntN(3) == 0 {
			timers[n].Stop()
			delete(running, n)
		} else {
			running[n] = time.Duration(step + random.IntN(50))
			q.Set(&timers[n], n, running[n])
		}
		want := slices.Min(append(slices.Collect(maps.Values(running)), Never))
		if owner, due := q.Soonest(); due != want || due != Never && running[owner] != due {
			t.Fatalf("step %d: timer %d is due at %d, want one at %d", step, owner, due, want)
		}
	}
}
