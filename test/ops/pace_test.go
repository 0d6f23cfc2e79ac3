package ops

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func numbered(count int) (values []string) {
	for i := range count {
		values = append(values, fmt.Sprint("record-", i))
	}
	return values
}

func TestARateLimitHoldsWritesBackAndSaysSo(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, numbered(30)...)
	w := s.start(s.connector("c", "stall_after: 100ms", "delivery: {rate_limit: {records: 100, per: 10h}}"))
	c := w.Await("c", "it to wait", func(c status.Connector) bool { return c.Totals.Delivered == 10 && c.OldestUnsettledSeconds > 0.5 })
	if c.Condition != status.Condition(status.Running) || s.http.Requests() != 1 {
		t.Errorf("it is %s after %d requests", c.Condition, s.http.Requests())
	}
	s.run(w, "why c", 0, "its turn under delivery.rate_limit", "allows each worker {records: 100, per: 10h0m0s}")
	s.call(w, "GET /metrics", 200, `holdfast_rate_limited{connector="c"} 1`)
}

func TestAnAdaptiveLimitFallsToWhatTheDestinationTakes(t *testing.T) {
	s := newScene(t, 1)
	var inFlight atomic.Int32
	s.http.Answer(func([]string) int {
		defer inFlight.Add(-1)
		if inFlight.Add(1) > 6 {
			return http.StatusTooManyRequests
		}
		time.Sleep(100 * time.Millisecond)
		return http.StatusOK
	})
	s.produce(0, numbered(5000)...)
	w := s.start(s.connector("c", "aggregation: {max_records: 1}", "delivery: {ordering: none, concurrency: adaptive, max_in_flight: 200}"))
	w.Await("c", "the limit to settle", func(c status.Connector) bool {
		return c.Pace != nil && c.Totals.Retries > 0 && c.Pace.InFlightLimit <= 7 && c.Pace.Reason != "growing"
	})
	s.run(w, "why c", 0, "the adaptive limit is ")
	s.call(w, "GET /metrics", 200, `holdfast_in_flight_limit_reason{connector="c",reason="fixed"} 0`)
}
