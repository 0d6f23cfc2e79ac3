package main

import (
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

const (
	refusedShare       metric = "% refused"
	halvedRate         metric = "records/s once halved"
	halvedRefusedShare metric = "% refused once halved"
	answerTime         metric = "mean answer ms"
	lastLimit          metric = "last limit in flight"
	secondsBurst       metric = "most requests in 1 s"
	tenthsBurst        metric = "most in 0.1 s"
)

// paceJob is the work of sending single records to a destination that has limits.
type paceJob struct {
	limits
	inFlight int
	adaptive bool
	// rateLimit is in writes a second, and applies unless it is 0.
	rateLimit int
}

// arm has a backlog that outlasts the limits, even with every slot in use.
func (j paceJob) arm(name string) arm {
	return arm{name, dataset{smallJSON, uniform, j.most() + j.inFlight, 1}, j.run}
}

func (j paceJob) run(t *trial) sample {
	plain := httpJob{ordering: "key", batch: 1, inFlight: j.inFlight, times: steady}
	d := plain.destination(t)
	narrow := newBottleneck(j.limits, d)
	delivery := object{"ordering": plain.ordering, "max_in_flight": j.inFlight}
	if j.adaptive {
		delivery["concurrency"] = "adaptive"
	}
	if j.rateLimit > 0 {
		delivery["rate_limit"] = object{"writes": j.rateLimit}
	}
	w := t.startWorker(workerConfig{
		plugin: httpSink, sink: object{"config": object{"url": t.serve(narrow)}},
		connector: object{"aggregation": object{"max_records": plain.batch}, "delivery": delivery},
	})
	await(t, d.started)
	await(t, time.After(j.lasts()-httpDelay))
	pace := must(w.status()).Pace
	if pace == nil || j.adaptive == (pace.Reason == status.FixedLimit) {
		check(fmt.Errorf("the worker's pace is %+v, with adaptive set to %v", pace, j.adaptive))
	}
	plain.finish(t, w, d)
	s := j.measure(narrow.seen())
	s[lastLimit] = float64(pace.InFlightLimit)
	return s
}

// measure takes a rate over the second half of a phase, and all else over the whole of it.
func (l limits) measure(all visits) sample {
	first := all.arrivedIn(0, l.phase)
	s := sample{
		rate: all.rate(l.phase/2, l.phase), refusedShare: first.percentRefused(),
		answerTime: milliseconds(all.arrivedIn(0, l.lasts()).meanAnswer()),
	}
	if l.halves {
		s[halvedRate], s[halvedRefusedShare] = all.rate(l.phase*3/2, l.lasts()), all.arrivedIn(l.phase, l.lasts()).percentRefused()
	}
	if l.quota > 0 {
		s[secondsBurst], s[tenthsBurst] = float64(first.largestBurst(time.Second)), float64(first.largestBurst(time.Second/10))
	}
	return s
}
