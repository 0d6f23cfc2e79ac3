package admin

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func healthz(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (a *api) readyz(w http.ResponseWriter, _ *http.Request) {
	reasons := []string{"the worker is stopping"}
	if a.running.Err() == nil {
		reasons = whyUnready(a.local().Connectors)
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
		if c.Ready || c.State == status.Paused || c.State == status.Stopping || c.State == status.Stopped {
			continue
		}
		reasons = append(reasons, fmt.Sprintf("%s is not ready: it is %s%s; see holdfast why %[1]s", c.Name, c.Condition, detailOf(c)))
	}
	return reasons
}

// detailOf follows the condition in a sentence.
func detailOf(c status.Connector) string {
	switch {
	case c.Failure != nil:
		return ", " + c.Outlook(time.Now())
	case c.State == status.Starting:
		return ", as its sink is not open yet"
	case c.Condition == status.Joining:
		return ", as it is not in its consumer group or cannot find its topics"
	case c.Condition == status.Holding:
		return " records, as everything is rejected"
	case c.Condition != status.Stalled:
		return ""
	}
	for _, p := range c.Partitions {
		if p.Stalled && p.Hold != nil {
			return fmt.Sprintf(" at %s/%d offset %d, in the %s stage", p.Topic, p.Partition, p.Hold.Offset, p.Hold.Stage)
		}
	}
	return ", as it cannot fetch or cannot commit"
}
