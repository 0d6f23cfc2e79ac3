package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/segmentio/kafka-go/protocol"
)

const (
	avoidFor     = 5 * time.Second // how long a failed broker is asked last, unless it answers something
	askNextAfter = time.Second     // how long a lookup waits for one broker before it asks another as well
)

var errUnlisted = errors.New("the cluster has stopped listing this broker")

// listing holds a context that is cancelled when the cluster's metadata stops listing a broker.
type listing struct {
	lasts context.Context
	end   context.CancelFunc
}

// learnBrokers replaces the list of live brokers. It needs c.mu.
func (c *Client) learnBrokers(addresses []string) {
	listed := make(map[string]listing, len(addresses))
	for _, addr := range addresses {
		l, ok := c.listed[addr]
		if !ok {
			l.lasts, l.end = context.WithCancel(context.Background())
		}
		listed[addr] = l
	}
	for addr, l := range c.listed {
		if _, ok := listed[addr]; !ok {
			l.end()
		}
	}
	c.listed = listed
}

// whileListed runs a read from a partition's leader, and cancels it if that broker disappears from
// the metadata. A frozen leader would otherwise block the read until the request times out.
func (c *Client) whileListed(ctx context.Context, addr string, read func(context.Context) error) error {
	c.mu.Lock()
	l, ok := c.listed[addr]
	c.mu.Unlock()
	if !ok {
		return read(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.lasts, cancel)()
	err := read(ctx)
	if err != nil && l.lasts.Err() != nil {
		return fmt.Errorf("reading from %s: %w", addr, errUnlisted)
	}
	return err
}

// callAny sends a read-only request to any broker, and returns the first response.
func callAny[R any](ctx context.Context, c *Client, timeout time.Duration, request protocol.Message) (R, error) {
	return askAny(ctx, c, func(addr string) (R, error) { return call[R](ctx, c, addr, timeout, request) })
}

// askAny returns the first successful response. It tries the next broker when one fails or is slow.
// A slow request is not cancelled, because that would close its connection.
func askAny[R any](ctx context.Context, c *Client, ask func(addr string) (R, error)) (none R, failure error) {
	type result struct {
		answer R
		err    error
	}
	order := c.lookupOrder()
	results := make(chan result, len(order))
	for asked, failed := 0, 0; failed < len(order); {
		if asked < len(order) {
			addr := order[asked]
			asked++
			go func() {
				answer, err := ask(addr)
				results <- result{answer, err}
			}()
		}
		select {
		case <-time.After(askNextAfter):
		case r := <-results:
			if r.err == nil {
				return r.answer, nil
			}
			// A fatal error from one broker is returned only if no other broker succeeds.
			if failed++; failure == nil || !IsFatal(failure) && ctx.Err() == nil {
				failure = r.err
			}
		}
	}
	if IsFatal(failure) || errors.Is(failure, context.Canceled) {
		return none, failure
	}
	return none, fmt.Errorf("no broker answers; check kafka.brokers and the network: %w", failure)
}

// lookupOrder returns the brokers to ask, in order. Live brokers are shuffled, because a broker
// that is cut off from the controller keeps answering with stale metadata, and must not always be
// the one asked. Brokers that failed recently come last.
func (c *Client) lookupOrder() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	order := slices.Collect(maps.Keys(c.listed))
	for _, addr := range c.cfg.Brokers {
		if !slices.Contains(order, addr) {
			order = append(order, addr)
		}
	}
	if live := len(c.listed); live >= len(c.cfg.Brokers) {
		shuffle(order[:live])
	} else if live > 0 {
		shuffle(order) // fewer brokers than kafka.brokers has may itself be stale metadata
	}
	maps.DeleteFunc(c.failedAt, func(_ string, at time.Time) bool { return time.Since(at) > avoidFor })
	slices.SortStableFunc(order, func(a, b string) int { return c.failedAt[a].Compare(c.failedAt[b]) })
	return order
}

func shuffle(addresses []string) {
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
}

func (c *Client) noteFailure(addr string, err error) {
	if !errors.Is(err, context.Canceled) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.failedAt[addr] = time.Now()
	}
}

func (c *Client) noteAnswer(addr string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.failedAt, addr)
}
