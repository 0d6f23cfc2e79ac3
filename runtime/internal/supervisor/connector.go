package supervisor

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/plugins"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
	"github.com/holdfast-sink/holdfast/runtime/internal/pipeline"
)

// A connector is watched from a failure until it delivers records, which may take long once it is idle.
const (
	watchInterval     = 100 * time.Millisecond
	idleWatchInterval = time.Second
)

// connector is one run of a connector, which a reload or an operator's restart
// replaces. It makes attempts, each with a new pipeline, until it is stopped or
// a failure needs a person.
type connector struct {
	name   string
	worker *Supervisor
	log    *slog.Logger
	seat   pipeline.Seat
	// history passes from each attempt to the next.
	history *pipeline.History
	stop    context.CancelFunc
	done    chan struct{}
	// These three are guarded by Supervisor.changing. suspended says that the stop is only for a job,
	// and next is set once this run has been told to end.
	stopped, suspended bool
	next               *succession
	// refusal is the fault in its config that keeps it from starting.
	refusal error
	// peers belongs to run's goroutine.
	peers peers
	lag   groupLag

	// mu is taken under the pipeline's lock, so no pipeline is called while it is held.
	mu        sync.Mutex
	origin    place
	runInputs runInputs
	pipeline  *pipeline.Pipeline
	// paused is the operator's word. The config may pause it too. It is set under Supervisor.changing as well.
	paused bool
	streak streak
}

// run ends once the connector is out of its group. It first waits for the runs that are leaving that group.
func (c *connector) run(ctx context.Context, leaving []*connector) {
	defer close(c.done)
	for _, other := range leaving {
		<-other.done
	}
	if c.refusal != nil && ctx.Err() == nil {
		return
	}
	defer c.leaveForGood(ctx)
	for {
		err := c.attempt(ctx)
		if ctx.Err() != nil || c.failure().shown.Manual {
			return
		}
		totals := c.latest().Status().Totals
		if kafka.IsFatal(err) {
			// The next attempt needs a new client. A first refusal may be a passing one.
			c.leave(c.failure().count > 1)
		}
		if err != nil && !c.awaitTurn(ctx) {
			return
		}
		totals.Restarts++
		inputs, unread := c.reread()
		c.prepare(inputs, unread, totals)
	}
}

// attempt runs the latest pipeline until it fails, ctx ends, or it is stuck with an outdated secret.
func (c *connector) attempt(ctx context.Context) error {
	p, ended := c.latest(), make(chan error, 1)
	first, began := p.Status(), time.Now()
	trial := NewTrial(first.Totals, c.inputs().kafka.RebalanceTimeout/2, c.failure().cause.AtWrite)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() { ended <- p.Run(ctx) }()

	secrets := time.NewTicker(secretsInterval)
	defer secrets.Stop()
	var seen status.Connector
	for {
		select {
		case err := <-ended:
			if trial.delivered(p.Status()) {
				c.judge(Moving)
			} else if seen.State == status.Paused {
				c.judge(Idle) // it did not show as failed, so it does not end as failed
			}
			return err
		case <-c.nextWatch():
			seen = p.Status()
			c.judge(trial.Observe(time.Now(), seen))
			if sinkWillNotOpen(seen, time.Since(began)) {
				c.makeWay(ctx)
			}
		case <-secrets.C:
			if ctx.Err() == nil && restartOf(c.inputs().settings).Enabled && mayNeedNewSecret(first, p.Status()) && c.hasNewSecret() {
				c.log.Info("restarting the connector, as it is stuck and a secret has changed")
				stop()
			}
		}
	}
}

func (c *connector) nextWatch() <-chan time.Time {
	switch f := c.failure(); {
	case f.cause.Err != nil:
		return time.After(watchInterval)
	case f.count > 0:
		return time.After(idleWatchInterval)
	}
	return nil
}

// awaitTurn reports whether the next attempt is due, or false if ctx ends first.
func (c *connector) awaitTurn(ctx context.Context) bool {
	for {
		c.makeWay(ctx)
		f, now := c.failure(), time.Now()
		if !now.Before(f.shown.NextAttempt) || !now.Before(f.backoffEnd) && c.mayRejoinEarly(ctx) {
			return ctx.Err() == nil
		}
		if !sleep.For(ctx, min(watchInterval, time.Until(f.shown.NextAttempt))) {
			return false
		}
	}
}

// prepare makes the next attempt's pipeline. If the secrets could not be read,
// that pipeline fails with the reason.
func (c *connector) prepare(inputs runInputs, unread error, totals status.Totals) {
	if !inputs.sameMembership(c.inputs()) {
		c.leave(false)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.streak.cause.Err != nil {
		c.streak.beginAttempt()
		c.log.Info("restarting the connector", "attempt", c.streak.shown.Attempts)
	}
	cfg := c.origin.cfg
	source := func() (plugins.Source, error) {
		if unread != nil {
			return plugins.Source{}, fmt.Errorf("read its secrets again: %w", unread)
		}
		return c.worker.Source(cfg, inputs.settings.Sink.Plugin)
	}
	c.runInputs, c.pipeline = inputs, pipeline.New(pipeline.Spec{
		Kafka: inputs.kafka, Connector: inputs.settings, Parts: c.worker.Parts, ShutdownTimeout: inputs.shutdownTimeout, Source: source,
		Memory: c.origin.memory(), Spool: c.worker.spool.Load(),
		Paused: c.paused || c.origin.settings().Paused, Totals: totals, Log: c.log, Seat: &c.seat, History: c.history, OnFailure: c.failed,
	})
}

// sameMembership reports whether a member that joined with r serves other as well.
func (r runInputs) sameMembership(other runInputs) bool {
	a, b := r.settings, other.settings
	// These are the only sections of a connector that hold secrets.
	a.Kafka, a.Sink, a.Transforms, a.Key, a.Value, a.Aggregation = b.Kafka, b.Sink, b.Transforms, b.Key, b.Value, b.Aggregation
	return r.kafkaCA == other.kafkaCA && reflect.DeepEqual(r.kafka, other.kafka) && reflect.DeepEqual(a, b)
}

func (c *connector) failed(cause pipeline.Failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streak.fail(time.Now(), cause, restartOf(c.runInputs.settings), c.seat.Taken() && c.seat.MemberID() != "")
	c.worker.noteFailure()
}

// lost reports whether the connector is down, and its config does not ask for a restart in so many words.
func (c *connector) lost() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.streak.down && (c.streak.shown.Manual || c.runInputs.settings.Restart == nil)
}

func (c *connector) judge(verdict Verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch since := c.streak.shown.Since; {
	case !c.streak.judge(time.Now(), verdict):
	case verdict == Moving:
		c.log.Info("connector recovered", "after", time.Since(since).Round(time.Millisecond))
	default:
		c.log.Info("connector is running again, with nothing to deliver yet")
	}
}

// withFailure shows a connector as failed until an attempt has proved itself.
// One that is paused, with its sink open, is shown as paused meanwhile.
func (c *connector) withFailure(s status.Connector) status.Connector {
	if f := c.failure(); f.cause.Err != nil && (f.down || s.State != status.Paused) {
		s.Error, s.Failure = f.cause.Err.Error(), &f.shown
	}
	if c.place().settings().Paused {
		s.Notices = append(s.Notices, "its config has paused: true")
	}
	if home := c.place().home(); home.Kept {
		s.Notices = append(s.Notices, "it has the settings from before a fault; mend that and reload: "+summary(home.Faults))
	}
	return s
}

// adopt takes a reloaded config in which nothing has changed that would need a new run.
func (c *connector) adopt(origin place) {
	c.mu.Lock()
	c.origin = origin
	paused := c.paused
	c.mu.Unlock()
	c.latest().SetMemory(origin.memory())
	c.setPaused(paused)
}

func (c *connector) setPaused(paused bool) {
	c.mu.Lock()
	c.paused = paused
	paused = paused || c.origin.settings().Paused
	c.mu.Unlock()
	c.latest().SetPaused(paused)
}

// latest returns the pipeline of the attempt that runs, or that ran last.
func (c *connector) latest() *pipeline.Pipeline {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pipeline
}

func (c *connector) inputs() runInputs {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.runInputs
}

func (c *connector) failure() streak {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.streak
}
