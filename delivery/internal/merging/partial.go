package merging

import (
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// mostUnfinished is how many groups one generation has. Two of them take about 3 MiB.
const mostUnfinished = 50_000

// ending is how a group's last result ended.
type ending uint8

const (
	finished ending = iota // by close_when, or there was none
	timedOut               // by a limit, or in a way that is not known
	cutShort               // early
)

// unfinished remembers the groups whose last result did not end by close_when, so
// that their rest is known to be partial. It keeps each for about max_wait, or longer.
type unfinished struct {
	recent, older map[xxh3.Uint128]ending
	began         time.Duration // of recent
}

// swap notes how a group has ended, and returns how it did the time before.
func (u *unfinished) swap(group xxh3.Uint128, next ending, now, lifetime time.Duration) (before ending) {
	if age := now - u.began; u.recent == nil || age > lifetime || len(u.recent) >= mostUnfinished {
		if u.older, u.recent, u.began = u.recent, map[xxh3.Uint128]ending{}, now; age > 2*lifetime {
			u.older = nil
		}
	}
	before = max(u.recent[group], u.older[group])
	if delete(u.older, group); next == finished {
		delete(u.recent, group)
	} else {
		u.recent[group] = next
	}
	return before
}

func (m *Merges) noteEnding(group xxh3.Uint128, next ending) (before ending) {
	return m.unfinished.swap(group, next, m.store.Now(), m.cfg.Limits.MaxWait)
}

// closingOf says how a group has closed. One that close_when ends is partial even
// after a result that a limit ended, as that result had its first records.
func (m *Merges) closingOf(group *batch.Batch) aggregation.Closing {
	now := timedOut
	switch group.ClosedBy {
	case status.ClosedWhen:
		now = finished
	case status.ClosedMaxBytes, status.ClosedMemory, status.ClosedMetadata, status.ClosedDrain:
		now = cutShort
	default:
	}
	before := m.noteEnding(group.Group, now)
	partial := group.Thinned || now == cutShort || before == cutShort || before == timedOut && now == finished
	return aggregation.Closing{By: string(group.ClosedBy), Partial: partial}
}

// Remembered is told of each record that an earlier owner has settled or sealed.
func (m *Merges) Remembered(group xxh3.Uint128, closes bool) {
	switch {
	case !m.store.Merges():
	case closes:
		m.noteEnding(group, finished)
	default:
		m.noteEnding(group, timedOut)
	}
}
