package main

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestABottleneckServesWhatItsLimitsSay(t *testing.T) {
	for name, c := range map[string]struct {
		limits
		want sample
	}{
		"refuses": {limits{capacity: 4, halves: true}, sample{rate: 40, refusedShare: 50, halvedRate: 20, halvedRefusedShare: 75, answerTime: 50}},
		"queues":  {limits{capacity: 4, queues: true}, sample{rate: 80, refusedShare: 0, answerTime: 75}},
		"a quota": {limits{quota: 20}, sample{rate: 20, refusedShare: 75, answerTime: 50, secondsBurst: 80, tenthsBurst: 8}},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.phase = 2 * time.Second
			b := newBottleneck(c.limits, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(httpDelay) }))
			post := func() { b.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil)) }
			// Eight arrive together every 100 ms, and the last eight after the limits have ended.
			for range c.lasts()/(2*httpDelay) + 1 {
				for range 8 {
					go post()
				}
				time.Sleep(2 * httpDelay)
				synctest.Wait()
			}
			all := b.seen()
			if got := c.measure(all); !maps.Equal(got, c.want) {
				t.Errorf("%s: got %v, want %v", name, got, c.want)
			}
			if last := all.arrivedIn(c.lasts(), time.Hour); len(last) != 8 || slices.ContainsFunc(last, func(v visit) bool { return v.refused }) {
				t.Errorf("%s: after the limits came %+v", name, last)
			}
		})
	}
}
