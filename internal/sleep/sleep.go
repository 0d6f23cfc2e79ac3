// Package sleep waits in ways that a context can cut short.
package sleep

import (
	"context"
	"time"
)

// For waits until the delay has passed or ctx ends. It reports whether ctx is still live.
func For(ctx context.Context, delay time.Duration) bool { return OrWake(ctx, delay, nil) }

// OrWake is like [For], but also returns when it can receive from wake.
func OrWake(ctx context.Context, delay time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	case <-wake:
	}
	return ctx.Err() == nil
}
