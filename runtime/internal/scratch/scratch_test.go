package scratch

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const allowance = 8 << 20

func seated(space *Space, wanted func() bool) *Claim {
	c := &Claim{Space: space, Allowance: func() int64 { return allowance }, Wanted: wanted}
	c.Enter()
	return c
}

func always() bool { return true }

// start runs work, and returns whether it has ended once nothing more can happen.
func start(work func()) (ended func() bool) {
	var done atomic.Bool
	go func() {
		work()
		done.Store(true)
	}()
	return func() bool {
		synctest.Wait()
		return done.Load()
	}
}

func TestLargeRecordsShareTheAllowanceAndThenTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		space := NewSpace(4)
		first, second, huge, small := seated(space, always), seated(space, always), seated(space, always), seated(space, always)
		if err := errors.Join(first.Need(allowance/2), second.Need(allowance/2), huge.Need(1<<30), small.Need(Small)); err != nil {
			t.Fatal(err)
		}
		swollen := start(func() { _ = first.Need(allowance) })
		if swollen() {
			t.Fatal("two readers went past the allowance at once")
		}
		if huge.Release(); !swollen() {
			t.Fatal("the turn was not passed on")
		}
		first.Release()
		second.Release()
		if err := small.Need(allowance); err != nil || small.hasTurn {
			t.Fatalf("the allowance did not all come back: %v", err)
		}
	})
}

func TestRecordIsGivenUpIfTheBudgetFilledMeanwhile(t *testing.T) {
	c := seated(NewSpace(1), func() bool { return false })
	if err := c.Need(allowance + 1); !errors.Is(err, ErrUnwanted) || !c.Unwanted() {
		t.Fatalf("got %v", err)
	}
	if c.Release(); c.Unwanted() || c.Need(allowance) != nil {
		t.Fatal("the refusal outlasted its slab")
	}
}

func TestSlowServerHoldsUpNoOtherReader(t *testing.T) {
	for size, wait := range map[int]time.Duration{Small: 0, allowance + 1: patience} {
		synctest.Test(t, func(t *testing.T) {
			space, began := NewSpace(1), time.Now()
			waiting := seated(space, always)
			_ = waiting.Need(size)
			back := waiting.StepAside()

			other := seated(space, always)
			if err := other.Need(allowance + 1); err != nil || time.Since(began) != wait {
				t.Fatalf("the other reader waited %s, not %s: %v", time.Since(began), wait, err)
			}
			isBack := start(back)
			if isBack() {
				t.Fatal("two readers have one seat")
			}
			other.Release()
			if other.Leave(); !isBack() || len(space.turn) == 1 != waiting.hasTurn {
				t.Fatal("the reader did not get back what it had")
			}
		})
	}
}
