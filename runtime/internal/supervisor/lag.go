package supervisor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

const (
	// lagCheckInterval is how soon a connector that has stopped reading is noticed.
	lagCheckInterval = 500 * time.Millisecond
	lagInterval      = 2 * time.Second
)

var lagBackoff = backoff.Policy{Initial: lagInterval, Max: 30 * time.Second}

// groupLag is the last measurement of a connector's group, made from outside it.
type groupLag struct {
	mu      sync.Mutex
	watched bool
	// wanted says that it is needed even while the connector reads.
	wanted   bool
	records  int64
	measured time.Time // zero if there is none
	err      error     // of the latest attempt
}

// WatchLags asks Kafka for the lag of each connector that is not reading, until ctx ends.
// A status only reads the last answer, so it never waits for Kafka.
func (s *Supervisor) WatchLags(ctx context.Context) {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	for sleep.For(ctx, lagCheckInterval) {
		for _, c := range s.current() {
			if c.needsGroupLag() && c.lag.claim() {
				watchers.Go(func() { c.watchLag(ctx) })
			}
		}
	}
}

// needsGroupLag holds through a failed connector's attempts, so that no gap follows each.
func (c *connector) needsGroupLag() bool {
	if settings := c.inputs().settings; len(settings.Topics) == 0 && settings.TopicsRegex == "" {
		return false // its file could not be read
	}
	c.lag.mu.Lock()
	wanted := c.lag.wanted
	c.lag.mu.Unlock()
	return wanted || c.failure().cause.Err != nil || !c.latest().Reading()
}

// MeasureGroups has WatchLags measure these connectors' groups even while they read, until it is called again.
func (s *Supervisor) MeasureGroups(names []string) {
	for _, c := range s.current() {
		c.lag.mu.Lock()
		c.lag.wanted = slices.Contains(names, c.name)
		c.lag.mu.Unlock()
	}
}

// Lag is a whole group's lag. AgeSeconds is nil if it is not known.
type Lag struct {
	Records    int64
	AgeSeconds *float64
}

// GroupLag returns the last measurement of a connector's group, if it is being measured.
func (s *Supervisor) GroupLag(name string) Lag {
	c, err := find(s.current(), name)
	if err != nil {
		return Lag{}
	}
	c.lag.mu.Lock()
	defer c.lag.mu.Unlock()
	return c.lag.last()
}

// last needs g.mu.
func (g *groupLag) last() Lag {
	if g.measured.IsZero() {
		return Lag{}
	}
	return Lag{g.records, new(time.Since(g.measured).Seconds())}
}

func (c *connector) watchLag(ctx context.Context) {
	defer c.lag.release()
	var meter *kafka.LagMeter
	closeMeter := func() {
		if meter != nil {
			meter.Close()
			meter = nil
		}
	}
	defer closeMeter()
	for failures := 0; c.needsGroupLag() && slices.Contains(c.worker.current(), c); {
		var (
			records int64
			err     error
		)
		began := time.Now()
		if meter == nil {
			meter, err = c.latest().NewLagMeter()
		}
		if err == nil {
			records, err = meter.Measure(ctx)
		}
		c.lag.note(began, records, err)
		if err == nil {
			failures = 0
		} else {
			failures++
			closeMeter() // the next has fresh metadata, and the secrets as last read
		}
		if !sleep.For(ctx, lagBackoff.Delay(max(failures, 1))) {
			return
		}
	}
}

func (g *groupLag) claim() (claimed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	claimed, g.watched = !g.watched, true
	return claimed
}

func (g *groupLag) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watched, g.measured, g.err = false, time.Time{}, nil
}

func (g *groupLag) note(began time.Time, records int64, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.err = err; err == nil {
		g.records, g.measured = records, began
	}
}

// addTo gives the group's lag to the status of a connector that does not follow its logs' ends itself.
func (g *groupLag) addTo(s *status.Connector) {
	g.mu.Lock()
	defer g.mu.Unlock()
	draining := s.State == status.Stopping && !g.measured.IsZero() // until then, the last fetch is the best there is
	if s.Failure == nil && !draining && (s.Joined || len(s.Partitions) > 0) {
		return
	}
	lag := g.last()
	s.Lag, s.LagAgeSeconds, s.LagOfGroup = lag.Records, lag.AgeSeconds, true
	if g.err != nil && len(s.Troubles) == 0 { // any other trouble most likely has the same cause
		s.Troubles = []string{"lag: " + g.err.Error()}
	}
}
