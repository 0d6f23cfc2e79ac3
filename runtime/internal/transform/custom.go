package transform

import (
	"errors"
	"fmt"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

// customSpec is a step that names a transform of the program's own.
type customSpec struct {
	Guard
	part     *parts.Part[connectors.Transform]
	settings any
}

// customSpecOf returns the step's spec, or nil if it names none of the program's transforms.
func (b *builder) customSpecOf(tree map[string]any) *customSpec {
	part := b.decoded.Parts.Step(tree)
	if part == nil {
		return nil
	}
	return &customSpec{Guard{When: tree["when"], Unless: tree["unless"]}, part, tree[part.Name]}
}

func (s *customSpec) build(b *builder) action {
	_, problems := s.part.New(s.settings)
	for _, problem := range problems {
		b.fail(errors.New(problem.Message), problem.Path...)
	}
	if b.decoded.ExactlyOnce {
		b.fail(s.part.ExactlyOnce())
	}
	// It may decode either side. The later steps check each record.
	b.decoded.KeyJSON, b.decoded.ValueJSON = true, true
	slot := len(b.chain.customs)
	b.chain.customs = append(b.chain.customs, s)
	// The instance guards the original's bytes, and checks the JSON, the schemas and the topic.
	return func(r *Runner, rec *connectors.Record) error {
		before := rec.Timestamp
		keep, err := r.customs[slot].Apply(rec)
		switch {
		case err != nil: // the step's label has the name already
			return errors.New(strings.TrimPrefix(err.Error(), s.part.Name+": "))
		case !keep:
			return errDrop
		}
		r.ownsHeaders = false   // they are the instance's now
		r.draft.start(nil, nil) // it may have changed the value in place
		if rec.Timestamp.IsZero() || rec.Timestamp.Equal(before) {
			return nil
		}
		return stamp(rec, rec.Timestamp)
	}
}

// Open returns a runner with its own buffers, and its own instance of each of the program's transforms.
func (c *Chain) Open() (*Runner, error) {
	r := c.NewRunner()
	for _, s := range c.customs {
		instance, problems := s.part.New(s.settings)
		if len(problems) > 0 {
			return nil, fmt.Errorf("transforms: %s", problems[0])
		}
		r.customs = append(r.customs, instance)
	}
	return r, nil
}
