package supervisor

import (
	"cmp"
	"errors"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/pipeline"
)

var (
	epoch    = time.Unix(1e9, 0)
	refused  = pipeline.Failure{Err: errors.New("401"), AtWrite: true}
	defaults = restartOf(config.Connector{})
)

// wantDelay allows for the jitter.
func wantDelay(t *testing.T, s *streak, from time.Time, want time.Duration) {
	t.Helper()
	if got := s.shown.NextAttempt.Sub(from); got > want || got < want*3/4 {
		t.Fatalf("the next attempt is in %v, want about %v", got, want)
	}
}

func TestOnlyDeliveredRecordsResetTheBackoff(t *testing.T) {
	var s streak
	now := epoch
	for attempts, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
		s.fail(now, refused, defaults, true)
		wantDelay(t, &s, now, seconds*time.Second)
		if s.judge(now, Moving) || s.shown.Since != epoch || s.shown.Attempts != attempts {
			t.Fatalf("it shows %+v", s.shown)
		}
		now = s.shown.NextAttempt
		s.beginAttempt()
	}
	if !s.judge(now, Idle) {
		t.Fatal("with nothing to deliver it still shows as failed")
	}
	s.fail(now, refused, defaults, true)
	if wantDelay(t, &s, now, 5*time.Minute); s.shown.Since != now {
		t.Errorf("it has failed since %v", s.shown.Since)
	}
	s.beginAttempt()
	s.judge(now, Moving)
	s.fail(now, refused, defaults, true)
	wantDelay(t, &s, now, time.Second)
}

func TestRejoiningBacksOffWhateverTheSettings(t *testing.T) {
	eager := config.Restart{Enabled: true, Initial: time.Second, Max: time.Second}
	var s streak
	for _, step := range []struct {
		joined bool
		want   time.Duration
	}{{true, 30 * time.Second}, {false, time.Second}, {true, time.Minute}, {true, time.Minute}} {
		s.fail(epoch, refused, eager, step.joined)
		s.left(epoch, eager)
		wantDelay(t, &s, epoch, step.want)
		s.beginAttempt()
	}
}

func TestABriefSuccessDoesNotResetTheRejoinBackoff(t *testing.T) {
	var s streak
	now := epoch
	for _, step := range []struct{ healthy, want time.Duration }{
		{0, 30 * time.Second}, {5 * time.Second, time.Minute}, {4 * time.Minute, 2 * time.Minute}, {5 * time.Minute, 30 * time.Second},
	} {
		now = now.Add(step.healthy)
		s.fail(now, refused, defaults, true)
		s.left(now, defaults)
		wantDelay(t, &s, now, step.want)
		now = s.shown.NextAttempt
		s.beginAttempt()
		s.judge(now, Moving)
	}
}

func TestAFailedConnectorKeepsItsPartitionsForALimitedTime(t *testing.T) {
	var s streak
	s.fail(epoch, refused, defaults, true)
	if at := epoch.Add(19 * time.Second); s.overstays(at, time.Minute) || !s.overstays(at, 10*time.Second) || !s.overstays(at.Add(2*time.Second), time.Minute) {
		t.Error("the limit is not the shorter of 20 seconds and the session")
	}
	if s.fail(epoch, refused, config.Restart{Enabled: true, Initial: time.Hour, Max: time.Hour}, true); !s.overstays(epoch, time.Minute) {
		t.Error("it keeps them although its next attempt comes too late")
	}
}

func TestWhatATrialTakesAsProof(t *testing.T) {
	caughtUp, behind := status.Partition{Position: 9, End: 9}, status.Partition{Position: 5, End: 9}
	buffering := status.Partition{Position: 9, End: 9, Buffered: 2}
	const never = time.Hour
	for name, c := range map[string]struct {
		totals     status.Totals
		partitions []status.Partition
		state      status.State
		opening    bool // the failure was not at a write
		want       Verdict
		after      time.Duration
	}{
		"all delivered":             {totals: status.Totals{Delivered: 1}, partitions: []status.Partition{caughtUp}, want: Moving},
		"some delivered":            {totals: status.Totals{Delivered: 1}, partitions: []status.Partition{caughtUp, behind}, want: Moving, after: trialTime},
		"nothing to read":           {partitions: []status.Partition{caughtUp}, want: Idle, after: trialTime},
		"no partitions":             {want: Idle, after: trialTime + 30*time.Second},
		"all dropped":               {totals: status.Totals{Dropped: 9}, partitions: []status.Partition{caughtUp}, want: Idle, after: trialTime},
		"only letters":              {totals: status.Totals{DeadLettered: 5}, partitions: []status.Partition{behind}, after: never},
		"the end is not known":      {partitions: []status.Partition{{End: -1}}, after: never},
		"a write is retried":        {partitions: []status.Partition{{Position: 9, End: 9, InFlight: 1}}, opening: true, after: never},
		"buffering after a write":   {partitions: []status.Partition{buffering}, after: never},
		"buffering after the start": {partitions: []status.Partition{buffering}, opening: true, want: Idle, after: trialTime},
		"paused":                    {partitions: []status.Partition{caughtUp}, state: status.Paused, after: never},
	} {
		trial := NewTrial(status.Totals{}, 30*time.Second, !c.opening)
		seen := status.Connector{State: cmp.Or(c.state, status.Running), Ready: true, Totals: c.totals, Partitions: c.partitions}
		var took time.Duration
		for took < never && trial.Observe(epoch.Add(took), seen) == Unproved {
			took += time.Second
		}
		if got := trial.Observe(epoch.Add(took), seen); got != c.want || took != c.after {
			t.Errorf("%s: verdict %d after %v, want %d after %v", name, got, took, c.want, c.after)
		}
	}
}
