package sim

import (
	"math/rand/v2"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
)

// addPace sets an adaptive limit, a rate limit or both.
func (s *scenario) addPace(r *rand.Rand) {
	s.Adaptive = r.IntN(3) > 0
	if !s.Adaptive || r.IntN(3) == 0 {
		s.RateLimit = delivery.RateLimit{Writes: pick[int64](r, 0, 2, 10), Records: pick[int64](r, 0, 10, 50), Per: pick(r, 10*ms, 40*ms)}
		if s.RateLimit.Writes+s.RateLimit.Records == 0 {
			s.RateLimit.Bytes = 4000
		}
	}
}

// start is a write, as a rate limit counts it.
type start struct {
	at      time.Duration
	records int64
}

// checkPace is told of each write, probes and retries too.
func (k *worker) checkPace(write *delivery.Write) {
	if pace := k.engine.Pace(k.now()); len(k.calls) > pace.InFlightLimit || pace.InFlightLimit > k.MaxInFlight {
		k.violate("max_in_flight", "%d writes at once, with %+v", len(k.calls), pace)
	} else if k.Adaptive {
		k.saw("limit for " + pace.Reason)
	}
	limit := k.RateLimit
	if limit.Per == 0 {
		return
	}
	for k.starts = append(k.starts, start{k.elapsed, int64(write.Count)}); k.starts[0].at < k.elapsed-limit.Per; {
		k.starts = k.starts[1:]
	}
	writes, records := int64(len(k.starts)), int64(0)
	for _, s := range k.starts {
		records += s.records
	}
	if writes > 1 && (limit.Writes > 0 && writes > limit.Writes || limit.Records > 0 && records > limit.Records) {
		k.violate("rate_limit", "%d writes of %d records within %v", writes, records, limit.Per)
	} else if writes == limit.Writes {
		k.saw("rate limit reached")
	}
}
