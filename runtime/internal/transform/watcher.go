package transform

import (
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
)

// Watcher does for other settings what [Trace.Unmatched] does for the steps. Each of its
// settings has compiled, and comes with its path.
type Watcher struct {
	prober *prober
	runner *Runner
}

// NewWatcher returns one that watches nothing yet.
func NewWatcher() *Watcher {
	return &Watcher{prober: &prober{builder: builder{chain: &Chain{}, decoded: Input{KeyJSON: true, ValueJSON: true}}}, runner: &Runner{}}
}

// in returns the prober for a setting, and the rest of its path.
func (w *Watcher) in(setting []string) (*prober, []string) {
	w.prober.key = setting[0]
	return w.prober, setting[1:]
}

// Field watches a field of the value.
func (w *Watcher) Field(path string, setting ...string) {
	p, at := w.in(setting)
	p.field(valueSide, p.path(path), notIntoArrays, at...)
}

// Header watches a header.
func (w *Watcher) Header(name string, setting ...string) {
	p, at := w.in(setting)
	p.header(name, at...)
}

// Condition watches what a condition names, and whether it ever holds.
func (w *Watcher) Condition(tree any, setting string) {
	p, _ := w.in([]string{setting})
	p.condition(tree)
}

// Expression watches what an expression over a record names.
func (w *Watcher) Expression(source string, setting ...string) {
	p, at := w.in(setting)
	p.reads(source, at...)
}

// Merge watches what an expression over a group names in its records.
func (w *Watcher) Merge(source string, setting ...string) {
	p, at := w.in(setting)
	tree, err := expression.Parse(source)
	if err != nil {
		return
	}
	for _, read := range pathsRead(tree.Node) {
		switch {
		case read[0] != "records" || len(read) < 3:
		case read[1] == "headers":
			p.header(read[2], at...)
		case side(read[1]) == keySide || side(read[1]) == valueSide:
			p.field(side(read[1]), read[2:], intoArrays, at...)
		}
	}
}

// Any watches whether any record passes a test. missing is what to say if none does.
func (w *Watcher) Any(test func(*connectors.Record) bool, missing string, setting ...string) {
	p, at := w.in(setting)
	p.add(missing, at...).matches = func(_ *Runner, rec *connectors.Record) bool { return test(rec) }
}

// See shows a record to everything that is watched.
func (w *Watcher) See(rec *connectors.Record) {
	for _, p := range w.prober.probes {
		if !p.matched {
			p.tried, p.matched = true, p.matches(w.runner, rec)
		}
	}
}

// Unmatched lists what was met in none of the records so far.
func (w *Watcher) Unmatched() (problems []options.Problem) {
	for _, p := range w.prober.probes {
		if p.tried && !p.matched {
			problems = append(problems, options.Problem{Path: p.at, Message: p.complaint()})
		}
	}
	return problems
}
