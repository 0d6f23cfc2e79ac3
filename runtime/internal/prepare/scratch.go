package prepare

import (
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
)

// WorkUnder makes the preparer ask a claim before a record swells.
func (p *Preparer) WorkUnder(claim *scratch.Claim) {
	p.claim = claim
	if p.key != nil {
		p.key.WorkUnder(claim)
	}
	if p.value != nil {
		p.value.WorkUnder(claim)
	}
	if p.runner != nil {
		p.runner.WorkUnder(claim)
	}
}

// Trim lets go of the last record, and of all but a little memory.
func (p *Preparer) Trim() {
	p.prepared = connectors.Record{}
	if p.key != nil {
		p.key.Trim()
	}
	if p.value != nil {
		p.value.Trim()
	}
	if p.runner != nil {
		p.runner.Trim()
	}
	if p.labeller != nil {
		p.labeller.trim()
	}
}
