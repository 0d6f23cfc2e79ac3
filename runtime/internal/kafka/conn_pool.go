package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/segmentio/kafka-go/protocol"
)

const (
	maxIdleTime  = 4 * time.Minute // below the idle limits of brokers and common load balancers
	maxIdleConns = 12              // per broker

	// keptConns is what an idle connector needs of a broker: one connection for its long poll, and
	// one for everything else. Any more are spare, and are closed once they have gone unused.
	keptConns      = 2
	leastSpareTime = 5 * time.Second

	// briefPatience is the longest that a request waits for a connection which a brief request has.
	briefPatience = 250 * time.Millisecond
)

// pool holds one client's connections. Each carries one request at a time, since a broker answers
// a connection's requests in order, and a commit must not queue behind a long poll or a join.
type pool struct {
	patience time.Duration

	mu      sync.Mutex
	brokers map[string]*brokerConns // by address
	sweptAt time.Time
	closed  bool
}

type brokerConns struct {
	idle []*conn // the latest used last, so that spare ones stay unused
	lent []*connLoan

	// spareTime grows whenever a spare connection is needed again after it was closed. A load that
	// comes in regular bursts therefore soon keeps its connections.
	spareTime time.Duration
	trimmedAt time.Time // when a spare was last closed; zero once that has been acted on
}

// connLoan is one request's use of a connection, including the time to open one.
type connLoan struct {
	from       *brokerConns
	briefUntil time.Time     // zero unless the request is brief
	ended      chan struct{} // nil unless it is
}

// isBrief reports whether a broker answers such a request from memory, without waiting for anything.
func isBrief(key protocol.ApiKey) bool {
	return key == protocol.Heartbeat || key == protocol.Metadata || key == protocol.ListOffsets || key == protocol.FindCoordinator
}

// borrow returns an idle connection, or nil if the caller is to open one. The loan must be given back.
//
// Heartbeats and lookups run on timers that often coincide. So that this opens no connection, a request
// waits for a brief one to end, which is also quicker than a new login. A commit never waits.
func (p *pool) borrow(ctx context.Context, addr string, key protocol.ApiKey) (*connLoan, *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.brokers[addr]
	if b == nil {
		b = &brokerConns{spareTime: leastSpareTime}
		p.brokers[addr] = b
	}
	now := time.Now()
	cn := b.takeIdle(now)
	for giveUp := now.Add(p.patience); cn == nil && key != protocol.OffsetCommit && now.Before(giveUp) && ctx.Err() == nil; {
		i := slices.IndexFunc(b.lent, func(l *connLoan) bool { return now.Before(l.briefUntil) })
		if i < 0 {
			break
		}
		brief := b.lent[i]
		p.mu.Unlock()
		select {
		case <-brief.ended:
		case <-time.After(min(brief.briefUntil.Sub(now), giveUp.Sub(now))):
		case <-ctx.Done():
		}
		p.mu.Lock()
		now = time.Now()
		cn = b.takeIdle(now)
	}
	if cn == nil {
		b.noteShortage(now)
	}
	loan := &connLoan{from: b}
	if isBrief(key) {
		loan.briefUntil, loan.ended = now.Add(p.patience), make(chan struct{})
	}
	b.lent = append(b.lent, loan)
	return loan, cn
}

func (b *brokerConns) takeIdle(now time.Time) *conn {
	for i, cn := range slices.Backward(b.idle) {
		if now.Before(cn.mutedUntil) {
			continue
		}
		b.idle = slices.Delete(b.idle, i, i+1)
		if cn.usable(now) {
			return cn
		}
		cn.close()
	}
	return nil
}

// noteShortage adjusts spareTime when a connection has to be opened.
func (b *brokerConns) noteShortage(now time.Time) {
	switch {
	case len(b.lent) < keptConns || b.trimmedAt.IsZero():
		return
	case now.Sub(b.trimmedAt) < maxIdleTime:
		b.spareTime = min(4*b.spareTime, maxIdleTime)
	default:
		b.spareTime = leastSpareTime
	}
	b.trimmedAt = time.Time{}
}

// giveBack ends a loan. cn is nil if no connection is left of it.
func (p *pool) giveBack(loan *connLoan, cn *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b, now := loan.from, time.Now()
	b.lent = slices.DeleteFunc(b.lent, func(l *connLoan) bool { return l == loan })
	if loan.ended != nil {
		close(loan.ended)
	}
	switch {
	case cn == nil:
	case p.closed:
		cn.close()
	default:
		cn.idleSince = now
		if b.idle = append(b.idle, cn); len(b.idle) > maxIdleConns {
			b.closeOldest()
		}
	}
	if now.Sub(p.sweptAt) >= time.Second {
		p.sweptAt = now
		for _, b := range p.brokers {
			b.trim(now)
		}
	}
}

// trim closes the connections that have been idle for too long.
func (b *brokerConns) trim(now time.Time) {
	for len(b.idle) > 0 {
		unused := now.Sub(b.idle[0].idleSince)
		if unused > b.spareTime && len(b.idle)+len(b.lent) > keptConns {
			b.trimmedAt = now
		} else if unused <= maxIdleTime {
			return
		}
		b.closeOldest()
	}
}

func (b *brokerConns) closeOldest() {
	b.idle[0].close()
	b.idle = slices.Delete(b.idle, 0, 1)
}

// close ends the idle connections, and from then on each that is given back.
func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, b := range p.brokers {
		for _, cn := range b.idle {
			cn.close()
		}
		b.idle = nil
	}
}
