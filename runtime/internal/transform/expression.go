package transform

import (
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
)

// Output says which sides may be JSON after the chain, if those in input are before it.
func (c *Chain) Output(input Input) Input {
	if c == nil {
		return input
	}
	return c.decoded
}

// Expression compiles an expression over records that are decoded as in says.
func (in Input) Expression(source string, kind expression.Kind) (*expression.Expression, error) {
	e, err := expression.Compile(source, kind)
	if err != nil {
		return nil, err
	}
	for _, s := range []side{keySide, valueSide} {
		if e.ReadsFieldsOf(string(s)) && !in.has(s) {
			return nil, s.errRaw()
		}
	}
	return e, nil
}

// compile returns nil if it has found a problem.
func (b *builder) compile(source string, kind expression.Kind, at ...string) *expression.Expression {
	e, err := b.decoded.Expression(source, kind)
	b.fail(err, at...)
	b.evaluates = true
	b.chain.readsClock = b.chain.readsClock || err == nil && e.ReadsClock()
	return e
}

// value compiles an expression that gives a value.
func (b *builder) value(source string, at ...string) *expression.Expression {
	return b.compile(source, expression.Value, at...)
}

func (b *builder) expression(source string, at ...string) predicate {
	e, nilIsFalse := b.compile(source, expression.Condition, at...), b.nilIsFalse
	return func(r *Runner, rec *connectors.Record) (bool, error) {
		result, err := r.evaluator.Eval(e, rec)
		if err != nil || nilIsFalse && result.IsNull() {
			return false, err
		}
		return result.Bool()
	}
}

// AppendFitted appends a result in the form of the schema that was inferred for it.
func AppendFitted(dst, json []byte, schema *connectors.Schema) ([]byte, error) {
	return appendFitted(dst, json, schema)
}
