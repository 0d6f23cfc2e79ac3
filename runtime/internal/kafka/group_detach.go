package kafka

import (
	"context"

	kafkago "github.com/segmentio/kafka-go"
)

// tell calls the listener, if there is one.
func (g *Group) tell(call func(Listener)) {
	g.telling.Lock()
	defer g.telling.Unlock()
	if g.listener != nil {
		call(g.listener)
	}
}

// Detach ends every assignment without a rebalance: the member keeps its partitions, and takes no
// more commits for them. It waits for a call of the listener that is under way.
func (g *Group) Detach() {
	g.telling.Lock()
	defer g.telling.Unlock()
	g.listener = nil
	g.reportTo(nil)
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, o := range g.owned {
		o.epoch = 0
	}
}

// Attach gives a member that has no listener a new one, and cfg's callbacks. The listener is
// assigned the member's partitions from their commits, as any new owner would be.
func (g *Group) Attach(cfg GroupConfig, l Listener) {
	g.telling.Lock()
	defer g.telling.Unlock()
	g.listener, g.cfg.OnDeleted = l, cfg.OnDeleted
	g.reportTo(cfg.OnTrouble)
	g.wake.raise()
}

// reportTo forgets the troubles so far. Those that last are soon set again.
func (g *Group) reportTo(report func(error)) {
	t := &g.troubles
	t.mu.Lock()
	defer t.mu.Unlock()
	t.report, t.reported, t.conditions = report, false, [activities]condition{}
}

// IsFenced reports whether err says that another worker has taken this one's instance id.
func IsFenced(err error) bool { return isAny(err, kafkago.FencedInstanceID) }

// Workers returns a group's members, without a [Keeper].
func (c *Client) Workers(ctx context.Context, group string) (workers []Member, err error) {
	members, err := c.GroupMembers(ctx, group)
	for _, m := range members {
		if !m.isKeeper() {
			workers = append(workers, m)
		}
	}
	return workers, err
}

// RemoveStaticMember takes the member with this client's instance id out of a group, so that its
// partitions move now and not when its session ends. That member may be of an earlier process.
func (c *Client) RemoveStaticMember(ctx context.Context, group string) error {
	members, err := c.GroupMembers(ctx, group)
	for _, m := range members {
		if m.InstanceID != "" && m.InstanceID == c.cfg.InstanceID {
			return c.leaveGroup(ctx, group, m.ID)
		}
	}
	return err
}
