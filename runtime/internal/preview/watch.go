package preview

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

// watch notes what the aggregation's settings match, and words what they say of a record.
// It decides nothing: the groups and ids that count are the preparer's.
type watch struct {
	*transform.Watcher
	groupBy []func(*connectors.Record) string
	id      func(*connectors.Record) string
}

func newWatch(a config.Aggregation) *watch {
	w := &watch{Watcher: transform.NewWatcher()}
	for i, by := range a.GroupBy {
		w.groupBy = append(w.groupBy, w.dimension(by, "group_by", strconv.Itoa(i)))
	}
	if a.CloseWhen != nil {
		w.Condition(a.CloseWhen, "close_when")
	}
	if a.Dedupe != nil {
		w.id = w.value(a.Dedupe.By, "no record has an id, so none can be a repeat", "dedupe", "by")
	}
	w.merge(a.Merge, "merge")
	return w
}

func (w *watch) dimension(by config.GroupBy, setting ...string) func(*connectors.Record) string {
	switch {
	case by.Topic:
		return func(r *connectors.Record) string { return "topic = " + r.Topic }
	case by.Partition:
		return func(r *connectors.Record) string {
			return fmt.Sprintf("partition = %s/%d", r.SourceTopic, r.Partition)
		}
	case by.Key:
		w.Any(func(r *connectors.Record) bool { return r.Key != nil }, "no record has a key", setting...)
		return func(r *connectors.Record) string { return "key = " + Show(r.Key, r.KeyJSON) }
	case by.Header != "":
		w.Header(by.Header, setting...)
		return func(r *connectors.Record) string { return by.Header + " = " + showHeaders(r, by.Header) }
	case by.Field != "":
		w.Field(by.Field, setting...)
		path, _ := rawjson.ParsePath(by.Field) // the plan has compiled
		return func(r *connectors.Record) string { return by.Field + " = " + showField(path.Find(r.Value)) }
	case by.Expr != "":
		value := w.value(by.Expr, "the expression gave null for every record", setting...)
		return func(r *connectors.Record) string { return "expr = " + value(r) } // its text may hold a secret
	}
	return func(r *connectors.Record) string {
		return fmt.Sprintf("the %s bucket of %s", options.FormatDuration(by.Time), ShowTime(r.Timestamp))
	}
}

// value watches an expression, and returns a function that shows its result.
func (w *watch) value(source, ifAlwaysNull string, setting ...string) func(*connectors.Record) string {
	compiled, _ := expression.Compile(source, expression.Value) // the plan has compiled
	var evaluator expression.Evaluator
	show := func(r *connectors.Record) string {
		if json, err := evaluator.JSON(nil, compiled, r); err == nil {
			return string(json)
		}
		text, _, _ := evaluator.Text(nil, compiled, r) // bytes that JSON cannot hold, or a failure that the record's letter gives
		return Show(text, false)
	}
	w.Expression(source, setting...)
	w.Any(func(r *connectors.Record) bool { return show(r) != "null" }, ifAlwaysNull, setting...)
	return show
}

func (w *watch) merge(tree any, setting ...string) {
	if source, ok := options.Text(tree); ok {
		w.Merge(source, setting...)
	} else if entries, ok := tree.(map[string]any); ok {
		for _, key := range options.Keys(entries) {
			w.merge(entries[key], append(slices.Clone(setting), key)...)
		}
	}
}

func (w *watch) describe(p *Passage, r *connectors.Record) {
	for _, show := range w.groupBy {
		p.GroupBy = append(p.GroupBy, show(r))
	}
	if w.id != nil {
		p.ID = w.id(r)
	}
}

// Warnings lists the settings that matched nothing in any run so far, and those that would
// make a worker act otherwise than the runs did. Their paths start at the connector.
func (t *Trial) Warnings() (warnings []options.Problem) {
	if t.read == 0 {
		return nil
	}
	for _, p := range t.trace.Unmatched() {
		if _, message, labelled := strings.Cut(p.Message, "): "); labelled { // the path names the step
			p.Message = message
		}
		warnings = append(warnings, options.Problem{Path: append([]string{"transforms"}, p.Path...), Message: p.Message})
	}
	for _, p := range t.watch.Unmatched() {
		warnings = append(warnings, options.Problem{Path: append([]string{"aggregation"}, p.Path...), Message: p.Message})
	}
	warnings = append(warnings, t.templates.Unmatched()...)
	if t.letters > 0 && t.connector.DLQ.Topic == "" {
		warnings = append(warnings, options.Problem{
			Path: []string{"dlq", "topic"}, Message: "is not set, so a worker would stop at the first record that is a dead letter here",
		})
	}
	return warnings
}
