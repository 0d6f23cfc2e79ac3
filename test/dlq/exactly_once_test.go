package dlq

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// The http sink sends an Idempotency-Key exactly when a batch has a seal.
func TestAReplayIsNeverSealed(t *testing.T) {
	s := newScene(t)
	var sealed atomic.Int32
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Idempotency-Key") != "" {
			sealed.Add(1)
		}
		s.http.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	s.configure("delivery: {guarantee: exactly_once}", "aggregation: {max_records: 1}", `sink: {plugin: http, config: {url: "`+front.URL+`"}}`)
	s.kafka.CreateTopic(s.topic, 1)
	s.http.Refuse("bad", 422)
	s.deadLetter("bad", "good")
	_, before := s.kafka.Committed(s.group, s.topic, 0)
	if sealed.Swap(0) == 0 {
		t.Fatal("the worker's batches had no seals")
	}

	s.http.Answer(nil)
	s.run(0, "replay").wantText("at least once", "1 replayed")
	s.want(s.http.Lines(), "good", "bad")
	if _, after := s.kafka.Committed(s.group, s.topic, 0); sealed.Load() != 0 || after != before {
		t.Fatalf("%d sealed requests; the commit's metadata went from %q to %q", sealed.Load(), before, after)
	}
}
