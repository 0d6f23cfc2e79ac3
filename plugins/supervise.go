package plugins

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins/internal/protocol"
	"github.com/holdfast-sink/holdfast/plugins/internal/sinkpb"
)

const (
	openTimeout = time.Minute

	firstDelay = 50 * time.Millisecond
	// A plugin that had opened is restarted sooner, because isolating a record that crashes it
	// takes many restarts.
	maxDelayAfterOpen = time.Second
	maxDelay          = 10 * time.Second
	// A process that runs for this long resets the back-off.
	stableRunTime = 10 * time.Second

	// The log repeats the same failure once per repeatInterval, and reports a different one once
	// per newFailureInterval.
	repeatInterval     = 30 * time.Second
	newFailureInterval = time.Second
)

// supervisor is the state that only an instance's own goroutine touches.
type supervisor struct {
	*Instance
	delay time.Duration

	logged   string
	loggedAt time.Time
	unlogged int
	// warned is set from when the log says that the sink is down until it says that it is open.
	warned bool

	// These two belong to the goroutine of watchMetrics while it runs.
	metricsLogged   string
	metricsLoggedAt time.Time
}

func (i *Instance) supervise() {
	defer close(i.stopped)
	v := &supervisor{Instance: i}
	for {
		opened, err := v.runOnce()
		if i.running.Err() != nil {
			return
		}
		if v.report(err); isFatal(err) {
			return
		}
		limit := maxDelay
		if opened {
			limit = maxDelayAfterOpen
		}
		if !v.backOff(limit, 0, nil) {
			return
		}
		i.update(func(status *Status) { status.Restarts++ })
	}
}

func isFatal(err error) bool {
	class, _ := connectors.Classify(err)
	return class == connectors.ClassFatal
}

func (i *Instance) update(change func(*Status)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change(&i.status)
}

// runOnce launches the plugin, opens the sink, and returns when the plugin has ended.
func (v *supervisor) runOnce() (opened bool, err error) {
	s, err := v.launcher.launch(v.running)
	if err != nil {
		return false, err
	}
	v.update(func(status *Status) { status.PID = s.PID() })
	ending := v.running
	defer func() {
		crashed := s.ended()
		s.end(ending)
		if v.metrics != nil {
			v.metrics.Ended()
		}
		v.update(func(status *Status) {
			status.PID = 0
			if crashed || opened {
				status.LastExit, status.LastExitTime = s.Exit(), time.Now()
			}
		})
	}()

	info, err := v.openSink(s)
	if err != nil {
		return false, err
	}
	if err := v.publish(s, info); err != nil {
		ctx, cancel := context.WithTimeout(v.running, grace)
		defer cancel()
		_ = v.close(ctx, s) // publish's error is the one to report
		return true, err
	}
	openedAt, stopWatching := time.Now(), v.watchMetrics(s)
	v.sendAssignments(s)
	v.current.Store(nil)
	stopWatching()

	if !s.ended() {
		ending = v.closeCtx
		v.closeErr = v.close(ending, s)
		return true, errClosed
	}
	if s.delivered.Load() || time.Since(openedAt) > stableRunTime {
		v.delay = 0
	}
	return true, fmt.Errorf("the plugin died (%s)", s.Exit())
}

// close waits for the writes in flight, takes the metrics that count them, and closes the sink.
func (v *supervisor) close(ctx context.Context, s *session) error {
	defer context.AfterFunc(ctx, func() { s.Kill("it did not close in time") })()
	s.busy.Lock()
	v.readMetrics(ctx, s, lastMetricsTimeout)
	return s.close(ctx)
}

// openSink checks the config, and retries Open until it succeeds, fails fatally or the plugin ends.
func (v *supervisor) openSink(s *session) (Info, error) {
	config, problems, err := v.launcher.checkConfig(v.running, s)
	if err != nil {
		return Info{}, err
	}
	if len(problems) > 0 {
		return Info{}, configError(problems)
	}
	for {
		info, err := s.open(v.running, &sinkpb.OpenRequest{Connector: v.launcher.Connector, ConfigJson: config})
		if err == nil || isFatal(err) || s.ended() {
			return info, err
		}
		v.report(err)
		if _, asked := connectors.Classify(err); !v.backOff(maxDelay, asked, s.Done()) || s.ended() {
			return Info{}, err
		}
	}
}

func (s *session) open(ctx context.Context, request *sinkpb.OpenRequest) (Info, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	response, err := s.Open(ctx, request)
	if err != nil {
		explained := s.startError(ctx, "open the sink", err)
		if status.Code(err) != codes.Unimplemented {
			explained = connectors.RetryAfter(explained, 0) // an uncaught exception may be an outage
		}
		return Info{}, explained
	}
	outcome, _ := protocol.DecodeOutcome(response.Outcome)
	if outcome.Verdict == wire.Delivered {
		s.takesPieces = response.TakesPieces
		return Info{Description: s.description, SinglePartition: response.SinglePartition, TakesPieces: response.TakesPieces}, nil
	}
	err = errors.New("open the sink: " + s.relay.Clean(outcome.Message))
	if outcome.Verdict == wire.Fatal {
		return Info{}, connectors.Fatal(err)
	}
	return Info{}, connectors.RetryAfter(err, outcome.Delay)
}

// publish makes a session available to writes. The binary may have been replaced since the
// connector started, so publish refuses one that has stopped being idempotent or has begun to need
// batches of one partition.
func (v *supervisor) publish(s *session, info Info) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if first := v.info; first == nil {
		v.info = &info
	} else if first.Idempotent && !info.Idempotent || !first.SinglePartition && info.SinglePartition {
		return connectors.Fatal(errors.New("the plugin was replaced by one that is not idempotent, or that needs batches of one partition; restart the connector"))
	}
	v.status.Error = ""
	v.current.Store(s)
	close(v.changed)
	v.changed = make(chan struct{})
	if v.warned {
		v.launcher.Log.Info("the sink is open", "pid", s.PID(), "restarts", v.status.Restarts)
		v.warned = false
	}
	return nil
}

// sendAssignments tells the sink of each new assignment, until the session ends or the instance
// closes.
func (v *supervisor) sendAssignments(s *session) {
	var told *sinkpb.AssignRequest
	for {
		if owned := v.owned.Load(); owned != told {
			told = owned
			ctx, cancel := context.WithTimeout(v.running, callTimeout)
			if _, err := s.Assign(ctx, owned); err != nil && status.Code(err) != codes.Unimplemented {
				v.launcher.Log.Debug("the sink did not take its assignment", "error", s.reason(err))
			}
			cancel()
		}
		select {
		case <-v.reassigned:
		case <-s.Done():
			return
		case <-v.running.Done():
			return
		}
	}
}

// backOff waits before the next attempt, or until interrupt is closed. It
// returns false if the instance is closing.
func (v *supervisor) backOff(limit, atLeast time.Duration, interrupt <-chan struct{}) bool {
	v.delay = backoff.Policy{Initial: firstDelay, Max: limit}.Next(v.delay)
	return sleep.OrWake(v.running, max(backoff.Jitter(v.delay, rand.Int64N), atLeast), interrupt)
}

// report puts a failure in the status and, at a limited rate, in the log.
func (v *supervisor) report(err error) {
	fatal := isFatal(err)
	v.update(func(status *Status) { status.Error, status.fatal = err.Error(), fatal })
	interval := repeatInterval
	if err.Error() != v.logged {
		interval = newFailureInterval
	}
	switch {
	case fatal:
		v.launcher.Log.Error("the sink cannot run", "error", err.Error())
	case time.Since(v.loggedAt) < interval:
		v.unlogged++
	default:
		v.launcher.Log.Warn("the sink is down, and will be tried again", "error", err.Error(), "failures", v.unlogged+1)
		v.logged, v.loggedAt, v.unlogged, v.warned = err.Error(), time.Now(), 0, true
	}
}
