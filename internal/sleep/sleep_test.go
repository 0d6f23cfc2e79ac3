package sleep

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestASleepEndsAtItsDelayAWakeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if !For(ctx, time.Second) || time.Since(start) != time.Second {
			t.Errorf("a sleep of 1s ended at %v", time.Since(start))
		}
		wake := make(chan struct{})
		time.AfterFunc(time.Second, func() { close(wake) })
		if !OrWake(ctx, time.Hour, wake) || time.Since(start) != 2*time.Second {
			t.Errorf("a sleep that was woken at 2s ended at %v", time.Since(start))
		}
		if For(ctx, time.Hour) || time.Since(start) != time.Minute {
			t.Errorf("a sleep whose context ended at 1m ended at %v", time.Since(start))
		}
	})
}
