package dlq

import (
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

func TestDecide(t *testing.T) {
	isolate, impatient := Policy{Isolate: true}, Policy{Isolate: true, GiveUpAfter: time.Minute}
	for name, c := range map[string]struct {
		policy  Policy
		failure Failure
		want    Action
	}{
		"an outage of a year":             {isolate, Failure{Verdict: wire.Retry, Records: 1, Failing: 365 * 24 * time.Hour}, Retry},
		"before give_up_after":            {impatient, Failure{Verdict: wire.Retry, Records: 9, Failing: time.Minute - 1}, Retry},
		"at give_up_after":                {impatient, Failure{Verdict: wire.Retry, Records: 9, Failing: time.Minute}, GiveUp},
		"fatal, even after give_up_after": {impatient, Failure{Verdict: wire.Fatal, Records: 1, Failing: time.Hour}, Stop},
		"a rejected batch":                {isolate, Failure{Verdict: wire.Rejected, Records: 2}, Halve},
		"a rejected, sealed batch":        {isolate, Failure{Verdict: wire.Rejected, Records: 2, Sealed: true}, Halve},
		"a rejected record":               {isolate, Failure{Verdict: wire.Rejected, Records: 1}, DeadLetter},
		"rejected, without isolation":     {Policy{}, Failure{Verdict: wire.Rejected, Records: 9}, DeadLetter},
		"a crash beside other writes":     {isolate, Failure{Verdict: wire.Crashed, Records: 9}, Retry},
		"a batch that crashes alone":      {isolate, Failure{Verdict: wire.Crashed, Records: 9, Alone: true}, Halve},
		"a record under suspicion":        {isolate, Failure{Verdict: wire.Crashed, Records: 1, Alone: true, Convictions: 2}, Retry},
		"a record convicted":              {isolate, Failure{Verdict: wire.Crashed, Records: 1, Alone: true, Convictions: 3}, DeadLetter},
		"a sealed batch that crashes":     {isolate, Failure{Verdict: wire.Crashed, Records: 9, Alone: true, Sealed: true, Convictions: 9}, Retry},
	} {
		if got := c.policy.Decide(c.failure); got != c.want {
			t.Errorf("%s: action %d, want %d", name, got, c.want)
		}
	}
}
