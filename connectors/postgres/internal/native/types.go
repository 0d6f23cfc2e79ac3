// Package native gives Debezium's types and values their PostgreSQL forms.
package native

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
)

// Type is a column's type.
type Type struct {
	// Name is as in pg_type; of an array, its elements' name.
	Name  string
	Array bool
	// Size is a length or a precision, or -1.
	Size, Scale int
	// Zone is the one in which a timestamp column shows an instant; nil is UTC.
	Zone *time.Location
}

func named(name string) Type { return Type{Name: name, Size: -1} }

// String returns the type in SQL.
func (t Type) String() string {
	sql := t.Name
	switch {
	case t.Size < 0:
	case t.Name == "numeric":
		sql += fmt.Sprintf("(%d,%d)", t.Size, t.Scale)
	default:
		sql += fmt.Sprintf("(%d)", t.Size)
	}
	if t.Array {
		sql += "[]"
	}
	return sql
}

const (
	decimalName  = "org.apache.kafka.connect.data.Decimal"
	variableName = "io.debezium.data.VariableScaleDecimal"
	bitsName     = "io.debezium.data.Bits"
	pointName    = "io.debezium.data.geometry.Point"
	geometryName = "io.debezium.data.geometry.Geometry"
	zonedName    = "io.debezium.time.ZonedTimestamp"
	uuidName     = "io.debezium.data.Uuid"

	maxPrecision = 1000
	maxBits      = 10 << 20
)

var byBase = map[string]string{
	"boolean": "bool", "int8": "int2", "int16": "int2", "int32": "int4", "int64": "int8",
	"float": "float4", "double": "float8", "string": "text", "bytes": "bytea", "map": "jsonb", "struct": "jsonb",
}

// byName has the logical types, but for those in counts.
var byName = map[string]string{
	decimalName: "numeric", variableName: "numeric", bitsName: "varbit", pointName: "point", zonedName: "timestamptz", uuidName: "uuid",
	"io.debezium.time.ZonedTime":          "timetz",
	"io.debezium.time.Interval":           "interval",
	"io.debezium.time.IsoDate":            "date",
	"io.debezium.time.IsoTime":            "time",
	"io.debezium.time.IsoTimestamp":       "timestamp",
	"io.debezium.data.Json":               "jsonb",
	"io.debezium.data.Xml":                "xml",
	"io.debezium.data.Tsvector":           "tsvector",
	"io.debezium.data.Ltree":              "ltree",
	"io.debezium.data.DoubleVector":       "vector",
	"io.debezium.data.FloatVector":        "halfvec",
	"io.debezium.data.SparseDoubleVector": "sparsevec",
	"io.debezium.data.geometry.Circle":    "circle",
	"io.debezium.data.geometry.Line":      "line",
	geometryName:                          "geometry",
	"io.debezium.data.geometry.Geography": "geography",
}

// Extensions are the types that a database may lack.
var Extensions = []string{"hstore", "citext", "ltree", "isbn", "vector", "halfvec", "sparsevec", "geometry", "geography"}

// propagated are the types of a PostgreSQL source that only column.propagate.source.type reveals.
var propagated = []string{
	"json", "hstore", "citext", "isbn", "money", "oid", "varbit", "inet", "cidr", "macaddr", "macaddr8", "box", "lseg", "path", "polygon",
	"int4range", "int8range", "numrange", "daterange", "tsrange", "tstzrange", "tsvector",
}

// Matcher chooses the types of new columns.
type Matcher struct {
	MySQL bool
	// Installed are those of Extensions that the database has.
	Installed []string
}

func (m Matcher) has(name string) bool {
	return !slices.Contains(Extensions, name) || slices.Contains(m.Installed, name)
}

// Match returns the type that holds every value of a field.
func (m Matcher) Match(from *debezium.Type) Type {
	source := strings.TrimPrefix(from.SourceType(), "_")
	if name := byName[from.Name]; from.Base == "array" && (name == "" || !m.has(name)) {
		element := m.match(from.Items, source)
		element.Array = true
		return element
	}
	return m.match(from, source)
}

func (m Matcher) match(from *debezium.Type, source string) Type {
	name := byName[from.Name]
	switch count, counted := counts[from.Name]; {
	case !m.MySQL && slices.Contains(propagated, source) && m.has(source):
		return named(source)
	case isUnsigned64(from):
		return Type{Name: "numeric", Size: 20}
	case counted && count.kind == "time" && m.MySQL:
		return named("interval") // its TIME runs from -838 to 838 hours
	case counted:
		return named(count.kind)
	case m.MySQL && name == "halfvec":
		return named("vector") // its vectors have 32 bits
	case m.MySQL && name == "point" && m.has("geometry"):
		return named("geometry") // which keeps the SRID
	case name == "" || !m.has(name):
		if name = byBase[from.Base]; name == "" {
			name = "jsonb"
		}
	case from.Name == decimalName:
		precision, _ := from.Parameter("connect.decimal.precision")
		if scale, _ := from.Parameter("scale"); precision > 0 && precision <= maxPrecision && scale >= 0 && scale <= precision {
			return Type{Name: name, Size: precision, Scale: scale}
		}
	case from.Name == bitsName:
		if length, _ := from.Parameter("length"); length > 0 && length <= maxBits {
			return Type{Name: "bit", Size: length}
		}
	}
	return named(name)
}

// isUnsigned64 reports whether a field is MySQL's BIGINT UNSIGNED, sent in the bits of a signed integer.
func isUnsigned64(from *debezium.Type) bool {
	return from.Base == "int64" && strings.HasPrefix(from.SourceType(), "bigint unsigned")
}

// Refine returns the type for a new column, given its first value. Only a value tells
// PostgreSQL's own shapes from PostGIS's.
func Refine(match Type, from *debezium.Type, value []byte) Type {
	if shape := member(value, "extensions", "type"); from.Name == geometryName && slices.Contains([]string{"box", "lseg", "path", "polygon"}, shape) {
		return named(shape)
	}
	return match
}

// HidesDefault reports whether Debezium leaves out the default of a PostgreSQL column with this type.
func HidesDefault(from *debezium.Type) bool {
	return from.Base == "array" || from.Base == "struct" || from.Base == "map" || from.Base == "bytes" && from.Name == ""
}

// integerDigits is how many digits each integer type may have.
var integerDigits = map[string]int{"int2": 5, "int4": 10, "int8": 19}

// Widen returns a type that holds every value of both unchanged, if there is one.
func Widen(a, b Type) (_ Type, ok bool) {
	wide, ok := widen(a, b)
	if !ok {
		wide, ok = widen(b, a)
	}
	wide.Array = a.Array
	return wide, ok && a.Array == b.Array
}

func widen(narrow, wide Type) (_ Type, ok bool) {
	digits := integerDigits[narrow.Name]
	if digits > 0 && wide.Name == "numeric" {
		narrow = Type{Name: "numeric", Size: digits}
	}
	switch narrow.Name + " " + wide.Name {
	case "numeric numeric":
		scale := max(narrow.Scale, wide.Scale)
		size := max(narrow.Size-narrow.Scale, wide.Size-wide.Scale) + scale
		if narrow.Size < 0 || wide.Size < 0 || size > maxPrecision {
			return named("numeric"), true
		}
		return Type{Name: "numeric", Size: size, Scale: scale}, true
	case "float4 float8", "date timestamp", "int2 float8", "int4 float8":
		return wide, true
	}
	return wide, digits > 0 && integerDigits[wide.Name] >= digits
}

// KeepsValues reports whether a source's column surely holds the same values after a change of its type.
func KeepsValues(from, to Type) bool {
	isInteger := integerDigits[from.Name] > 0
	wide, ok := Widen(from, to)
	switch {
	case from.Array != to.Array:
		return false
	case to.Name == "text":
		return isInteger || from.Name == "uuid"
	case isInteger:
		return ok // a narrower type takes each value as it is, or the change fails
	case from.Name == "numeric" && to.Name == "numeric":
		return to.Size < 0 || from.Size >= 0 && to.Scale >= from.Scale
	}
	return ok && wide == to
}

// Matches reports whether a column's type is one that [Matcher.Match] could have given as match.
func (t Type) Matches(match Type) bool {
	switch {
	case t.Array != match.Array:
		return false
	case t.Name == match.Name:
		return t.Name != "numeric" && t.Name != "bit" || t.String() == match.String()
	}
	return match.Name == "text" && (t.Name == "varchar" || t.Name == "bpchar") || match.Name == "jsonb" && t.Name == "json"
}

// ImplicitDefault returns what MySQL gives the rows already there in a new column that is NOT NULL, or nil.
func ImplicitDefault(field *debezium.Type) []byte {
	switch {
	case field.Name == decimalName:
		return []byte("0")
	case field.Name != "":
		return nil
	case field.Base == "string":
		return []byte(`""`)
	case field.Base == "bytes": // a BINARY is padded to a length that the events do not give
		return nil
	}
	return []byte("0")
}

// Parse reads what [Type.String] wrote.
func Parse(sql string) Type {
	sql, array := strings.CutSuffix(sql, "[]")
	name, sizes, _ := strings.Cut(sql, "(")
	t := Type{Name: name, Array: array, Size: -1}
	_, _ = fmt.Sscanf(sizes, "%d,%d", &t.Size, &t.Scale) // either may be absent
	return t
}

// IsComputed reports whether a field's default is what Debezium puts in place of a
// function's result, as for now() or gen_random_uuid().
func IsComputed(field *debezium.Type) bool {
	count, counted := counts[field.Name]
	switch value := string(field.Default); {
	case counted:
		// The other two are a date's infinities, which look like dates only here.
		return value == "0" && count.kind != "interval" || count.kind == "date" && (value == "169560311" || value == "-170999002")
	case strings.HasSuffix(field.SourceType(), "serial"):
		return true
	case field.Name == uuidName:
		return value == `"00000000-0000-0000-0000-000000000000"`
	case field.Base == "string" && strings.HasPrefix(field.Name, "io.debezium.time."):
		return strings.HasPrefix(value, `"1970-01-01T00:00:00`) || value == `"1970-01-01Z"`
	}
	return false
}
