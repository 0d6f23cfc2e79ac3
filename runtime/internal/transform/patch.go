package transform

import (
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
)

// indexAbove is how many fields a patch compares one by one.
const indexAbove = 8

// change gives a field a new value.
type change interface {
	// apply appends the new value. The schema may be nil, and old is nil for a
	// field that is being created.
	apply(dst, old []byte, schema *connectors.Schema, rec *connectors.Record) ([]byte, error)
	// retype returns the new value's schema; old is nil for a new field.
	retype(old *connectors.Schema) (*connectors.Schema, error)
}

// patch says what happens to one field and to those inside it. A tree of them
// is applied in a single pass, which copies whatever lies between in bulk.
type patch struct {
	path path
	name string
	key  []byte // `"name":` as it is written, so after any renaming
	at   int    // in the parent's fields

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
		added := &patch{path: append(p.path[:len(p.path):len(p.path)], name), name: name, key: quotedKey(name), at: len(p.fields)}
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

func (p *patch) match(m *members) *patch {
	if len(p.fields) > indexAbove {
		return p.byName[string(unescape(m.rawName()))]
	}
	raw := m.rawName()
	for _, field := range p.fields {
		if m.escaped && m.named(field.name) || !m.escaped && string(raw) == field.name {
			return field
		}
	}
	return nil
}

// changeAt gives the field at a path a change, which takes the whole of it.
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
	b.needJSON(s)
	schemas := b.cache(c.retype)
	return func(r *Runner, rec *connectors.Record) error {
		json, schema, err := s.read(rec)
		if err != nil {
			return err
		}
		derived, err := schemas.get(r, schema)
		if err != nil {
			return err
		}
		if !isNull(json) {
			changed, err := c.apply(r.buf, json, schema, rec)
			if err != nil {
				return fmt.Errorf("the %s: %w", s, err)
			}
			json = r.claim(changed)
		}
		s.write(rec, json, derived)
		return nil
	}
}

// patching returns the action that applies a tree of patches to one side.
func (b *builder) patching(s side, root *patch) action {
	b.needJSON(s)
	schemas := b.cache(root.derive)
	return func(r *Runner, rec *connectors.Record) error {
		json, schema, err := s.readObject(rec)
		if err != nil {
			return err
		}
		derived, err := schemas.get(r, schema)
		if err != nil {
			return err
		}
		if !isNull(json) {
			patched, err := root.appendObject(r, r.buf, json, schema, rec)
			if err != nil {
				return err
			}
			json = r.claim(patched)
		}
		s.write(rec, json, derived)
		return nil
	}
}

func (p *patch) appendObject(r *Runner, dst, object []byte, schema *connectors.Schema, rec *connectors.Record) (_ []byte, err error) {
	seenAt := len(r.seen)
	if p.tracksSeen {
		for range p.fields {
			r.seen = append(r.seen, false)
		}
	}
	dst = append(dst, '{')
	from, to := 0, 0 // the untouched members that are not copied yet
	for m := (members{object: object}); m.next(); {
		field := p.match(&m)
		if field == nil && !p.onlyListed {
			if from == 0 {
				from = m.start
			}
			to = m.end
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
		var inner *connectors.Schema
		if schema != nil && (field.change != nil || field.fields != nil) {
			inner = fieldSchema(schema, field.name)
		}
		if dst, err = field.appendValue(r, append(appendComma(dst), field.key...), m.value(), inner, rec); err != nil {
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

// finish does what depends on which fields the object turned out to have.
func (p *patch) finish(r *Runner, dst []byte, seenAt int, rec *connectors.Record) (_ []byte, err error) {
	for _, field := range p.fields {
		seen := r.seen[seenAt+field.at]
		if to := field.renameTo; seen && to != nil && to.renameTo == nil && r.seen[seenAt+to.at] {
			return nil, field.errTaken()
		}
		if !seen && field.create {
			if dst, err = field.appendValue(r, append(appendComma(dst), field.key...), nil, nil, rec); err != nil {
				return nil, err
			}
		}
	}
	return dst, nil
}

func (p *patch) errTaken() error {
	return fmt.Errorf("renaming %s would overwrite %s; drop or rename that field first", p.path, p.renameTo.path)
}

var emptyObject = []byte("{}")

func (p *patch) appendValue(r *Runner, dst, value []byte, schema *connectors.Schema, rec *connectors.Record) (_ []byte, err error) {
	switch {
	case p.change != nil:
		if dst, err = p.change.apply(dst, value, schema, rec); err != nil {
			return nil, fmt.Errorf("field %s: %w", p.path, err)
		}
		return dst, nil
	case p.fields == nil:
		return append(dst, value...), nil
	case isObject(value):
		return p.appendObject(r, dst, value, schema, rec)
	case isArray(value) && !p.skipsArrays:
		dst = append(dst, '[')
		for e := (elements{array: value}); e.next(); {
			if dst, err = p.appendValue(r, appendComma(dst), e.value(), itemSchema(schema), rec); err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	case !p.create:
		return append(dst, value...), nil
	case isNull(value):
		return p.appendObject(r, dst, emptyObject, nil, rec)
	}
	return nil, fmt.Errorf("field %s is %s, so nothing can be inserted into it; choose another path", p.path, kindOf(value))
}
