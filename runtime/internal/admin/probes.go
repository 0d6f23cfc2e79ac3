package admin

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func healthz(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (a *api) readyz(w http.ResponseWriter, _ *http.Request) {
	reasons := []string{"the worker is stopping"}
	if a.running.Err() == nil {
		reasons = whyUnready(a.worker.Status().Connectors)
	}
	if len(reasons) > 0 {
		http.Error(w, strings.Join(reasons, "\n"), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// whyUnready never quotes an error, because /readyz needs no token and errors can hold records'
// data.
func whyUnready(connectors []status.Connector) (reasons []string) {
	if len(connectors) == 0 {
		return []string{"the worker is starting"}
	}
	for _, c := range connectors {
		var reason string
		switch {
		case c.Ready, c.State == status.Paused, c.State == status.Stopping, c.State == status.Stopped:
			continue
		case c.State == status.Failed:
			reason = "it has failed"
		case c.State == status.Starting:
			reason = "its sink is not open yet"
		case c.Stalled:
			reason = whyStalled(c)
		default:
			reason = "it is not in its consumer group, or cannot find its topics"
		}
		reasons = append(reasons, fmt.Sprintf("%s is not ready: %s; see holdfast why %[1]s", c.Name, reason))
	}
	return reasons
}

func whyStalled(c status.Connector) string {
	for _, p := range c.Partitions {
		if p.Stalled && p.Hold != nil {
			return fmt.Sprintf("it is stalled at %s/%d offset %d, in the %s stage", p.Topic, p.Partition, p.Hold.Offset, p.Hold.Stage)
		}
	}
	return "it is stalled, as it cannot fetch or cannot commit"
}
