package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/sleep"
)

// troubleAfter keeps routine failures, such as a leader's move, from being reported.
const troubleAfter = 500 * time.Millisecond

var retryPolicy = backoff.Policy{Initial: 10 * time.Millisecond, Max: time.Second}

// retryDelay is the state of one retry loop. The zero value starts afresh.
type retryDelay struct{ last time.Duration }

// next returns from half to all of the policy's next delay.
func (d *retryDelay) next() time.Duration {
	d.last = retryPolicy.Next(d.last)
	return d.last/2 + rand.N(d.last/2)
}

// signal wakes one goroutine. Signals that it has not yet seen count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// retry repeats attempt until it succeeds, fails in a way that a retry cannot fix, or ctx ends.
func retry[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	var delay retryDelay
	var cause error
	for {
		result, err := attempt()
		if err == nil || IsFatal(err) || errors.Is(err, ErrUnknownTopic) || errors.Is(err, ErrGroupActive) {
			return result, err
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if !sleep.For(ctx, delay.next()) {
			return result, fmt.Errorf("%w (gave up: %w)", cause, ctx.Err())
		}
	}
}

func retryErr(ctx context.Context, attempt func() error) error {
	_, err := retry(ctx, func() (struct{}, error) { return struct{}{}, attempt() })
	return err
}

// condition is the latest error of an activity, and the time since which it has been failing.
type condition struct {
	err   error
	since time.Time
}

func (c *condition) set(err error) {
	if c.err == nil && err != nil {
		c.since = time.Now()
	}
	c.err = err
}

func (c *condition) lasting() bool { return c.err != nil && time.Since(c.since) >= troubleAfter }

// troubles merges the conditions of several activities into one OnTrouble callback.
type troubles struct {
	report func(error) // may be nil

	mu         sync.Mutex
	conditions [activities]condition
	reported   bool
}

// activity is a source of trouble. Earlier ones are reported before later ones.
type activity int

const (
	joining activity = iota
	heartbeating
	watchingTopics
	findingOffsets
	activities
)

func (t *troubles) set(a activity, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.report == nil || err == nil && t.conditions[a].err == nil {
		return
	}
	t.conditions[a].set(err)
	for _, c := range t.conditions {
		if c.lasting() {
			t.reported = true
			t.report(c.err)
			return
		}
	}
	if t.reported {
		t.reported = false
		t.report(nil)
	}
}
