package prepare

import "github.com/holdfast-sink/holdfast/runtime/internal/transform"

// Trace makes the preparer record what each transform does from now on. A record that is
// neither decoded nor transformed has no journey.
func (p *Preparer) Trace() *transform.Trace {
	if p.runner == nil {
		p.runner = new(transform.Chain).NewRunner()
	}
	return p.runner.Trace()
}
