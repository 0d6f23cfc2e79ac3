package connectors

import "encoding/json"

// Type is a schema's type. Each constant says how its values look in JSON.
type Type string

// The types. A sink should treat one that it does not know as [TypeAny].
const (
	TypeBool           Type = "bool"
	TypeInt8           Type = "int8"
	TypeInt16          Type = "int16"
	TypeInt32          Type = "int32"
	TypeInt64          Type = "int64"
	TypeFloat32        Type = "float32"         // a number, "NaN", "Infinity" or "-Infinity"
	TypeFloat64        Type = "float64"         // as float32
	TypeDecimal        Type = "decimal"         // a number with every digit and no exponent
	TypeString         Type = "string"          // valid UTF-8
	TypeBytes          Type = "bytes"           // a string in standard, padded base64
	TypeUUID           Type = "uuid"            // "123e4567-e89b-12d3-a456-426614174000"
	TypeDate           Type = "date"            // "2024-02-29"
	TypeTime           Type = "time"            // "23:59:59.123"
	TypeTimestamp      Type = "timestamp"       // RFC 3339: "2024-02-29T23:59:59.123Z"
	TypeLocalTimestamp Type = "local_timestamp" // with no zone: "2024-02-29T23:59:59.123"
	TypeArray          Type = "array"
	TypeMap            Type = "map"    // an object with any keys
	TypeStruct         Type = "struct" // an object with the keys in Fields
	TypeAny            Type = "any"    // any JSON: a union of several types, or a recursive type
)

// Schema types a JSON value. It is shared between records and never changed.
type Schema struct {
	Type Type `json:"type"`
	// Name is the source format's name for the type, if it has one.
	Name string `json:"name,omitempty"`
	// Optional values may be null or absent.
	Optional bool `json:"optional,omitempty"`
	// Fields are a struct's fields, in order.
	Fields []Field `json:"fields,omitempty"`
	// Items types an array's elements or a map's values.
	Items *Schema `json:"items,omitempty"`
	// Precision is a decimal's most digits, or 0 if they are not bounded.
	Precision int `json:"precision,omitempty"`
	// Scale is the digits after the point: of a decimal (-1 if it varies), or
	// of the seconds in a time or timestamp (3, 6 or 9).
	Scale int `json:"scale,omitempty"`
	// Parameters and Default are as Kafka Connect's schema has them, with the default in the
	// form of a value. They are set only for a mirror, whose values are not converted.
	Parameters map[string]string `json:"parameters,omitempty"`
	Default    json.RawMessage   `json:"default,omitempty"`
}

// Field is one field of a struct.
type Field struct {
	Name   string  `json:"name"`
	Schema *Schema `json:"schema"`
}
