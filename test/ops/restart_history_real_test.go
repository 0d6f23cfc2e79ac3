//go:build real

package ops

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
)

func TestARegistrysHoldGoesOnThroughARestart(t *testing.T) {
	s := newScene(t, 1)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error_code": 40403, "message": "Schema not found"}`, http.StatusNotFound)
	}))
	t.Cleanup(registry.Close)
	d := s.door("unused")
	s.produce(0, slices.Repeat([]string{"\x00\x00\x00\x00\x01a"}, 100)...)
	c := s.connector("c", d.sink(), "value: {format: avro}", "dlq: {topic: "+s.dlq+", hold_for: 15m}")
	w := s.startWithToken("first", c, "HOLDFAST_KAFKA_SCHEMA_REGISTRY_URL="+registry.URL)
	w.Await("c", "the hold", holdsAfter(0))
	s.giveToken(w, "second")
	w.Await("c", "the restart", holdsAfter(1))
	s.call(w, "PUT /connectors/c/stop", 204)
	if letters := w.Connector("c").Totals.DeadLettered; letters > 32 {
		t.Errorf("%d records became letters", letters)
	}
}
