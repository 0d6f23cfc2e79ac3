//go:build real

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const (
	apiRecords  = 300
	apiBadID    = 120
	apiBreaksAt = 200
)

// slowAPI takes one order a request, and honours Idempotency-Key. It refuses one order for good,
// and everything from another one on, until it is mended.
type slowAPI struct {
	mu             sync.Mutex
	keys           map[string]bool
	stored         []int
	broken, mended bool
}

func (a *slowAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ Order int }
	err := json.NewDecoder(r.Body).Decode(&body)
	time.Sleep(5 * time.Millisecond)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.broken = !a.mended && (a.broken || body.Order == apiBreaksAt)
	switch key := r.Header.Get("Idempotency-Key"); {
	case err != nil || a.broken || body.Order == apiBadID:
		w.WriteHeader(http.StatusBadRequest)
	case key == "" || !a.keys[key]:
		a.keys[key], a.stored = true, append(a.stored, body.Order)
	}
}

func (a *slowAPI) locked(use func() bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return use()
}

// The one batch takes several times delivery.timeout.
func TestRealASlowAPIOutlastsABadRecordAnOutageAndACrash(t *testing.T) {
	for name, aggregation := range map[string]string{
		"plain":  "{max_records: 300, max_wait: 1h}",
		"merged": "{group_by: [{field: id}], close_when: 'true', strategy: merge, merge: 'records[0].value', batch: {max_records: 300, max_wait: 1h}}",
	} {
		for _, guarantee := range []string{"at_least_once", "exactly_once"} {
			t.Run(name+"/"+guarantee, func(t *testing.T) { outlast(newScene(t, 1), guarantee, aggregation) })
		}
	}
}

func outlast(s *scene, guarantee, aggregation string) {
	api := &slowAPI{keys: map[string]bool{}}
	server := httptest.NewServer(api)
	s.Cleanup(server.Close)
	s.produce(0, ids(0, apiRecords)...)
	w := s.start(withDLQ, "value: {format: json}", "aggregation: "+aggregation,
		"delivery: {guarantee: "+guarantee+", timeout: 400ms, retry: {initial: 5ms, max: 40ms}}",
		`sink: {plugin: http, config: {url: "`+server.URL+`", format: json, body: '{"order": {field:id}}'}}`)
	if guarantee == "exactly_once" {
		testenv.Eventually(s, "some requests", func() bool { return api.locked(func() bool { return len(api.stored) > 50 }) })
		w.Kill()
		w.Start()
	}
	testenv.Eventually(s, "the outage", func() bool { return api.locked(func() bool { return api.broken }) })
	retries := w.Connector("c").Totals.Retries
	w.Await("c", "retries in the outage", func(c status.Connector) bool { return c.Totals.Retries > retries+5 })
	api.locked(func() bool { api.mended = true; return true })
	s.awaitCommit(0, apiRecords)
	s.stopCleanly(w)

	letters := slices.Compact(slices.Sorted(slices.Values(s.deadLetters())))
	if !slices.Contains(letters, ids(apiBadID, apiBadID+1)[0]) || len(letters) > mostLetters {
		s.Errorf("the letters are %v", letters)
	}
	stored := api.stored
	if guarantee == "at_least_once" {
		stored = slices.Compact(slices.Sorted(slices.Values(stored)))
	} else if !slices.IsSorted(stored) {
		s.Errorf("out of order: %v", stored)
	}
	s.Logf("%d letters, and %d repeats", len(letters), len(api.stored)-len(stored))
	for _, id := range stored {
		letters = append(letters, fmt.Sprintf(`{"id":%d}`, id))
	}
	s.wantInAnyOrder("stored or letters", letters, ids(0, apiRecords))
}
