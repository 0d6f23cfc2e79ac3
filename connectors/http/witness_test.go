package http

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func TestAWitnessIsNotSentToTheURLOfItsBatch(t *testing.T) {
	for path, wantSent := range map[string]bool{
		"/events":                       true,
		"/{first_offset}-{last_offset}": true,
		"/{batch_id}/{last_offset}":     true,
		"/{partition}/{last_offset}":    false,
	} {
		var sent atomic.Bool
		sink := openAt(t, serve(t, func(http.ResponseWriter, *http.Request) { sent.Store(true) })+path, `{"method": "PUT"}`)
		err := sink.Write(t.Context(), fixture.Witness(fixture.Batch("a", "b")))
		if sent.Load() != wantSent || (err == nil) != wantSent || errors.Is(err, connectors.ErrDuplicate) {
			t.Errorf("%s: sent is %v, with the error %v", path, sent.Load(), err)
		}
	}
}

func TestOnlyAConflictIsADuplicate(t *testing.T) {
	sink := openAt(t, serve(t, answerAsAsked)+"/{key}", `{"reject_statuses": ["4xx"]}`)
	for status, want := range map[string]bool{"409": true, "400": false} {
		err := sink.Write(t.Context(), fixture.Keyed(status+"=a"))
		if fixture.Verdict(err) != "reject" || errors.Is(err, connectors.ErrDuplicate) != want {
			t.Errorf("%s: %v", status, err)
		}
	}
}

func TestAWitnessInConflictIsADuplicateWhateverTheStatusesSay(t *testing.T) {
	url := serve(t, answerAsAsked) + "/{key}"
	for settings, ordinary := range map[string]string{`{}`: "fatal", `{"retry_statuses": ["409"]}`: "retry", `{"reject_statuses": ["409"]}`: "reject"} {
		sink := openAt(t, url, settings)
		if err := sink.Write(t.Context(), fixture.Witness(fixture.Keyed("409=a"))); fixture.Verdict(err) != "reject" || !errors.Is(err, connectors.ErrDuplicate) {
			t.Errorf("%s: the witness got %v", settings, err)
		}
		if err := sink.Write(t.Context(), fixture.Keyed("409=a")); fixture.Verdict(err) != ordinary {
			t.Errorf("%s: an ordinary batch got %v, want %s", settings, err, ordinary)
		}
	}
}
