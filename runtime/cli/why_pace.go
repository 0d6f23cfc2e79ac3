package cli

import (
	"io"

	"github.com/holdfast-sink/holdfast/internal/pace"
	"github.com/holdfast-sink/holdfast/internal/status"
)

var limitCauses = map[pace.Reason]string{
	pace.Growing:  "and rising",
	pace.Ceiling:  "which is delivery.max_in_flight; raise that to let it try more",
	pace.Demand:   "as there is too little work, or too little that may go at once, to try more",
	pace.Refusals: "as the destination refuses more, or lets them time out",
	pace.Quota:    "and writes are spaced out",
	pace.Latency:  "as more would only wait in the destination's queue",
}

// printPace prints nothing for a fixed limit.
func printPace(out io.Writer, c status.Connector, worker string) {
	if p := c.Pace; p != nil && limitCauses[pace.Reason(p.Reason)] != "" {
		printTerminalLine(out, "  the adaptive limit%s is %d in flight, %s", onWorker(worker), p.InFlightLimit, limitCauses[pace.Reason(p.Reason)])
	}
}
