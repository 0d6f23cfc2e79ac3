package supervisor

import (
	"math/rand/v2"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/pipeline"
)

const (
	// longestStay is how long a failed connector keeps partitions that another worker could have.
	// It covers the first four attempts of the default back-off.
	longestStay = 20 * time.Second

	// Each attempt from outside a group rebalances its members, so those have a
	// back-off of their own, which a short restart.max does not shorten.
	firstRejoinDelay   = 30 * time.Second
	leastMaxRejoinWait = time.Minute
	// forgetRejoinsAfter is how long a connector must work for that back-off to start afresh. One that
	// rejoins may deliver for a moment, before it is given the record that fails every worker.
	forgetRejoinsAfter = 5 * time.Minute
)

// streak is a connector's failures since it last delivered records. The zero value has none.
type streak struct {
	// count is the failures, of which the first was at began.
	count int
	began time.Time
	// rejoins is the failures that ended in a leave. It outlasts a recovery, the last of which was at recovered.
	rejoins   int
	recovered time.Time

	// cause and shown are zero once an attempt has found nothing to deliver.
	cause pipeline.Failure
	shown status.Failure
	// down says that the last attempt has failed, and the next has not begun.
	down bool
	// joined says that the last attempt had opened its sink and joined its group.
	joined bool
	// backoffEnd is the earliest time of the next attempt.
	backoffEnd time.Time
}

// restartOf returns a connector's restart settings, or the defaults.
func restartOf(settings config.Connector) (restart config.Restart) {
	if settings.Restart != nil {
		return *settings.Restart
	}
	options.Decode(map[string]any{}, &restart)
	return restart
}

// fail notes an attempt's failure, or a graver cause for the one just noted.
func (s *streak) fail(now time.Time, cause pipeline.Failure, restart config.Restart, joined bool) {
	if s.count == 0 {
		s.began = now
		if now.Sub(s.recovered) >= forgetRejoinsAfter {
			s.rejoins = 0
		}
	}
	if s.cause.Err == nil {
		s.shown = status.Failure{Since: now}
	}
	if !s.down {
		s.count++
	}
	s.cause, s.down, s.joined = cause, true, joined
	delay := backoff.Policy{Initial: restart.Initial, Max: restart.Max}.Delay(s.count)
	s.backoffEnd = now.Add(backoff.Jitter(delay, rand.Int64N))
	s.shown.NextAttempt = s.backoffEnd
	if s.shown.Manual = cause.NeedsDecision || !restart.Enabled; s.shown.Manual {
		s.shown.NextAttempt = time.Time{}
	}
}

func (s *streak) beginAttempt() {
	s.down, s.shown.NextAttempt, s.shown.Manual = false, time.Time{}, false
	s.shown.Attempts++
}

// judge takes a verdict on the attempt that runs, and reports whether the connector has just
// stopped showing as failed.
func (s *streak) judge(now time.Time, verdict Verdict) (recovered bool) {
	if s.down || verdict == Unproved {
		return false
	}
	recovered = s.cause.Err != nil
	if s.cause, s.shown = (pipeline.Failure{}), (status.Failure{}); verdict == Moving && s.count > 0 {
		*s = streak{rejoins: s.rejoins, recovered: now}
	}
	return recovered
}

// overstays reports whether the connector cannot be back at work within the time that it may
// keep its partitions. That is never longer than a dead worker would keep them.
func (s *streak) overstays(now time.Time, sessionTimeout time.Duration) bool {
	limit := s.began.Add(min(longestStay, sessionTimeout))
	return s.count > 0 && (now.After(limit) || s.backoffEnd.After(limit))
}

// left puts off the next attempt of a connector that has left its group. If its sink did not
// even open, it need not wait: it will join only once that is mended.
func (s *streak) left(now time.Time, restart config.Restart) {
	if !s.down || !s.joined {
		return
	}
	s.joined = false
	s.rejoins++
	delay := backoff.Policy{Initial: firstRejoinDelay, Max: max(restart.Max, leastMaxRejoinWait)}.Delay(s.rejoins)
	if rejoin := now.Add(backoff.Jitter(delay, rand.Int64N)); rejoin.After(s.shown.NextAttempt) {
		s.shown.NextAttempt = rejoin
	}
}
