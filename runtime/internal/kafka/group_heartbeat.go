package kafka

import (
	"context"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/holdfast-sink/holdfast/internal/sleep"
)

// keepBeating sends heartbeats, through rebalances too: their answers are
// what tells a slow rebalance from a coordinator that is out of reach.
func (g *Group) keepBeating(term context.Context) error {
	interval := min(time.Second, g.client.cfg.SessionTimeout/3)
	var delay retryDelay
	for wait := interval; sleep.OrWake(term, wait, g.beatNow); {
		err := g.beat(term)
		if term.Err() != nil {
			break
		}
		if IsFatal(err) || g.expelled(err) {
			return err
		}
		g.troubles.set(heartbeating, err)
		if err != nil {
			wait = min(interval, delay.next())
		} else {
			wait, delay = interval, retryDelay{}
		}
	}
	return term.Err()
}

func (g *Group) beat(term context.Context) error {
	g.mu.Lock()
	me := g.me
	g.mu.Unlock()
	if me.generation == noGeneration {
		return nil
	}
	c, sent := g.client, time.Now()
	// A third of the session leaves time to try another connection or coordinator.
	timeout := min(c.cfg.RequestTimeout, max(c.cfg.SessionTimeout/3, time.Second))
	code, err := callGroup[int16](term, c, g.cfg.Name, timeout,
		&heartbeatRequest{Group: g.cfg.Name, Generation: me.generation, MemberID: me.memberID, InstanceID: c.cfg.InstanceID})
	if err != nil {
		return err
	}
	err = c.groupError(code, g.cfg.Name)

	g.mu.Lock()
	defer g.mu.Unlock()
	current := g.me == me && g.phase == stable
	switch {
	case isAny(err, kafkago.IllegalGeneration) && !current:
		return nil // overtaken by this member's own rejoin
	case isAny(err, kafkago.RebalanceInProgress):
		if current {
			g.requestRejoin()
		}
	case err != nil:
		return err
	}
	g.renewLease(sent)
	return nil
}

// renewLease notes that the coordinator accepted a request sent at the given
// time, and so keeps the member for a session from then. It needs g.mu.
func (g *Group) renewLease(sent time.Time) {
	end, endTerm := sent.Add(g.client.cfg.SessionTimeout), g.endTerm
	switch {
	case g.lease == nil:
		g.lease = time.AfterFunc(time.Until(end), func() { endTerm(errSessionExpired) })
	case time.Now().After(g.leaseEnd):
		endTerm(errSessionExpired)
		return
	case end.After(g.leaseEnd):
		g.lease.Reset(time.Until(end))
	default:
		return
	}
	g.leaseEnd = end
}
