package expression

import (
	"fmt"

	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/vm"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// SizeLimit returns the most bytes that may be made from records with that many bytes.
func SizeLimit(input int) int { return int(min(16<<20+4*int64(input), 3<<29)) }

// Evaluator runs expressions. The zero value is ready for use by one goroutine.
type Evaluator struct {
	machine vm.VM
	root    any // what $env stands for
	input   int // the bytes of the keys and values
	joined  int // the bytes that + has added to strings in this run

	one     view
	views   []view
	records []any
	group   members
}

// env carries the evaluator through Expr, which would copy what a bare pointer points to.
type env struct{ *Evaluator }

// Trim lets go of the last records.
func (ev *Evaluator) Trim() { *ev = Evaluator{} }

// Result is what an expression gave. It lasts as long as the records, and until the evaluator is given others.
type Result struct {
	value any
	json  []byte // in place of value, for a part of a record
	limit int
}

// Eval runs an expression over a record.
func (ev *Evaluator) Eval(e *Expression, rec *connectors.Record) (Result, error) {
	if json, ok := e.direct.within(rec); ok {
		return Result{json: json}, nil
	}
	ev.one = view{rec: rec}
	ev.root, ev.input = record{&ev.one}, len(rec.Key)+len(rec.Value)
	return ev.Run(e)
}

// SetGroup gives the evaluator a group for [Evaluator.Run].
func (ev *Evaluator) SetGroup(records []connectors.Record, closedBy string, partial bool) {
	ev.views, ev.records, ev.input = ev.views[:0], ev.records[:0], 0
	for i := range records {
		ev.views = append(ev.views, view{rec: &records[i]})
		ev.input += len(records[i].Key) + len(records[i].Value) + 1
	}
	for i := range ev.views {
		ev.records = append(ev.records, record{&ev.views[i]})
	}
	ev.group = members{groupFields, append(ev.group.values[:0], ev.records, closedBy, partial)}
	ev.root = literal{&ev.group}
}

// EndGroup lets go of the group, and of the results.
func (ev *Evaluator) EndGroup() {
	const maxKept = 4096
	if clear(ev.views); cap(ev.views) > maxKept {
		ev.Trim()
	}
}

// Run runs an expression over the group that was set last.
func (ev *Evaluator) Run(e *Expression) (Result, error) {
	ev.joined, ev.machine.MemoryBudget = 0, conf.DefaultMemoryBudget+4*uint(ev.input)
	value, err := ev.machine.Run(e.program, env{ev})
	if err != nil {
		err = e.oneLine(err)
		return Result{}, fmt.Errorf("the expression failed: %w%s", err, advice(err, runRemedies))
	}
	return Result{value: value, limit: SizeLimit(ev.input)}, nil
}

// JSON appends the result for a record as compact JSON.
func (ev *Evaluator) JSON(dst []byte, e *Expression, rec *connectors.Record) ([]byte, error) {
	result, err := ev.Eval(e, rec)
	if err != nil {
		return dst, err
	}
	return result.AppendJSON(dst)
}

// Text appends the result for a record as [Result.AppendText] does.
func (ev *Evaluator) Text(dst []byte, e *Expression, rec *connectors.Record) (out []byte, isNull bool, err error) {
	result, err := ev.Eval(e, rec)
	if err != nil {
		return dst, false, err
	}
	out, err = result.AppendText(dst)
	return out, result.IsNull(), err
}

// IsNull reports whether the result is nil.
func (r Result) IsNull() bool { return r.value == nil && rawjson.IsNull(r.json) }

func (r Result) loaded() any {
	if r.value == nil {
		return load(r.json)
	}
	return r.value
}

// Bool returns the result of a condition.
func (r Result) Bool() (bool, error) {
	holds, ok := r.loaded().(bool)
	if !ok {
		return false, fmt.Errorf("the expression gave %s, not true or false; compare it with something", describe(r.loaded()))
	}
	return holds, nil
}

// AppendJSON appends the result as compact JSON.
func (r Result) AppendJSON(dst []byte) ([]byte, error) {
	if len(r.json) > 0 {
		return append(dst, r.json...), nil
	}
	return write(dst, r.value, r.limit, false)
}

// AppendText appends a string's own bytes, nothing for nil, and the JSON of anything else.
func (r Result) AppendText(dst []byte) ([]byte, error) {
	if r.IsNull() {
		return dst, nil
	}
	if len(r.json) > 0 {
		return append(dst, textOf(r.json)...), nil
	}
	return appendText(dst, r.value, r.limit)
}

// AppendIdentity appends bytes that are the same for two results only if they are equal in type and
// value. So 1 and "1" differ, but not 1 and 1.0, nor objects whose fields differ in order.
func (r Result) AppendIdentity(dst []byte) ([]byte, error) {
	switch {
	case rawjson.IsString(r.json):
		return appendStringIdentity(dst, textOf(r.json)), nil
	case rawjson.KindOf(r.json) == rawjson.Number:
		return appendNumberIdentity(dst, r.json), nil
	}
	return write(dst, r.loaded(), max(r.limit, SizeLimit(len(r.json))), true)
}
