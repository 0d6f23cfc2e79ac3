package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Each broker answers a Metadata request from its own cache, which stays stale for as long as the
// broker is cut off from the controller. So the client remembers the metadata that it has seen. It
// trusts a single response only if that agrees with it, or has newer leader epochs. Otherwise it
// asks up to maxCompared brokers, and compares their responses.
const (
	maxCompared = 5
	// A comparison waits this long for a majority, and this long more for the rest.
	// Both grow with the time that the first answer took.
	majorityWait = 2 * time.Second
	restWait     = 250 * time.Millisecond
)

// describe looks up the given topics. It never creates one.
func (c *Client) describe(ctx context.Context, topics []string) (*cluster, error) {
	return c.lookUp(ctx, &metadataRequest{topics: sortedSet(topics)}, false)
}

// describeAll looks up every topic that the user may see.
func (c *Client) describeAll(ctx context.Context) (*cluster, error) {
	return c.lookUp(ctx, &metadataRequest{all: true}, false)
}

// crossCheck is describe, but compares several brokers whatever the first one says.
func (c *Client) crossCheck(ctx context.Context, topics []string) (*cluster, error) {
	return c.lookUp(ctx, &metadataRequest{topics: sortedSet(topics)}, true)
}

func (c *Client) lookUp(ctx context.Context, request *metadataRequest, alwaysCompare bool) (*cluster, error) {
	began := time.Now()
	first, err := askAny(ctx, c, func(addr string) (*cluster, error) { return c.metadataFrom(ctx, addr, request) })
	if err != nil {
		return nil, err
	}
	views := comparison{began: began, answers: []*cluster{first}}
	c.mu.Lock()
	defer c.mu.Unlock()
	if alwaysCompare || !c.known.expects(request, first) {
		brokers := sortedSet(slices.AppendSeq(slices.Clone(first.brokers), maps.Keys(c.listed)))
		c.mu.Unlock()
		views = c.compare(ctx, request, first, brokers, began)
		c.mu.Lock()
		if ctx.Err() == nil {
			c.confirmed.note(views)
		}
	}
	cl := c.known.update(request, views)
	c.learnBrokers(cl.brokers)
	return cl, nil
}

// metadataFrom returns one broker's view.
func (c *Client) metadataFrom(ctx context.Context, addr string, request *metadataRequest) (*cluster, error) {
	response, err := call[*cluster](ctx, c, addr, c.cfg.RequestTimeout, request)
	if err != nil {
		return nil, err
	}
	if len(response.brokers) == 0 {
		return nil, fmt.Errorf("broker %s lists no brokers, so it is still starting or has no controller", addr)
	}
	response.source = addr
	return response, nil
}

// compare gathers the views of a few of the brokers, chosen at random.
func (c *Client) compare(ctx context.Context, request *metadataRequest, first *cluster, brokers []string, began time.Time) comparison {
	took := time.Since(began)
	shuffle(brokers)
	brokers = brokers[:min(len(brokers), maxCompared)]
	results := make(chan *cluster, len(brokers)) // nil for a failure
	for _, addr := range brokers {
		if addr == first.source {
			results <- first
			continue
		}
		go func() {
			view, _ := c.metadataFrom(ctx, addr, request)
			results <- view
		}()
	}
	views := comparison{began: began}
	giveUp := time.After(majorityWait + 4*took)
	for pending := len(brokers); pending > 0; pending-- {
		select {
		case view := <-results:
			if view != nil {
				views.answers = append(views.answers, view)
			}
		case <-giveUp:
			pending = 0
		}
		if !views.majority && len(views.answers) > len(brokers)/2 {
			views.majority, giveUp = true, time.After(restWait+took)
		}
	}
	views.complete = len(views.answers) == len(brokers)
	if len(views.answers) == 0 {
		views.answers = []*cluster{first}
	}
	return views
}
