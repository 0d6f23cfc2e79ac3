package supervisor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

const (
	// keepInterval suits the shortest offsets.retention.minutes, which is 1.
	keepInterval = 10 * time.Second
	keepTimeout  = time.Minute
	keepsAtOnce  = 16
	// assumedRetention is used if this user may not read the broker's offsets.retention.minutes.
	assumedRetention = time.Hour
	// longestUnkept is the longest time between two keeps, in case the brokers' retention is
	// lowered meanwhile.
	longestUnkept = 6 * time.Hour
)

// keptGroup is what is known of the expiry of one group's commits.
type keptGroup struct {
	alive time.Time // when it last had a member; zero if that is not known
	due   time.Time // when to look at it next
}

// keepOffsets stops Kafka from deleting the commits of connectors that stay
// out of their groups: failed, stopped, or waiting for their sink.
func (s *Supervisor) keepOffsets(ctx context.Context) {
	known := map[string]*keptGroup{}
	for sleep.For(ctx, keepInterval) {
		var keeping errgroup.Group
		keeping.SetLimit(keepsAtOnce)
		before := known
		known = map[string]*keptGroup{}
		for _, c := range s.current() {
			name := c.inputs().settings.Group
			if known[name] != nil {
				continue
			}
			g := cmp.Or(before[name], &keptGroup{})
			if known[name] = g; c.seat.Joined() {
				*g = keptGroup{alive: time.Now()}
			} else if time.Now().After(g.due) {
				keeping.Go(func() error {
					if err := s.keep(ctx, c.inputs().kafka, name, g); err != nil && ctx.Err() == nil {
						g.due = time.Now().Add(keepInterval)
						s.Log.Warn("could not keep the group's offsets from expiring; retrying", "connector", c.name, "group", name, "error", err)
					}
					return nil
				})
			}
		}
		_ = keeping.Wait() // each has logged its own failure
	}
}

// keep restarts the retention of a group's commits once a third of it has passed. It does so no
// more often, because it joins the group, and a group's offsets cannot be reset while it has a
// member.
func (s *Supervisor) keep(ctx context.Context, cluster config.Kafka, name string, g *keptGroup) error {
	keeper, err := kafka.NewKeeper(cluster, s.Log)
	if err != nil {
		return err
	}
	defer keeper.Close()
	ctx, cancel := context.WithTimeout(ctx, keepTimeout)
	defer cancel()
	retention, err := keeper.Retention(ctx, name)
	if errors.Is(err, kafka.ErrSettingsHidden) {
		retention = assumedRetention
	} else if err != nil {
		return err
	}
	allowed := min(retention/3, longestUnkept)
	if now := time.Now(); now.Sub(g.alive) >= allowed {
		if err := keeper.Keep(ctx, name); err != nil {
			return err
		}
		g.alive = now
	}
	g.due = g.alive.Add(allowed)
	return nil
}
