package transform

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
)

// formula is one thing that a set step computes.
type formula struct {
	name       string // a field's path or a header's name, as it is typed
	expression *expression.Expression
	stated     *connectors.Schema // nil if the type is inferred
	inferred   *schemaCache
}

// plainText matches what is more likely a field's name or fixed text than an expression.
var plainText = regexp.MustCompile(`^\pL[\pL\d_ -]*$`)

func (b *builder) formula(name, source string, at ...string) formula {
	if lower := strings.ToLower(source); lower == "true" || lower == "false" {
		source = lower // YAML also has True and TRUE
	}
	e := b.value(source, at...)
	if e == nil && plainText.MatchString(source) {
		b.problems[len(b.problems)-1].Message += `; write a field as value.name, and fixed text in quotes of its own, as in '"web"'`
	}
	infer := func(in schemaPair) (*connectors.Schema, error) { return e.Schema(in.key, in.value), nil }
	return formula{name: name, expression: e, inferred: b.pairCache(infer)}
}

func (b *builder) formulas(tree any) (formulas []formula) {
	entries, _ := tree.(map[string]any)
	b.needSome(len(entries), "{total: 'value.price * value.count'}")
	for _, name := range sortedKeys(entries) {
		source, ok := options.Text(entries[name])
		if !ok {
			b.fail(errors.New("must be an expression; put it in quotes, write null as nil, and name a nested field as a.b"), name)
			source = "nil"
		}
		formulas = append(formulas, b.formula(name, source, name))
	}
	return formulas
}

func (f *formula) reads(s side) bool { return f.expression != nil && f.expression.Reads(string(s)) }

// schema returns the type of the formula's results, for records with these schemas.
func (f *formula) schema(r *Runner, in schemaPair) *connectors.Schema {
	if f.stated != nil {
		return f.stated
	}
	schema, _ := f.inferred.getPair(r, in)
	return schema
}

// compute returns the formula's result as JSON that is null, or fits the schema if there is one.
func (f *formula) compute(r *Runner, rec *connectors.Record, schema *connectors.Schema) ([]byte, error) {
	dst, err := r.evaluator.JSON(r.buf, f.expression, rec)
	if err != nil {
		return nil, err
	}
	json := r.claim(dst)
	switch {
	case rawjson.IsNull(json):
		return json, nil
	case f.stated != nil:
		schema = f.stated
		dst, err = appendAs(r.buf, json, schema)
	case typeOf(schema) != connectors.TypeAny:
		dst, err = appendFitted(r.buf, json, schema)
	default:
		return json, r.space.Need(len(dst))
	}
	if err != nil {
		return nil, fmt.Errorf("the result does not fit the type %s, as %w; change the expression, or state a type that holds it", typeName(schema), err)
	}
	return r.claim(dst), r.space.Need(len(dst))
}

func typeName(schema *connectors.Schema) string {
	if schema.Precision > 0 {
		return fmt.Sprintf("%s(%d,%d)", schema.Type, schema.Precision, schema.Scale)
	}
	return string(schema.Type)
}

// schemasRead returns a function that gives those of a record's schemas that a step depends on,
// so that records which differ only in the other share one result.
func (b *builder) schemasRead(key, value bool) func(*connectors.Record) schemaPair {
	ofNullKey := b.decoded.KeySchema
	return func(rec *connectors.Record) (in schemaPair) {
		if key {
			if in.key = rec.KeySchema; rec.Key == nil && in.key == nil {
				in.key = ofNullKey
			}
		}
		if value {
			in.value = rec.ValueSchema
		}
		return in
	}
}
