package fault

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

// Answered says that the sink has decided on the records, one way or the other.
func Answered(v wire.Verdict) bool { return v == wire.Delivered || v == wire.Rejected }

// Sort reads the result of a write of count records.
//
// final has the outcome of each record that is delivered, or rejected by a mark
// of its own, and nil for those that stay in the batch. It is nil if all records
// share one outcome. rest is the gravest outcome among the records that stay.
func Sort(result wire.Result, count int) (final []*wire.Outcome, rest wire.Outcome) {
	if len(result.Marks) == 0 || result.Verdict == wire.Crashed {
		return nil, result.Outcome
	}
	final = make([]*wire.Outcome, count)
	for index, outcome := range result.Marked() {
		if index < 0 || index >= count {
			return nil, wire.Outcome{Verdict: wire.Fatal, Message: fmt.Sprintf("it marked record %d in a batch of %d, which is a bug in the plugin", index, count)}
		}
		final[index] = outcome
	}

	rest = wire.Outcome{Verdict: wire.Delivered}
	var delay time.Duration
	for i, outcome := range final {
		if outcome == nil {
			outcome = &result.Outcome
		} else if outcome.Verdict == wire.Rejected {
			continue
		}
		final[i] = outcome
		if outcome.Verdict != wire.Delivered {
			final[i], delay = nil, max(delay, outcome.Delay)
			if gravity(outcome.Verdict) > gravity(rest.Verdict) {
				rest = *outcome
			}
		}
	}
	rest.Delay = delay
	return final, rest
}

func gravity(v wire.Verdict) int {
	return slices.Index([]wire.Verdict{wire.Delivered, wire.Rejected, wire.Retry, wire.Crashed, wire.Fatal}, v)
}
