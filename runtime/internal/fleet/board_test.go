package fleet

import (
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func TestAgesDoNotDependOnClocksAgreeing(t *testing.T) {
	now := time.Now()
	for _, skew := range []time.Duration{0, -3 * time.Hour, 3 * time.Hour} {
		b := newBoard()
		b.since = now.Add(-time.Second)
		theirs := now.Add(skew).Round(0)
		failure := &status.Failure{Since: theirs.Add(-time.Minute)}
		r := report{IntervalSeconds: 2, Status: status.Worker{Now: theirs, Connectors: []status.Connector{{Name: "c", Failure: failure}}}}
		b.take(now, reportKind, "b", (&Fleet{}).message(reportKind, "b", r).Value)

		p := b.peers["b"]
		if p.silent(now.Add(13*time.Second)) || !p.silent(now.Add(16*time.Second)) {
			t.Errorf("with its clock %s ahead, the report seems %s old", skew, now.Sub(p.made))
		}
		if ago := now.Sub(p.aged(*p.connector("c"), 0).Failure.Since); ago < time.Minute || ago > time.Minute+time.Second {
			t.Errorf("with its clock %s ahead, it seems to have failed %s ago", skew, ago)
		}
	}
}

func TestAStopForAJobEndsByItself(t *testing.T) {
	f := &Fleet{board: newBoard()}
	for left, want := range map[time.Duration]status.State{time.Minute: status.Stopped, -time.Second: status.Paused} {
		lease := state{ID: "a", State: status.Stopped, Until: time.Now().Add(left), Then: status.Paused}
		f.board.take(time.Now(), stateKind, "c", f.message(stateKind, "c", lease).Value)
		if got := f.wanted("c"); got.State != want || f.StateOf("c") != status.Paused || (got.ID == lease.ID) != (left > 0) {
			t.Errorf("with %s left, it is to be %+v", left, got)
		}
	}
}

func TestAConnectorWaitsForItsStateUntilItHasLongBeenAbleToRead(t *testing.T) {
	f := &Fleet{board: newBoard(), states: map[string]*applied{}, started: time.Now().Add(-time.Hour)}
	for _, joined := range []bool{false, true} {
		if f.observe(&status.Connector{Name: "c", Joined: joined}); f.wanted("c") != waiting {
			t.Errorf("it does not wait, with joined %t", joined)
		}
	}
	if f.states["c"].joined = f.states["c"].joined.Add(-statePatience); f.wanted("c").State != status.Running {
		t.Error("it waits for ever")
	}
}

func TestAReportFromBeforeTheStartIsAsOldAsItSays(t *testing.T) {
	now, past := time.Now(), history{}
	for _, worker := range []string{"dead", "gone"} {
		past.add(reportKind, worker, (&Fleet{}).message(reportKind, worker, report{IntervalSeconds: 2, Status: status.Worker{Now: now.Add(-time.Minute)}}).Value)
	}
	past.add(reportKind, "gone", nil)
	if b := past.board(now, now); len(b.peers) != 1 || !b.peers["dead"].silent(now) {
		t.Errorf("the board has %+v", b.peers)
	}
}
