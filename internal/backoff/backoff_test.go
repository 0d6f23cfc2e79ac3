package backoff

import (
	"testing"
	"time"
)

func TestTheDelayDoublesUpToItsLimit(t *testing.T) {
	policy := Policy{Initial: time.Second, Max: 5 * time.Second}
	for failures, seconds := range map[int]time.Duration{1: 1, 2: 2, 3: 4, 4: 5, 1 << 40: 5} {
		if got := policy.Delay(failures); got != seconds*time.Second {
			t.Errorf("after %d failures it is %v", failures, got)
		}
	}
	for last, seconds := range map[time.Duration]time.Duration{0: 1, 1: 2, 4: 5, 9: 5} {
		if got := policy.Next(last * time.Second); got != seconds*time.Second {
			t.Errorf("after a wait of %ds it is %v", last, got)
		}
	}
	if least := Jitter(4*time.Second, func(n int64) int64 { return n - 1 }); least != 3*time.Second {
		t.Errorf("jitter leaves at least %v of 4s", least)
	}
}
