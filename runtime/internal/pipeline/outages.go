package pipeline

import (
	"errors"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// leastOutage hides the holds that last only until a witness has answered, as in any run of bad records.
const leastOutage = time.Second

// outages returns the holds in force. It logs and counts those that have begun or ended since the last call.
func (p *Pipeline) outages(now time.Time) (current []status.Outage) {
	for _, outage := range []*status.Outage{p.engine.Outage(now), p.plan.Outage(now)} {
		if outage != nil && outage.Seconds >= leastOutage.Seconds() {
			current = append(current, *outage)
		}
	}
	lacks := func(outages []status.Outage, source string) bool {
		return !slices.ContainsFunc(outages, func(o status.Outage) bool { return o.Source == source })
	}
	for _, last := range p.report.outages {
		if lacks(current, last.Source) {
			p.log.Info("the hold has ended", "source", last.Source, "after", time.Duration(last.Seconds)*time.Second)
		}
	}
	for _, outage := range current {
		if lacks(p.report.outages, outage.Source) {
			p.totals.Outages++
			p.log.Warn("everything is rejected, so records are held back from the DLQ; see holdfast why", "source", outage.Source, "error", outage.Cause)
		}
	}
	p.report.outages = current
	return current
}

func (p *Pipeline) releaseHeld(now time.Time) error {
	sink, registry := p.engine.ReleaseHeld(now), p.plan.ReleaseHeld(now)
	if !sink && !registry {
		return errors.New("no records are held for an outage; holdfast why says what the partitions wait for")
	}
	p.log.Warn("an operator released the held records; those still rejected go to the DLQ")
	return nil
}
