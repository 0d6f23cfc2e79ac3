// Package parts splits a batch into the files or requests that its records'
// names call for, and accounts for each one's outcome.
package parts

import (
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

// Part is the records of a batch that go into one file or request.
type Part struct {
	// Variant counts the earlier parts that differ from this one only in shape.
	Variant int
	// Indexes are the part's records, in the batch's order.
	Indexes []int
}

// Shaper is a format whose files each hold records of one shape.
type Shaper interface {
	// Shape is equal for records that can share a file.
	Shape(r *connectors.Record) string
}

// Split groups records by their rendered name and, given a shaper, by shape. It marks a record as
// rejected if its name cannot be rendered.
func Split(batch *connectors.Batch, name *template.Template, shaper Shaper) []Part {
	var (
		parts    []Part
		byName   = map[string][]int{}
		shapes   []string
		rendered []byte
		previous *connectors.Record
		current  int
	)
	for index := range batch.Records {
		r := &batch.Records[index]
		if previous == nil || r.ValueSchema != previous.ValueSchema || !name.Alike(previous, r) {
			var err error
			if rendered, err = name.Append(rendered[:0], r, template.Scope{}); err != nil {
				batch.Mark(index, connectors.Reject(err))
				continue
			}
			var shape string
			if shaper != nil {
				shape = shaper.Shape(r)
			}
			variants := byName[string(rendered)]
			current = len(parts)
			for _, number := range variants {
				if shapes[number] == shape {
					current = number
				}
			}
			if current == len(parts) {
				part := Part{Variant: len(variants)}
				if current == 0 {
					part.Indexes = make([]int, 0, len(batch.Records))
				}
				parts, shapes = append(parts, part), append(shapes, shape)
				byName[string(rendered)] = append(variants, current)
			}
			previous = r
		}
		parts[current].Indexes = append(parts[current].Indexes, index)
	}
	return parts
}

// Name renders the name of a part that has records.
func (p *Part) Name(batch *connectors.Batch, name *template.Template) (string, error) {
	rendered, err := name.Append(make([]byte, 0, 256), &batch.Records[p.Indexes[0]], p.Scope(batch))
	return string(rendered), err
}

// Scope returns what templates take from a whole part that has records.
func (p *Part) Scope(batch *connectors.Batch) template.Scope {
	first := &batch.Records[p.Indexes[0]]
	scope := template.Scope{Connector: batch.Connector, BatchID: batch.ID, FirstOffset: first.Offset, LastOffset: first.Offset}
	for _, index := range p.Indexes {
		offset := batch.Records[index].Offset
		scope.FirstOffset, scope.LastOffset = min(scope.FirstOffset, offset), max(scope.LastOffset, offset)
	}
	return scope
}

// Mark gives all of the part's records one outcome.
func (p *Part) Mark(batch *connectors.Batch, outcome error) {
	for _, index := range p.Indexes {
		batch.Mark(index, outcome)
	}
}
