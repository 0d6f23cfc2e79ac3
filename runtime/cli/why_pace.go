package cli

import (
	"io"

	"github.com/holdfast-sink/holdfast/internal/status"
)

var limitCauses = map[string]string{
	"growing":  "and rising",
	"ceiling":  "which is delivery.max_in_flight; raise that to let it try more",
	"demand":   "as there is too little work, or too little that may go at once, to try more",
	"refusals": "as the destination refuses more, or lets them time out",
	"quota":    "and writes are spaced out, as the destination refuses a higher rate; delivery.rate_limit would spare it the refusals",
	"latency":  "as more would only wait in the destination's queue",
}

// printPace prints nothing for a fixed limit.
func printPace(out io.Writer, c status.Connector, worker string) {
	if p := c.Pace; p != nil && limitCauses[p.Reason] != "" {
		printTerminalLine(out, "  the adaptive limit%s is %d in flight, %s", onWorker(worker), p.InFlightLimit, limitCauses[p.Reason])
	}
}
