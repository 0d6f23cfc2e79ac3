package transform

import (
	"fmt"
	"reflect"

	"github.com/holdfast-sink/holdfast/connectors"
)

// derive does to a schema what the patch does to its values. The schema is nil
// for a field that is being created.
func (p *patch) derive(schema *connectors.Schema) (*connectors.Schema, error) {
	if p.change != nil {
		derived, err := p.change.retype(schema)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", p.path, err)
		}
		return derived, nil
	}
	if p.fields == nil || p.skipsArrays && typeOf(schema) == connectors.TypeArray {
		return schema, nil
	}
	if schema == nil {
		schema = &connectors.Schema{Type: connectors.TypeStruct, Optional: true}
	}
	derived := *schema
	var err error
	switch schema.Type {
	case connectors.TypeStruct:
		derived.Fields, err = p.deriveFields(schema)
	case connectors.TypeArray:
		derived.Items, err = p.derive(itemSchema(schema))
	case connectors.TypeMap:
		derived.Items, err = p.deriveMapItems(itemSchema(schema))
	}
	return &derived, err
}

func (p *patch) deriveFields(schema *connectors.Schema) (fields []connectors.Field, err error) {
	// An insert turns a null parent into an object with none of its old fields.
	mayBeBare := p.create && len(p.path) > 0 && schema.Optional
	for _, field := range schema.Fields {
		child := p.byName[field.Name]
		if child == nil && p.onlyListed || child != nil && child.remove {
			continue
		}
		if mayBeBare {
			field.Schema = optional(field.Schema)
		}
		if child != nil {
			if field.Schema, err = child.derive(field.Schema); err != nil {
				return nil, err
			}
			if to := child.renameTo; to != nil {
				if to.renameTo == nil && fieldSchema(schema, to.name) != nil {
					return nil, child.errTaken()
				}
				field.Name = to.name
			}
		}
		fields = append(fields, field)
	}
	for _, child := range p.fields {
		if child.create && fieldSchema(schema, child.name) == nil {
			created, err := child.derive(nil)
			if err != nil {
				return nil, err
			}
			fields = append(fields, connectors.Field{Name: child.name, Schema: created})
		}
	}
	return fields, nil
}

// deriveMapItems types a map's values as any if the patch changes the type of an entry.
func (p *patch) deriveMapItems(items *connectors.Schema) (*connectors.Schema, error) {
	for _, child := range p.fields {
		derived, err := child.derive(items)
		if err != nil {
			return nil, err
		}
		if !reflect.DeepEqual(optional(derived), optional(items)) || child.create && child.change == nil {
			return anySchema, nil
		}
		if derived.Optional {
			items = optional(items)
		}
	}
	return items, nil
}
