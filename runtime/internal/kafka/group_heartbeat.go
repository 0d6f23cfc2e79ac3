package kafka

import (
	"context"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/holdfast-sink/holdfast/internal/sleep"
)

// heartbeatLoop sends heartbeats, even during a rebalance. Their responses are the only way to tell a
// slow rebalance from a coordinator that cannot be reached.
func (g *Group) heartbeatLoop(session context.Context) error {
	interval := min(time.Second, g.client.cfg.SessionTimeout/3)
	var delay retryDelay
	for wait := interval; sleep.OrWake(session, wait, g.heartbeatNow); {
		err := g.heartbeat(session)
		if session.Err() != nil {
			break
		}
		if IsFatal(err) || g.fenced(err) {
			return err
		}
		g.troubles.set(heartbeating, err)
		if err != nil {
			wait = min(interval, delay.next())
		} else {
			wait, delay = interval, retryDelay{}
		}
	}
	return session.Err()
}

func (g *Group) heartbeat(session context.Context) error {
	g.mu.Lock()
	me := g.me
	g.mu.Unlock()
	if me.generation == noGeneration {
		return nil
	}
	c, sent := g.client, time.Now()
	// A third of the session leaves time to try another connection or coordinator.
	timeout := min(c.cfg.RequestTimeout, max(c.cfg.SessionTimeout/3, time.Second))
	code, err := callGroup[int16](session, c, g.cfg.Name, timeout,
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
		return nil // this member joined a new generation while the heartbeat was in flight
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

// renewLease records that the coordinator accepted a request sent at the given time, and so will
// not expire the member for a session timeout from then. It needs g.mu.
func (g *Group) renewLease(sent time.Time) {
	end, endSession := sent.Add(g.client.cfg.SessionTimeout), g.endSession
	switch {
	case g.lease == nil:
		g.lease = time.AfterFunc(time.Until(end), func() { endSession(errSessionExpired) })
	case time.Now().After(g.leaseEnd):
		endSession(errSessionExpired)
		return
	case end.After(g.leaseEnd):
		g.lease.Reset(time.Until(end))
	default:
		return
	}
	g.leaseEnd = end
}
