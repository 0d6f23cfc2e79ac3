package transform

import (
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// indexAbove is how many fields a patch compares one by one.
const indexAbove = 8

// change gives a field a new value.
type change interface {
	// apply appends the new value. The schema may be nil, and old is nil for a
	// field that is being created.
	apply(r *Runner, dst, old []byte, schema *connectors.Schema, rec *connectors.Record) ([]byte, error)
	// retype returns the new value's schema; old is nil for a new field.
	retype(old *connectors.Schema) (*connectors.Schema, error)
}

// patch says what happens to one field and to those inside it. A tree of them
// is applied in a single pass, which copies whatever lies between in bulk.
type patch struct {
	path path
	name string
	key  string // `"name":` as it is written, so after any renaming
	at   int    // in the parent's fields
	id   int    // of a top-level field's name, in a draft

	remove   bool
	renameTo *patch // the sibling that stands for the new name
	change   change
	create   bool // add the field if it is absent

	fields      []*patch
	byName      map[string]*patch
	onlyListed  bool // remove the fields that have no patch
	skipsArrays bool // do not follow the path into an array's elements
	tracksSeen  bool // some field is created or renamed
}

// child returns the patch of a field, adding it if need be.
func (p *patch) child(name string) *patch {
	if p.byName[name] == nil {
		if p.byName == nil {
			p.byName = make(map[string]*patch)
		}
		added := &patch{path: append(p.path[:len(p.path):len(p.path)], name), name: name, key: rawjson.Key(name), at: len(p.fields)}
		p.byName[name], p.fields = added, append(p.fields, added)
	}
	return p.byName[name]
}

func (p *patch) descend(to path) *patch {
	for _, name := range to {
		p = p.child(name)
	}
	return p
}

func (p *patch) match(name []byte) *patch {
	if len(p.fields) > indexAbove {
		return p.byName[string(name)]
	}
	for _, field := range p.fields {
		if string(name) == field.name {
			return field
		}
	}
	return nil
}

// changeAt sets the change for the field at a path. No other change may lie inside that field.
func (b *builder) changeAt(root *patch, text string, c change, create bool) {
	at := root
	for _, name := range b.path(text, text) {
		if at.change != nil {
			b.fail(fmt.Errorf("lies inside %s, which this step replaces; use separate steps", at.path), text)
		}
		at.tracksSeen = create
		at = at.child(name)
		at.create = create
	}
	if at != root {
		at.change = c
	}
}

// changing returns the action that applies a change to a whole side.
func (b *builder) changing(s side, c change) action {
	return b.editing(s, false, c.retype, func(r *Runner, json []byte, schema *connectors.Schema, rec *connectors.Record) ([]byte, error) {
		changed, err := c.apply(r, r.buf, json, schema, rec)
		if err != nil {
			return nil, fmt.Errorf("the %s: %w", s, err)
		}
		return changed, nil
	})
}

// patching returns the action of a step that only applies a tree of patches to one side.
func (b *builder) patching(s side, root *patch) action {
	b.onlyPatches = true
	b.needJSON(s)
	schemas, drafted := b.cache(root.derive), b.drafting(s, root)
	onText := s.editing(true, schemas, func(r *Runner, json []byte, schema *connectors.Schema, rec *connectors.Record) ([]byte, error) {
		return root.appendObject(r, r.buf, json, schema, rec)
	})
	return func(r *Runner, rec *connectors.Record) error {
		if drafted == nil || !r.canDraft(rec) {
			r.flush(rec)
			return onText(r, rec)
		}
		schema := rec.ValueSchema
		derived, err := schemas.get(r, schema)
		if err != nil {
			return err
		}
		rec.ValueSchema = derived
		return drafted.apply(r, rec, schema)
	}
}

// track adds a flag to r.seen for each field that needs one, and returns the place of the first.
func (p *patch) track(r *Runner) (seenAt int) {
	seenAt = len(r.seen)
	if p.tracksSeen {
		for range p.fields {
			r.seen = append(r.seen, false)
		}
	}
	return seenAt
}

// schemaIn returns the field's schema, if its patch has a use for it.
func (p *patch) schemaIn(parent *connectors.Schema) *connectors.Schema {
	if parent == nil || p.change == nil && p.fields == nil {
		return nil
	}
	return fieldSchema(parent, p.name)
}

func (p *patch) appendObject(r *Runner, dst, object []byte, schema *connectors.Schema, rec *connectors.Record) (_ []byte, err error) {
	seenAt := p.track(r)
	dst = append(dst, '{')
	from, to := 0, 0 // the untouched members that are not copied yet
	m := rawjson.Iterate(object)
	for m.Next() {
		field := p.match(m.Name())
		if field == nil && !p.onlyListed {
			if from == 0 {
				from = m.Start
			}
			to = m.End
			continue
		}
		if from != 0 {
			dst, from = append(appendComma(dst), object[from:to]...), 0
		}
		if field == nil || field.remove {
			continue
		}
		if p.tracksSeen {
			r.seen[seenAt+field.at] = true
		}
		if dst, err = field.appendValue(r, append(appendComma(dst), field.key...), m.Value(), field.schemaIn(schema), rec); err != nil {
			return nil, err
		}
	}
	if from != 0 {
		dst = append(appendComma(dst), object[from:to]...)
	}
	if p.tracksSeen {
		if dst, err = p.finish(r, dst, seenAt, rec); err != nil {
			return nil, err
		}
		r.seen = r.seen[:seenAt]
	}
	return append(dst, '}'), nil
}

// finish checks that no rename overwrote a field, and creates the fields that were absent.
func (p *patch) finish(r *Runner, dst []byte, seenAt int, rec *connectors.Record) (_ []byte, err error) {
	for _, field := range p.fields {
		if field.overwrites(r.seen[seenAt:]) {
			return nil, field.errTaken()
		}
		if field.create && !r.seen[seenAt+field.at] {
			if dst, err = field.appendValue(r, append(appendComma(dst), field.key...), nil, nil, rec); err != nil {
				return nil, err
			}
		}
	}
	return dst, nil
}

// overwrites reports whether the field was renamed to a sibling that keeps its name.
func (p *patch) overwrites(seen []bool) bool {
	to := p.renameTo
	return to != nil && to.renameTo == nil && seen[p.at] && seen[to.at]
}

func (p *patch) errTaken() error {
	return fmt.Errorf("renaming %s would overwrite %s; drop or rename that field first", p.path, p.renameTo.path)
}

var emptyObject = []byte("{}")

func (p *patch) appendValue(r *Runner, dst, value []byte, schema *connectors.Schema, rec *connectors.Record) (_ []byte, err error) {
	switch {
	case p.change != nil:
		if dst, err = p.change.apply(r, dst, value, schema, rec); err != nil {
			return nil, fmt.Errorf("field %s: %w", p.path, err)
		}
		return dst, nil
	case p.fields == nil:
		return append(dst, value...), nil
	case rawjson.IsObject(value):
		return p.appendObject(r, dst, value, schema, rec)
	case rawjson.IsArray(value) && !p.skipsArrays:
		dst = append(dst, '[')
		e := rawjson.Iterate(value)
		for e.Next() {
			if dst, err = p.appendValue(r, appendComma(dst), e.Value(), itemSchema(schema), rec); err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	case !p.create:
		return append(dst, value...), nil
	case rawjson.IsNull(value):
		return p.appendObject(r, dst, emptyObject, nil, rec)
	}
	return nil, fmt.Errorf("field %s is %s, so nothing can be inserted into it; choose another path", p.path, rawjson.KindOf(value))
}
