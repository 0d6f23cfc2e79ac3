package columns

import (
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// In each period, a field is logged at most once, and at most maxMisfits fields are.
const (
	misfitPeriod = time.Hour
	maxMisfits   = 100
)

// misfitLog tells of inferred columns that are null where a record has a value, since queries of them come out wrong.
type misfitLog struct {
	// key is the format's config key.
	key    string
	mu     sync.Mutex
	since  time.Time
	logged map[string]bool
}

func (l *misfitLog) warn(column *sieve) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) >= misfitPeriod {
		l.since, l.logged = time.Now(), map[string]bool{}
	}
	if l.logged[column.path] || len(l.logged) == maxMisfits {
		return
	}
	l.logged[column.path] = true
	slog.Warn(fmt.Sprintf("some values of a field do not fit its inferred column, which is null for them, and went to the column _extra; "+
		"list the field in %s.columns with a type that holds them all, such as json, and set %[1]s.unknown_fields: infer", l.key),
		"field", column.path, "type", column.kind)
}
