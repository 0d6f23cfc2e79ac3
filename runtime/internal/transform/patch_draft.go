package transform

import (
	"slices"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/runtime/internal/scratch"
)

const (
	// maxDraftNames bounds the table that each step has. A step beyond it edits the text.
	maxDraftNames = 1024
	// maxDraftSize leaves large values to the steps on text, which ask for their memory.
	maxDraftSize = scratch.Small / 4
)

// draftPatch applies a tree of patches to a draft, with the results and errors of [patch.appendObject].
type draftPatch struct {
	root *patch
	byID []*patch // the root's fields
}

// drafting returns nil if the patches cannot be applied to a draft.
func (b *builder) drafting(s side, root *patch) *draftPatch {
	names := &b.chain.names
	// Such a name is written with other bytes, which a later step would not match.
	garbled := func(field *patch) bool { return !utf8.ValidString(field.name) }
	if s != valueSide || len(names.all.fields)+len(root.fields) > maxDraftNames || slices.ContainsFunc(root.fields, garbled) {
		return nil
	}
	byID := make([]*patch, len(names.all.fields)+len(root.fields))
	for _, field := range root.fields {
		field.id = names.add(field.name)
		byID[field.id] = field
	}
	return &draftPatch{root, byID}
}

// canDraft reports whether a record's value may be edited as a draft. A trace shows the text after every step.
func (r *Runner) canDraft(rec *connectors.Record) bool {
	return rec.ValueJSON && rawjson.IsObject(rec.Value) && len(r.buf)+len(rec.Value) <= maxDraftSize && r.trace == nil
}

// flush brings the record's value up to date with the draft.
func (r *Runner) flush(rec *connectors.Record) {
	if d := &r.draft; d.edited {
		rec.Value = r.claim(d.appendTo(r.buf))
		d.text, d.places, d.edited = rec.Value, nil, false
	}
}

// apply leaves rec.Value as it was, until [Runner.flush].
func (p *draftPatch) apply(r *Runner, rec *connectors.Record, schema *connectors.Schema) error {
	d, root := &r.draft, p.root
	d.read(rec.Value, r.names)
	d.edited = true
	seenAt, members, byID := root.track(r), d.members, p.byID
	for i := range members {
		m := &members[i]
		var field *patch
		if m.id < len(byID) {
			field = byID[m.id]
		}
		switch {
		case field == nil && !root.onlyListed:
		case field == nil || field.remove:
			m.id, m.text = unnamed, nil
		default:
			if root.tracksSeen {
				r.seen[seenAt+field.at] = true
			}
			if err := field.edit(r, m, field.schemaIn(schema), rec); err != nil {
				return err
			}
		}
	}
	if root.tracksSeen {
		if err := p.finish(r, seenAt, rec); err != nil {
			return err
		}
	}
	return r.space.Need(2 * len(r.buf)) // what the steps have made is written once more
}

// finish is [patch.finish] for a draft.
func (p *draftPatch) finish(r *Runner, seenAt int, rec *connectors.Record) error {
	d := &r.draft
	for _, field := range p.root.fields {
		if field.overwrites(r.seen[seenAt:]) {
			return field.errTaken()
		}
		if field.create && !r.seen[seenAt+field.at] {
			d.add(field.id, nil, 0)
			if err := field.edit(r, &d.members[len(d.members)-1], nil, rec); err != nil {
				return err
			}
		}
	}
	r.seen = r.seen[:seenAt]
	return nil
}

// edit applies a field's patch to its member.
func (p *patch) edit(r *Runner, m *member, schema *connectors.Schema, rec *connectors.Record) error {
	m.key, m.text, m.valueAt = p.key, m.text[m.valueAt:], 0
	if p.renameTo != nil {
		m.id = p.renameTo.id
	}
	if p.change == nil && p.fields == nil {
		return nil
	}
	changed, err := p.appendValue(r, r.buf, m.text, schema, rec)
	if err == nil {
		m.text = r.claim(changed)
	}
	return err
}
