package transform

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// computed is a change to one of the runner's results.
type computed struct {
	index  int
	schema *connectors.Schema
}

func (c computed) apply(r *Runner, dst, _ []byte, _ *connectors.Schema, _ *connectors.Record) ([]byte, error) {
	// A path through an array repeats the result in each element.
	if len(dst)+len(r.results[c.index]) > r.resultsEnd {
		return nil, errTooManyCopies
	}
	return append(dst, r.results[c.index]...), r.space.Need(len(dst))
}

var errTooManyCopies = fmt.Errorf("its copies in the elements of an array would pass %d MiB; set a field outside the array", maxCopies>>20)

// maxCopies bounds the growth of a record beyond one copy of each result.
const maxCopies = 16 << 20

// The field is optional, as an inserted one is, so that its column also takes the records that a guard skips.
func (c computed) retype(*connectors.Schema) (*connectors.Schema, error) {
	return optional(c.schema), nil
}

// fieldSetter computes fields of a key or value.
type fieldSetter struct {
	side      side
	formulas  []formula
	root      *patch
	drafted   *draftPatch // or nil
	schemasOf func(*connectors.Record) schemaPair
	schemas   *schemaCache
}

func (b *builder) settingFields(s side, formulas []formula) action {
	if !b.decoded.has(s) {
		b.fail(fmt.Errorf("%w; or replace it whole, as in set: '{id: value.id}'", s.errRaw()))
	}
	f := &fieldSetter{side: s, formulas: formulas, root: &patch{}}
	readsKey, readsValue := s == keySide, s == valueSide
	for i, formula := range formulas {
		b.changeAt(f.root, formula.name, computed{index: i}, true)
		readsKey, readsValue = readsKey || formula.reads(keySide), readsValue || formula.reads(valueSide)
	}
	// The limit on copies, which only a path into an array can reach, is measured in the text.
	if !slices.ContainsFunc(f.root.fields, func(field *patch) bool { return field.fields != nil }) {
		f.drafted = b.drafting(s, f.root)
	}
	f.schemasOf = b.schemasRead(readsKey, readsValue)
	f.schemas = b.pairCache(f.derive)
	return f.apply
}

func (f *fieldSetter) apply(r *Runner, rec *connectors.Record) error {
	json, _, err := f.side.readObject(rec)
	if err != nil {
		return err
	}
	in := f.schemasOf(rec)
	if f.side == keySide && rawjson.IsNull(json) {
		json, in.key = emptyObject, schemaOfNewKey(rec)
	}
	derived, err := f.schemas.getPair(r, in)
	if err != nil {
		return err
	}
	if !rawjson.IsNull(json) {
		if err := f.compute(r, rec, in, derived != nil); err != nil {
			return err
		}
		if json, err = f.edit(r, json, rec); err != nil {
			return err
		}
	}
	f.side.write(rec, json, derived)
	return nil
}

var noFields = &connectors.Schema{Type: connectors.TypeStruct}

// schemaOfNewKey types the empty object that takes a null key's place.
func schemaOfNewKey(rec *connectors.Record) *connectors.Schema {
	if rec.ValueSchema == nil {
		return nil
	}
	return noFields
}

// compute fills r.results. All are computed before any is written, so each sees the record as it was.
func (f *fieldSetter) compute(r *Runner, rec *connectors.Record, in schemaPair, typed bool) error {
	r.results = r.results[:0]
	for i := range f.formulas {
		var schema *connectors.Schema
		if typed {
			schema = f.formulas[i].schema(r, in)
		}
		result, err := f.formulas[i].compute(r, rec, schema)
		if err == nil && f.side == keySide && rawjson.HasNull(result) {
			err = errNilInKey
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", f.formulas[i].name, err)
		}
		r.results = append(r.results, result)
	}
	return nil
}

// edit returns json itself if it has edited the draft.
func (f *fieldSetter) edit(r *Runner, json []byte, rec *connectors.Record) ([]byte, error) {
	r.resultsEnd = len(r.buf) + len(json) + maxCopies
	for _, result := range r.results {
		r.resultsEnd += len(result)
	}
	if f.drafted != nil && r.canDraft(rec) {
		return json, f.drafted.apply(r, rec, nil)
	}
	edited, err := f.root.appendObject(r, r.buf, json, nil, rec)
	if err != nil {
		return nil, err
	}
	return r.claim(edited), nil
}

func (f *fieldSetter) derive(in schemaPair) (*connectors.Schema, error) {
	old := in.value
	if f.side == keySide {
		old = in.key
	}
	if old == nil {
		return nil, nil
	}
	var b builder // the paths were checked when the step was compiled
	typed := &patch{}
	for _, formula := range f.formulas {
		schema := cmp.Or(formula.stated, formula.expression.Schema(in.key, in.value))
		b.changeAt(typed, formula.name, computed{schema: schema}, true)
	}
	return typed.derive(old)
}
