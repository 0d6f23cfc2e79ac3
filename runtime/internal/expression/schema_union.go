package expression

import (
	"reflect"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Union returns a schema that the values of both schemas fit.
func Union(a, b *connectors.Schema) *connectors.Schema { return finished(union(a, b)) }

func union(a, b *schema) *schema {
	if a == nil || b == nil {
		return anySchema
	}
	wholeA, placesA, okA := digitsOf(a)
	wholeB, placesB, okB := digitsOf(b)
	either := anySchema
	switch {
	case reflect.DeepEqual(withOptional(a, false), withOptional(b, false)):
		either = a
	case isInteger(a) && isInteger(b):
		either = &schema{Type: connectors.TypeInt64, Precision: max(wholeA, wholeB)}
	case isFloat(a) && (isFloat(b) || okB && wholeB+placesB <= 15), isFloat(b) && okA && wholeA+placesA <= 15:
		either = &schema{Type: connectors.TypeFloat64}
	case okA && okB && !isFloat(a) && !isFloat(b):
		either = numeric(max(wholeA, wholeB), max(placesA, placesB), false)
	case a.Type != b.Type:
	case a.Type == connectors.TypeStruct:
		either = &schema{Type: a.Type, Name: a.Name, Fields: unionOfFields(a.Fields, b.Fields)}
	case a.Type == connectors.TypeArray, a.Type == connectors.TypeMap:
		either = &schema{Type: a.Type, Items: Union(a.Items, b.Items)}
	default:
		either = &schema{Type: a.Type, Scale: max(a.Scale, b.Scale)}
	}
	return withOptional(either, a.Optional || b.Optional)
}

// unionOfFields makes optional the fields that only one side has.
func unionOfFields(a, b []connectors.Field) (fields []connectors.Field) {
	others := make(map[string]*schema, len(b))
	for _, field := range b {
		others[field.Name] = field.Schema
	}
	for _, field := range a {
		if other, shared := others[field.Name]; shared {
			field.Schema = Union(field.Schema, other)
		} else {
			field.Schema = optional(field.Schema)
		}
		fields = append(fields, field)
		delete(others, field.Name)
	}
	for _, field := range b {
		if other, left := others[field.Name]; left {
			fields = append(fields, connectors.Field{Name: field.Name, Schema: optional(other)})
		}
	}
	return slices.Clip(fields)
}
