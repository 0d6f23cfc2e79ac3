// Package fault keeps the evidence about failures: what a sink's result says of
// each record, and what has happened to a batch so far. It decides nothing.
package fault

import (
	"time"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// A crash ends every write in the plugin's process, so it blames none of them.
// A batch that meets this many becomes a suspect, and is sent alone.
const crashesBeforeSuspicion = 2

// History is what has happened to one batch.
type History struct {
	Attempts  int
	LastError string
	// Held says that its rejections since HeldAt are taken for an outage. Witnessed says
	// that a write has succeeded since, so a rejection of its next attempt is believed.
	Held, Witnessed bool
	HeldAt          time.Duration

	// failures counts failures in a row, the first of which was at since.
	failures int
	since    time.Duration
	// delivered is the most records that one failed attempt has delivered, of those still in the batch.
	delivered int

	suspect               bool
	crashes, crashesAlone int
	// A crash alone is a conviction only if the plugin has answered another write
	// since the crash before, as it may be crashing on everything. answers is the
	// count of its answers at the batch's last crash.
	convictions int
	answers     uint64
	probed      bool // since its last crash
}

// Fail records a failed attempt. alone says that no other write ran beside it,
// and answers is how many writes the plugin has answered in all.
func (h *History) Fail(now time.Duration, failure wire.Outcome, alone bool, answers uint64) {
	if h.failures++; h.failures == 1 {
		h.since = now
	}
	h.LastError = failure.Message
	if failure.Verdict != wire.Crashed {
		h.suspect = false
		return
	}
	if alone {
		if h.crashesAlone > 0 && answers != h.answers {
			h.convictions++
		}
		h.crashesAlone++
	}
	h.crashes++
	h.suspect = alone || h.crashes >= crashesBeforeSuspicion
	h.answers, h.probed = answers, false
}

// Progressed is told how many records an attempt delivered before it failed. If the batch
// got further than before, the destination is only slow, so its failures are counted anew.
// left says that those records have left the batch.
func (h *History) Progressed(delivered int, left bool) {
	if delivered > h.delivered {
		h.failures, h.delivered = 0, delivered
	}
	if left {
		h.delivered = 0
	}
}

// Reset starts again for a batch that has lost some of its records, which may
// have been the ones at fault.
func (h *History) Reset(staySuspect bool) {
	*h = History{Attempts: h.Attempts, LastError: h.LastError, suspect: h.suspect && staySuspect}
}

// ForLaterHalf returns the history of records that are split off the batch.
func (h *History) ForLaterHalf() History { return History{Attempts: h.Attempts, suspect: h.suspect} }

// Failures returns the number of failures in a row.
func (h *History) Failures() int { return h.failures }

// Since returns when those began.
func (h *History) Since() time.Duration { return h.since }

// Suspect says that the batch may crash the plugin, and must be sent alone.
func (h *History) Suspect() bool { return h.suspect }

// Convictions counts the crashes that only the batch can have caused.
func (h *History) Convictions() int { return h.convictions }

// Probe says whether another record should be sent first, so that a further
// crash would be a conviction. It says so once for each crash. tried counts the
// earlier crashes that proved nothing.
func (h *History) Probe(answers uint64) (tried int, due bool) {
	due = !h.probed && h.crashesAlone > 0 && h.answers == answers
	h.probed = h.probed || due
	return h.crashesAlone - h.convictions - 1, due
}
