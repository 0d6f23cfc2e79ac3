package admin

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func TestReadinessSaysWhyNot(t *testing.T) {
	const private = "a record's data"
	stuck := []status.Partition{{Topic: "t", Partition: 2, Stalled: true, Hold: &status.Hold{Offset: 7, Stage: status.StageBackoff, WaitingFor: private}}}
	for _, c := range []struct {
		status.Connector
		want string
	}{
		{status.Connector{State: status.Running, Joined: true}, ""},
		{status.Connector{State: status.Running, Joined: true, Outages: []status.Outage{{Cause: private}}}, "holding"},
		{status.Connector{State: status.Running, Joined: true, Error: private, Failure: &status.Failure{Manual: true}}, "waits for you"},
		{status.Connector{State: status.Paused, Stalled: true}, ""},
		{status.Connector{State: status.Stopping}, ""},
		{status.Connector{State: status.Stopped}, ""},
		{status.Connector{State: status.Starting}, "sink is not open"},
		{status.Connector{State: status.Running, Troubles: []string{private}}, "consumer group"},
		{status.Connector{State: status.Running, Stalled: true}, "cannot fetch"},
		{status.Connector{State: status.Running, Stalled: true, Partitions: stuck}, "t/2 offset 7, in the backoff stage"},
		{status.Connector{State: status.Failed, Error: private}, "failed"},
	} {
		c.Conclude()
		got := strings.Join(whyUnready([]status.Connector{c.Connector}), "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || strings.Contains(got, private) {
			t.Errorf("%s: got %q, want %q", c.State, got, c.want)
		}
	}
}

func TestAWorkerIsUnreadyAsItStartsAndStops(t *testing.T) {
	running, stop := context.WithCancel(t.Context())
	defer stop()
	handler := newHandler(running, idleWorker(t, "{}"), "127.0.0.1:8083")
	for _, want := range []string{"starting", "stopping"} {
		if answer := ask(handler, http.MethodGet, "/readyz"); answer.Code != 503 || !strings.Contains(answer.Body.String(), want) {
			t.Errorf("answered %d %q, want 503 and %q", answer.Code, answer.Body, want)
		}
		stop()
	}
}
