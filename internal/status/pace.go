package status

import "github.com/holdfast-sink/holdfast/internal/pace"

// FixedLimit is the reason for a limit that is not adaptive.
const FixedLimit = "fixed"

// LimitReasons lists every reason for a limit on the writes in flight.
var LimitReasons = []string{
	FixedLimit, string(pace.Growing), string(pace.Ceiling), string(pace.Demand), string(pace.Refusals), string(pace.Quota), string(pace.Latency),
}

// Pace is how fast a connector may write.
type Pace struct {
	InFlightLimit int `json:"in_flight_limit"`
	// Reason is one of LimitReasons.
	Reason string `json:"reason"`
	// WritesPerSecond is the rate to which writes are spaced out, if the reason is a quota.
	WritesPerSecond float64 `json:"writes_per_second,omitempty"`
	// RateLimited says that a write is waiting for delivery.rate_limit.
	RateLimited bool `json:"rate_limited"`
	// DelayedSeconds is what is left of a delay that the destination asked for.
	DelayedSeconds float64 `json:"delayed_seconds"`
}
