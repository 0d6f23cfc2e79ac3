package fault

import (
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/wire"
)

func TestSortSeparatesFinalOutcomesFromTheGravestOther(t *testing.T) {
	mark := func(index int, v wire.Verdict, delay time.Duration) wire.Mark {
		return wire.Mark{Index: index, Outcome: wire.Outcome{Verdict: v, Delay: delay}}
	}
	for name, c := range map[string]struct {
		whole wire.Verdict
		marks []wire.Mark
		final string // a letter for each record: delivered, rejected, or - for one that stays
		rest  wire.Outcome
	}{
		"no marks":               {wire.Rejected, nil, "", wire.Outcome{Verdict: wire.Rejected}},
		"one rejected":           {wire.Delivered, []wire.Mark{mark(1, wire.Rejected, 0)}, "drd", wire.Outcome{Verdict: wire.Delivered}},
		"the rest rejected":      {wire.Rejected, []wire.Mark{mark(0, wire.Delivered, 0)}, "d--", wire.Outcome{Verdict: wire.Rejected}},
		"the longest delay":      {wire.Rejected, []wire.Mark{mark(0, wire.Retry, 1), mark(2, wire.Retry, 9)}, "---", wire.Outcome{Verdict: wire.Retry, Delay: 9}},
		"marks before its crash": {wire.Crashed, []wire.Mark{mark(0, wire.Delivered, 0)}, "", wire.Outcome{Verdict: wire.Crashed}},
	} {
		final, rest := Sort(wire.Result{Outcome: wire.Outcome{Verdict: c.whole}, Marks: c.marks}, 3)
		got := ""
		for _, outcome := range final {
			if outcome == nil {
				got += "-"
			} else {
				got += map[wire.Verdict]string{wire.Delivered: "d", wire.Rejected: "r"}[outcome.Verdict]
			}
		}
		if got != c.final || rest != c.rest {
			t.Errorf("%s: got %q and %+v", name, got, rest)
		}
	}
	if _, rest := Sort(wire.Result{Marks: []wire.Mark{mark(3, wire.Delivered, 0)}}, 3); rest.Verdict != wire.Fatal {
		t.Errorf("a mark beyond the batch gave %+v", rest)
	}
}

func TestOnlyACrashAloneAfterAnAnswerConvicts(t *testing.T) {
	var h History
	for i, step := range []struct {
		alone       bool
		answers     uint64
		suspect     bool
		convictions int
		probe       bool
	}{{false, 0, false, 0, false}, {false, 1, true, 0, false}, {true, 2, true, 0, true}, {true, 2, true, 0, true}, {true, 3, true, 1, true}} {
		h.Fail(time.Duration(i+1), wire.Outcome{Verdict: wire.Crashed}, step.alone, step.answers)
		_, probe := h.Probe(step.answers)
		if _, again := h.Probe(step.answers); again || probe != step.probe || h.Suspect() != step.suspect || h.Convictions() != step.convictions {
			t.Fatalf("crash %d: %+v, with a probe: %v", i+1, h, probe)
		}
	}
	if h.Fail(9, wire.Outcome{Verdict: wire.Retry}, true, 3); h.Suspect() || h.Failures() != 6 || h.Since() != 1 {
		t.Errorf("after a failure that was no crash: %+v", h)
	}
}
