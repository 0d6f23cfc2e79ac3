package pace

import (
	"math"
	"time"
)

const (
	// A round times at least leastTimed writes, and goes on to mostTimed while its verdict is in doubt.
	leastTimed = 4
	mostTimed  = 200
	// Writes are queueing once they take tolerated times as long as they have, and a cut leaves
	// headroom times as many in flight as the destination seems to serve at once.
	tolerated = 1.8
	headroom  = 1.3
	// ownPart is how much of the fall in latency that a cut should bring proves the queue to be of our making.
	ownPart = 1.0 / 3
	// sure is how many standard errors chance is allowed. One lucky round must not become the baseline.
	sure = 2.5
)

// latencies are those of one round, in seconds.
type latencies struct {
	count        int
	sum, squares float64
}

func (l *latencies) add(took time.Duration) {
	x := max(took, time.Microsecond).Seconds()
	l.count, l.sum, l.squares = l.count+1, l.sum+x, l.squares+x*x
}

// scatter returns the sum of the squared deviations, as a share of the mean's square.
func (l latencies) scatter() float64 {
	mean := l.sum / float64(l.count)
	return max(l.squares/(mean*mean)-float64(l.count), 0)
}

// queue tells whether writes wait in a queue at the destination. Its latencies are logarithms of means.
type queue struct {
	// base is the latency without a queue, if known is set.
	base  float64
	known bool
	// scatter and timed sum up earlier rounds, as a short one says little of how much latencies vary.
	scatter, timed float64
	trial          trial
}

// trial is the limit and the latency before a cut whose effect is not known yet.
type trial struct {
	limit   int
	latency float64
}

type verdict int

const (
	unsure    verdict = iota // more writes must be timed
	flowing                  // the limit may grow
	queueing                 // it is to be cut
	misjudged                // the last cut is to be undone
)

// judge takes a round's latencies, and returns the new limit if the verdict changes it. busy is
// the time that writes spent in flight during it, which counts the slow ones that have yet to end.
func (q *queue) judge(times latencies, busy time.Duration, limit int, full bool) (int, verdict) {
	const assumedScatter, assumedTimed = 2, 4 // until enough is known, latencies are taken to vary widely
	count := float64(times.count)
	variance := (q.scatter + times.scatter() + assumedScatter) / (q.timed + count + assumedTimed)
	mean := max(times.sum, busy.Seconds()) / count
	next, verdict := q.weigh(math.Log(mean), sure*math.Sqrt(variance/count), times.count >= mostTimed, limit, full)
	if verdict != unsure {
		fade := min(mostTimed/(q.timed+count), 1)
		q.scatter, q.timed = fade*(q.scatter+times.scatter()), fade*(q.timed+count)
	}
	return next, verdict
}

// weigh takes a latency that may be off by doubt. If it is final, no better one will come.
func (q *queue) weigh(latency, doubt float64, final bool, limit int, full bool) (int, verdict) {
	if t := q.trial; t.limit > 0 {
		mark := t.latency - ownPart*math.Log(float64(t.limit)/float64(limit))
		if math.Abs(latency-mark) < doubt && !final {
			return 0, unsure
		}
		if q.trial = (trial{}); latency+doubt > mark {
			q.base = latency + doubt
			return t.limit, misjudged
		}
	}
	if !q.known || latency+doubt < q.base {
		q.base, q.known = latency+doubt, true
	}
	switch excess := latency - q.base - math.Log(tolerated); {
	case excess <= 0 || excess < doubt && final:
		return 0, flowing
	case excess < doubt:
		return 0, unsure
	case limit == 1 || !full: // the limit is not what sets the load
		q.base = latency + doubt
		return 0, flowing
	}
	q.trial = trial{limit, latency}
	serving := float64(limit) / math.Exp(latency-q.base)
	return min(max(int(math.Ceil(headroom*serving)), (limit+1)/2), limit-1), queueing
}
