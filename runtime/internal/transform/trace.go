package transform

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
)

// Outcome is what a step did with a record.
type Outcome string

// The outcomes of a step.
const (
	Ran     Outcome = "ran"
	Skipped Outcome = "skipped" // by when or unless
	Dropped Outcome = "dropped"
	Failed  Outcome = "failed"
)

// StepResult is one step's work on one record.
type StepResult struct {
	// Label names the step as errors do: "transforms[2] (mask)".
	Label   string
	Outcome Outcome
	// Record is a copy of the record after the step, or before it if it did not run to its end.
	Record connectors.Record
	// Err says why the step failed, without the label.
	Err error
}

// Journey is one record's way through a chain. It shares no bytes with the runner.
type Journey struct {
	// Input is the record as it was decoded.
	Input connectors.Record
	// Steps ends early at a step that dropped or failed the record.
	Steps []StepResult
}

// Trace watches a runner, for people who are trying out their transforms. It is slow.
type Trace struct {
	last  *Journey
	steps []watchedStep
}

type watchedStep struct {
	label   string
	reached bool
	probes  []*probe
}

// Trace makes the runner record all that it does from now on.
func (r *Runner) Trace() *Trace {
	r.trace = &Trace{}
	for _, s := range r.steps {
		r.trace.steps = append(r.trace.steps, watchedStep{label: s.label, probes: probesOf(s)})
	}
	return r.trace
}

// Take returns the journey of the last record, once. It is nil if no record has come
// since the last call, as when a record could not be decoded.
func (t *Trace) Take() *Journey {
	last := t.last
	t.last = nil
	return last
}

// Unmatched lists what the steps name, but met in none of the records so far. The path of each
// problem starts at the step's index, as those of [Compile] do, and its message with the step's label.
func (t *Trace) Unmatched() (problems []options.Problem) {
	for index, s := range t.steps {
		add := func(at []string, message string) {
			problems = append(problems, options.Problem{Path: append([]string{strconv.Itoa(index)}, at...), Message: s.label + ": " + message})
		}
		if !s.reached {
			add(nil, "no record reached this step")
		}
		for _, p := range s.probes {
			if p.tried && !p.matched {
				add(p.at, p.complaint())
			}
		}
	}
	return problems
}

// apply is the loop of [Runner.Apply], with a look at the record between the steps.
func (t *Trace) apply(r *Runner, rec *connectors.Record) (keep bool, err error) {
	t.last = &Journey{Input: copyOf(rec)}
	before := t.last.Input
	for i := range r.steps {
		result := StepResult{Label: r.steps[i].label, Outcome: Skipped, Record: before}
		ran, err := t.steps[i].run(r, &r.steps[i], rec)
		switch {
		case errors.Is(err, errDrop):
			result.Outcome, err = Dropped, nil
		case err != nil:
			result.Outcome, result.Err, err = Failed, err, fmt.Errorf("%s: %w", result.Label, err)
		case ran:
			result.Outcome, result.Record = Ran, copyOf(rec)
		}
		t.last.Steps, before = append(t.last.Steps, result), result.Record
		if result.Outcome == Dropped || result.Outcome == Failed {
			return false, err
		}
	}
	return true, nil
}

func (w *watchedStep) run(r *Runner, s *step, rec *connectors.Record) (ran bool, err error) {
	w.reached = true
	look := func(atGuard bool) {
		for _, p := range w.probes {
			if !p.matched && p.isOfGuard() == atGuard {
				p.tried, p.matched = true, p.matches(r, rec)
			}
		}
	}
	look(true)
	watched := *s
	watched.action = func(r *Runner, rec *connectors.Record) error {
		ran = true
		look(false)
		return s.action(r, rec)
	}
	err = watched.run(r, rec)
	return ran, err
}

// copyOf returns a record that shares no bytes with rec.
func copyOf(rec *connectors.Record) connectors.Record {
	copied := *rec
	copied.Key, copied.Value, copied.Headers = bytes.Clone(rec.Key), bytes.Clone(rec.Value), slices.Clone(rec.Headers)
	for i := range copied.Headers {
		copied.Headers[i].Value = bytes.Clone(copied.Headers[i].Value)
	}
	return copied
}
