// Package transform changes, routes and drops decoded records.
//
// The steps work on the bytes of compact JSON, so a value that no step names
// is copied as it stands. docs/transforms.md is the manual.
package transform

import (
	"errors"
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/internal/sizeclass"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
)

// maxIdleBuffer is the most memory that a runner keeps after a large record.
const maxIdleBuffer = 4 << 20

// errDrop is how an action says that a rule has dropped the record.
var errDrop = errors.New("dropped")

// action is one transform's work. It replaces the record's fields, and never
// writes through them.
type action func(r *Runner, rec *connectors.Record) error

type step struct {
	label        string
	when, unless predicate
	action       action
	// readsText says that the step needs the value with all the edits so far.
	readsText bool
	// name and spec are kept for a trace, which compiles its own probes.
	name string
	spec spec
}

// Chain is a connector's transforms. It is safe for concurrent use, and a nil
// Chain changes nothing.
type Chain struct {
	steps      []step
	names      fieldNames
	caches     int
	customs    []*customSpec
	readsClock bool
	decoded    Input // after the last step
}

// ReadsClock reports whether a replay of a record could give another result.
func (c *Chain) ReadsClock() bool { return c != nil && c.readsClock }

// Runner applies a chain, for one goroutine.
type Runner struct {
	steps   []step
	recent  []derivation // the last result of each schemaCache
	customs []connectors.Transform
	trace   *Trace
	names   *fieldNames
	draft   draft

	// buf holds all the bytes made for one record. It is only appended to, so
	// what one step made stays valid while the next reads it.
	buf []byte
	// lastSize is what buf held when it was trimmed, which is a guess at the next record.
	lastSize int
	space    *scratch.Claim
	// headers is the runner's own copy of the record's, once a step needs one.
	headers     []connectors.Header
	ownsHeaders bool

	// results is what a set step has computed. Their copies may fill buf up to resultsEnd.
	results    [][]byte
	resultsEnd int
	// text and scanner are for parsing JSON that a step did not get from the decoder.
	text    []byte
	scanner rawjson.Scanner

	seen      []bool // a stack of flags, for the objects being patched
	flat      flattener
	routes    map[routeKey]string
	topics    map[string]string
	evaluator expression.Evaluator
}

// NewRunner is [Chain.Open] for a chain of built-in transforms, which cannot fail.
func (c *Chain) NewRunner() *Runner {
	if c == nil {
		return &Runner{}
	}
	return &Runner{steps: c.steps, names: &c.names, recent: make([]derivation, c.caches), buf: []byte{}}
}

// WorkUnder makes the runner ask a claim before a record swells.
func (r *Runner) WorkUnder(claim *scratch.Claim) { r.space = claim }

// Trim ends the life of the last results, and lets go of their record and of all but a little memory.
func (r *Runner) Trim() {
	if size := len(r.buf); size > 0 {
		r.lastSize = min(size, scratch.Small)
	}
	if r.buf = sizeclass.Trim(r.buf); r.buf == nil {
		r.buf, r.flat, r.headers = []byte{}, flattener{}, nil
	}
	r.draft.trim()
	r.text = sizeclass.Trim(r.text)
	clear(r.results[:cap(r.results)])
	r.scanner.Trim()
	clear(r.headers[:cap(r.headers)])
	r.evaluator.Trim()
}

// makeRoom gives a step on a large value a new buffer. Growing the old one would copy what the
// earlier steps made, and keep it in memory.
func (r *Runner) makeRoom(size int) error {
	if err := r.space.Need(size); err != nil {
		return err
	}
	if cap(r.buf)-len(r.buf) < size {
		r.buf = (*sizeclass.Get(size + size/8))[:0]
	}
	return nil
}

// Apply runs the steps on rec. It changes rec's fields, but never the bytes or
// the header slice that they pointed to; the results last until the next call.
// An error names the step, and means that the record is at fault.
func (r *Runner) Apply(rec *connectors.Record) (keep bool, err error) {
	return r.ApplyScanned(rec, nil)
}

// ApplyScanned is [Runner.Apply] for a caller that may know where the members of the value lie.
func (r *Runner) ApplyScanned(rec *connectors.Record, places []rawjson.Place) (keep bool, err error) {
	r.draft.start(rec.Value, places)
	if cap(r.buf) > maxIdleBuffer {
		r.buf = []byte{}
	}
	r.buf, r.seen, r.ownsHeaders = sizeclass.Grow(r.buf[:0], r.lastSize), r.seen[:0], false
	if r.trace != nil {
		return r.trace.apply(r, rec)
	}
	for i := range r.steps {
		if err := r.steps[i].run(r, rec); err != nil {
			if errors.Is(err, errDrop) {
				return false, nil
			}
			return false, fmt.Errorf("%s: %w", r.steps[i].label, err)
		}
	}
	r.flush(rec)
	return true, nil
}

func (s *step) run(r *Runner, rec *connectors.Record) error {
	if s.readsText {
		r.flush(rec)
	}
	if s.when != nil {
		if holds, err := s.when(r, rec); err != nil || !holds {
			return err
		}
	}
	if s.unless != nil {
		if holds, err := s.unless(r, rec); err != nil || holds {
			return err
		}
	}
	if len(rec.Value) > scratch.Small {
		if err := r.makeRoom(len(rec.Value)); err != nil {
			return err
		}
	}
	return s.action(r, rec)
}

// claim stores extended, which is r.buf after an append, and returns the appended bytes.
func (r *Runner) claim(extended []byte) []byte {
	start := len(r.buf)
	r.buf = extended
	return extended[start:len(extended):len(extended)]
}
