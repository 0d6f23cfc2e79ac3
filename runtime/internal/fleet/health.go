package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

var errNotLoaded = errors.New("it has not been read yet")

// health is whether this worker can use the topic. The proof is that its own reports come back.
type health struct {
	// failure is the last error since one did.
	failure error
	echoed  time.Time
	// twin is when another process last reported under this worker's name.
	twin time.Time
	// admitted says that the cluster has taken this worker's login, so a refusal is about the topic.
	admitted bool
}

func (f *Fleet) noteLogin(admitted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.health.admitted = admitted
}

func (f *Fleet) noteFailure(err error) {
	if err == nil || f.ctx.Err() != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.health.failure == nil {
		f.log.Warn("cannot use the fleet's topic; delivery goes on, and this is retried", "topic", f.topic, "error", err)
	}
	f.health.failure = err
	if _, unfit := errors.AsType[unfitError](err); unfit || kafka.IsFatal(err) && f.health.admitted {
		f.markLoaded()
	}
}

// noteOwnReport needs f.mu.
func (f *Fleet) noteOwnReport(now time.Time) {
	own := f.board.peers[f.self.Worker]
	switch {
	case own == nil:
	case !own.Status.Started.Equal(f.started):
		f.health.twin = now
	default:
		if f.health.failure != nil {
			f.log.Info("the fleet's topic works again", "topic", f.topic)
		}
		f.board.since, f.health.failure, f.health.echoed = own.made, nil, now
	}
}

// fault returns what keeps this worker from seeing the fleet truly, or nil. It needs f.mu.
func (f *Fleet) fault(now time.Time) error {
	h, patience := f.health, silentAfter(f.settings.ReportInterval)
	if now.Sub(h.twin) < patience {
		return fmt.Errorf("another worker is also named %s; give each its own fleet.worker", f.self.Worker)
	}
	err := cmp.Or(h.failure, f.board.fault())
	switch {
	case err != nil:
	case f.board.since.IsZero():
		err = errNotLoaded
	case now.Sub(h.echoed) > patience && now.Sub(f.board.since) > patience:
		err = errors.New("this worker's reports do not come back from it; check its brokers")
	default:
		return nil
	}
	return fmt.Errorf("the fleet's topic %s: %w", f.topic, err)
}
