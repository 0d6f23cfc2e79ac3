package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// A failed connector first keeps its partitions, so that a short outage causes
// no rebalance. If the failure lasts, it leaves them to the group's other
// members. Alone in the group it stays, as that disturbs no one.

const (
	lookInterval = 2 * time.Second
	lookTimeout  = 3 * time.Second
	slowOpen     = 10 * time.Second
	// refusedLookInterval keeps wrong credentials from being tried every few seconds.
	refusedLookInterval = time.Minute
)

// peers is how a failed connector looks at its group.
type peers struct {
	client   *kafka.Client // nil until it is needed
	nextLook time.Time
	// outside says that no member of the group has this worker's instance id.
	outside bool
}

// makeWay leaves the group if the connector has been failing for long, and others could take over.
func (c *connector) makeWay(ctx context.Context) {
	f, inputs := c.failure(), c.inputs()
	if f.cause.Err == nil {
		c.peers.close()
		return
	}
	// A static member may hold partitions from an earlier run, without having joined in this one.
	holds := c.seat.MemberID() != "" || inputs.kafka.InstanceID != "" && !c.peers.outside
	if !holds || c.seat.Taken() || c.seat.Err() != nil || !f.overstays(time.Now(), inputs.kafka.SessionTimeout) || !c.peers.due() {
		return
	}
	if others, err := c.others(ctx); err != nil || others == 0 || !c.leave(true) {
		return
	}
	c.log.Warn("leaving the group to its other members, as the connector keeps failing", "group", inputs.settings.Group)
	c.removeStaticMember(ctx)
}

// mayRejoinEarly reports whether there is no one to disturb, or a new secret to try.
func (c *connector) mayRejoinEarly(ctx context.Context) bool {
	if !c.peers.due() {
		return false
	}
	if c.hasNewSecret() {
		return true
	}
	others, err := c.others(ctx)
	return err == nil && others == 0
}

// sinkWillNotOpen tells an attempt that is stuck from one that is about to need its partitions.
func sinkWillNotOpen(s status.Connector, opening time.Duration) bool {
	return opening > slowOpen || slices.ContainsFunc(s.Instances, func(i status.Instance) bool { return i.Error != "" })
}

// leave reports false if an attempt has the seat. With stayAway, it puts off the return.
func (c *connector) leave(stayAway bool) bool {
	if c.seat.MemberID() != "" {
		c.peers.outside = false
	}
	if !c.seat.Leave() {
		return false
	}
	c.peers.close()
	c.mu.Lock()
	defer c.mu.Unlock()
	if stayAway {
		c.streak.left(time.Now(), restartOf(c.runInputs.settings))
	}
	return true
}

// leaveForGood frees the partitions of a static member only if it has failed. One that merely
// stops is expected back.
func (c *connector) leaveForGood(ctx context.Context) {
	cause := c.failure().cause.Err
	fenced := kafka.IsFenced(cause) || kafka.IsFenced(c.seat.Err()) // the id is then another worker's
	if c.seat.Leave(); cause != nil && !fenced {
		c.removeStaticMember(context.WithoutCancel(ctx))
	}
	c.peers.close()
}

func (c *connector) removeStaticMember(ctx context.Context) {
	inputs := c.inputs()
	if inputs.kafka.InstanceID == "" {
		return
	}
	err := c.ask(ctx, func(ctx context.Context, client *kafka.Client) error {
		return client.RemoveStaticMember(ctx, inputs.settings.Group)
	})
	if c.peers.outside = err == nil; err != nil {
		c.log.Warn("could not leave the group; its partitions move when the session times out", "group", inputs.settings.Group, "error", err)
	}
}

// others counts the group's members that are not this worker.
func (c *connector) others(ctx context.Context) (count int, err error) {
	inputs := c.inputs()
	err = c.ask(ctx, func(ctx context.Context, client *kafka.Client) error {
		members, err := client.Workers(ctx, inputs.settings.Group)
		for _, m := range members {
			if m.ID != c.seat.MemberID() && (m.InstanceID == "" || m.InstanceID != inputs.kafka.InstanceID) {
				count++
			}
		}
		return err
	})
	if kafka.IsFatal(err) {
		c.peers.nextLook = time.Now().Add(refusedLookInterval)
	}
	return count, err
}

func (c *connector) ask(ctx context.Context, question func(context.Context, *kafka.Client) error) (err error) {
	if c.peers.client == nil {
		if c.peers.client, err = kafka.NewClient(c.inputs().kafka, c.log); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	return question(ctx, c.peers.client)
}

// due reports whether it is time to look at the group again, and if so counts that look.
func (p *peers) due() bool {
	now := time.Now()
	if now.Before(p.nextLook) {
		return false
	}
	p.nextLook = now.Add(lookInterval)
	return true
}

func (p *peers) close() {
	if p.client != nil {
		p.client.Close()
		p.client = nil
	}
}
