package pipeline

import (
	"log/slog"
	"slices"
	"sync"
	"time"
)

const logRepeatInterval = 30 * time.Second

// logLimit lets a recurring event be logged once, and then now and again.
type logLimit struct {
	last    time.Time
	skipped int
}

// allow says whether to log now, and how many were not logged before this one.
func (l *logLimit) allow(now time.Time) (skipped int, due bool) {
	if !l.last.IsZero() && now.Sub(l.last) < logRepeatInterval {
		l.skipped++
		return 0, false
	}
	skipped, *l = l.skipped, logLimit{last: now}
	return skipped, true
}

// troubles are the lasting conditions that a pipeline is retrying, by source.
type troubles struct {
	log      *slog.Logger
	mu       sync.Mutex
	bySource map[string]*trouble
}

type trouble struct {
	err   error // nil once it has cleared
	since time.Time
	// limit outlives the trouble, so that one which comes and goes stays quiet.
	limit  logLimit
	logged bool
}

func newTroubles(log *slog.Logger) *troubles {
	return &troubles{log: log, bySource: map[string]*trouble{}}
}

func (t *troubles) reporter(source string) func(error) {
	return func(err error) { t.report(source, err) }
}

// report notes a source's latest error or, with nil, that it works.
func (t *troubles) report(source string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.bySource[source]
	if err == nil {
		if known != nil && known.logged {
			t.log.Info("recovered", "part", source, "after", time.Since(known.since).Round(time.Millisecond))
		}
		if known != nil {
			known.err, known.logged = nil, false
		}
		return
	}

	now := time.Now()
	if known == nil {
		known = &trouble{}
		t.bySource[source] = known
	}
	if known.err == nil {
		known.since = now
	}
	known.err = err
	if skipped, due := known.limit.allow(now); due {
		known.logged = true
		t.log.Warn("retrying", "part", source, "error", err, "for", now.Sub(known.since).Round(time.Second), "not_logged", skipped)
	}
}

// withdraw stops showing a source's error, without saying that the source works.
func (t *troubles) withdraw(source string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.bySource[source]; known != nil {
		known.err = nil
	}
}

// lasting returns how long a source has been in trouble, or 0.
func (t *troubles) lasting(source string) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.bySource[source]; known != nil && known.err != nil {
		return time.Since(known.since)
	}
	return 0
}

func (t *troubles) list() (lines []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for source, known := range t.bySource {
		if known.err != nil {
			lines = append(lines, source+": "+known.err.Error())
		}
	}
	slices.Sort(lines)
	return lines
}
