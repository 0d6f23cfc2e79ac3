package parts

import (
	"context"
	"errors"
	"time"
)

var errOutOfTime = errors.New("the write ran out of time, and goes on with the rest of the batch; " +
	"to do it in one write, raise delivery.timeout or make batches smaller")

// pace ends a write between two parts rather than in the middle of one. A request that is cut off
// may have taken effect, so a slow receiver would get one repeat for every timeout.
type pace struct {
	began   time.Time
	slowest time.Duration
}

// check returns an error if another part might not finish in time. The first may always start.
func (p *pace) check(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	deadline, limited := ctx.Deadline()
	if limited && !p.began.IsZero() && time.Until(deadline) < 2*p.slowest+deadline.Sub(p.began)/20 {
		return errOutOfTime
	}
	return nil
}

func (p *pace) send(part *Part, send func(*Part) error) error {
	start := time.Now()
	if p.began.IsZero() {
		p.began = start
	}
	err := send(part)
	p.slowest = max(p.slowest, time.Since(start))
	return err
}
