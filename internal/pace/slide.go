package pace

const (
	// A refusal is at a new low if no more than lowStep of the last low is allowed.
	lowStep = 0.97
	// Refusals are sparse if sparseOdds writes are served for each.
	sparseOdds = 12
	// slideSteps is how many new lows show that sparse refusals do not come from the load.
	slideSteps = 4
)

// slide watches for refusals that are too sparse to make an episode, yet go on however little is
// allowed. Each draws a cut, and together they would wear the limit down. Those that the
// load causes are either dense, or keep coming at about the same level.
type slide struct {
	// from is what was allowed at its first refusal, and low at its last step.
	from, low float64
	// served and refused count the writes since that step.
	served, refused int
	// The sparse steps are counted, with their writes and refusals.
	steps, writes, refusals int
}

// note is told of a refusal. If cuts have proved useless, it returns the share of writes that is refused.
func (s *slide) note(allowed float64) (share float64, useless bool) {
	if allowed >= s.from {
		*s = slide{from: allowed, low: allowed}
	}
	if allowed > lowStep*s.low {
		return 0, false
	}
	if s.served >= sparseOdds*s.refused {
		s.steps, s.writes, s.refusals = s.steps+1, s.writes+s.served+s.refused, s.refusals+s.refused
	}
	if s.low, s.served, s.refused = allowed, 0, 0; s.steps < slideSteps {
		return 0, false
	}
	return float64(s.refusals) / float64(s.writes), true
}
