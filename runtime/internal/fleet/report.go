package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// publish writes this worker's reports until the session ends, after the states that the topic has lost.
func (f *Fleet) publish(ctx context.Context, lost map[string]state) error {
	for connector, s := range lost {
		f.log.Warn("the fleet's topic has lost a connector's state; writing it again", "connector", connector, "state", s.State)
		if err := f.write(ctx, f.message(stateKind, connector, s)); err != nil {
			return err
		}
	}
	for began := time.Now(); ctx.Err() == nil; sleep.For(ctx, f.settings.ReportInterval) {
		if err := f.report(ctx); errors.Is(err, kafka.ErrUnknownTopic) || kafka.IsFatal(err) {
			return err // the next session makes the topic, or logs in, again
		} else if ctx.Err() == nil {
			f.noteFailure(err)
		}
		// By now a worker that only seemed long gone, by its wrong clock, has been heard.
		if time.Since(began) > time.Minute {
			f.forgetSilent(ctx)
		}
	}
	return nil
}

func (f *Fleet) report(ctx context.Context) error {
	f.reporting.Lock()
	defer f.reporting.Unlock()
	if err := f.ctx.Err(); err != nil {
		return err
	}
	own := f.own()
	own.Status = withoutContent(own.Status, f.self.Worker)
	return f.write(ctx, f.message(reportKind, f.self.Worker, own))
}

// own returns this worker's report, with all its texts.
func (f *Fleet) own() report {
	r := report{Admin: f.self.Admin, IntervalSeconds: f.settings.ReportInterval.Seconds(), Status: f.worker.Status()}
	cfg := f.worker.Config()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.digested == cfg { // those of an earlier config would show the wrong differences
		r.Digests = f.digests
	}
	for i := range r.Status.Connectors {
		f.observe(&r.Status.Connectors[i])
	}
	return r
}

func (f *Fleet) forgetSilent(ctx context.Context) {
	var farewells []kafka.Message
	f.mu.Lock()
	for name, p := range f.board.peers {
		if time.Since(p.made) > forgetAfter && f.fault(time.Now()) == nil {
			farewells = append(farewells, kafka.Message{Key: key(reportKind, name), Timestamp: time.Now()})
		}
	}
	f.mu.Unlock()
	_ = f.write(ctx, farewells...) // tried again with the next report
}
