package pipeline

import (
	"errors"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

func TestWhichFailuresNeedADecision(t *testing.T) {
	write := func(verdict wire.Verdict) func(*rig) {
		return func(r *rig) {
			r.set(func(w *world) { w.verdict = verdict })
			r.assign(0)
			r.fetch(0, 1)
		}
	}
	for cause, c := range map[string]struct {
		story                  func(*rig)
		needsDecision, atWrite bool
	}{
		"a fatal write":       {write(wire.Fatal), false, true},
		"a record and no DLQ": {write(wire.Rejected), false, true},
		"the group's refusal": {func(r *rig) { r.fatal <- errors.New("not authorised") }, false, false},
		"a log that is gone":  {func(r *rig) { r.assign(0); r.loseLog(retentionPassed) }, true, false},
		"unreadable metadata": {func(r *rig) {
			r.listener.Assigned([]kafka.Assignment{{TopicPartition: name(0), Epoch: 1, Committed: true, Metadata: "hf9:newer"}})
		}, true, true},
		"a fatal write of the last copies": {func(r *rig) {
			r.set(sinkIsDown)
			r.assign(0)
			r.fetch(0, 1)
			r.loseLog(retentionPassed)
			r.set(func(w *world) { w.verdict = wire.Fatal })
		}, true, true},
	} {
		scenario(t, singly+exactlyOnce, func(r *rig) {
			var last Failure
			r.pipeline.locked(func(time.Time) { r.pipeline.spec.OnFailure = func(f Failure) { last = f } })
			c.story(r)
			if err := <-r.ended; err == nil || last != (Failure{err, c.needsDecision, c.atWrite}) {
				r.Errorf("%s: it ended with %v, and reported %+v", cause, err, last)
			}
		})
	}
}
