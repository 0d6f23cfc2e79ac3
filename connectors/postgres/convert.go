package postgres

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/native"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

const (
	maxArrayDimensions = 6
	debeziumJSON       = "io.debezium.data.Json"
)

var (
	errNUL         = errors.New("the text has a NUL character, which PostgreSQL cannot store; use a bytea or json column")
	errNotUTF8     = errors.New("the key is not UTF-8 text; use a bytea column, or set key.format")
	errNotArray    = errors.New("the value is not an array")
	errDeepArray   = fmt.Errorf("the array has more than %d dimensions; use a jsonb column", maxArrayDimensions)
	errShortColumn = errors.New("widen the column")
	errNotBase64   = errors.New("the value is not a base64 string")
	errBinary      = errors.New("the value is binary; use a bytea column, or decode it first")
)

// converter writes JSON values in PostgreSQL's text form. It refuses what the server would alter
// silently, and may pass on what the server refuses anyway.
type converter struct {
	scanner  rawjson.Scanner
	unquoted []byte
	binary   []byte
	element  []byte
}

// appendField converts a field that is not null.
func (c *converter) appendField(out []byte, to *valueType, f *field) ([]byte, error) {
	if !f.raw {
		if text := to.verbatim(f.value); text != nil {
			return append(out, text...), nil
		}
	}
	return c.appendConverted(out, to, f)
}

// verbatim returns the text of one of the most common values, which need no conversion and no more checks:
// a string with no escape, a short whole number, or a boolean, each for a column of its kind. Otherwise it returns nil.
func (v *valueType) verbatim(value []byte) []byte {
	switch {
	case v.isArray:
	case v.oid == pgtype.TextOID, v.oid == pgtype.VarcharOID:
		fits := v.modifier < 0 || len(value)-len(`""`) <= int(v.modifier-varlenaHeader)
		if fits && rawjson.IsString(value) && bytes.IndexByte(value, '\\') < 0 {
			return value[1 : len(value)-1]
		}
	case v.oid == pgtype.Int8OID && len(value) <= 18, v.oid == pgtype.Int4OID && len(value) <= 9, v.oid == pgtype.Int2OID && len(value) <= 4:
		if _, rest := decimal.CutDigits(value); len(rest) == 0 {
			return value
		}
	case v.oid == pgtype.BoolOID && rawjson.KindOf(value) == rawjson.Boolean:
		return value
	}
	return nil
}

func (c *converter) appendConverted(out []byte, to *valueType, f *field) ([]byte, error) {
	switch {
	case f.raw && to.oid == pgtype.ByteaOID && !to.isArray:
		return appendBytea(out, f.value), nil
	case f.raw && !utf8.Valid(f.value):
		return out, errNotUTF8
	case to.isArray && (f.raw || f.value[0] != '['):
		return out, errNotArray
	case to.isArray:
		return c.appendArray(out, to, f.value, f.schema(), 1)
	case f.raw && to.isJSON():
		return jsontext.AppendQuote(out, f.value)
	case f.raw:
		return appendScalar(out, to, f.value, true)
	}
	var schema *connectors.Schema
	if f.parent != nil && (f.value[0] == '"' && dependsOnSchema(to) || nativeBases[to.name] != "") {
		schema = f.schema()
	}
	return c.appendJSON(out, to, f.value, schema)
}

// nativeBases has the types whose values the decoders leave in Debezium's own form, with that form.
var nativeBases = map[string]connectors.Type{
	"interval": connectors.TypeInt64, "bit": connectors.TypeBytes, "varbit": connectors.TypeBytes,
	"point": connectors.TypeStruct, "circle": connectors.TypeStruct, "line": connectors.TypeStruct,
	"box": connectors.TypeStruct, "lseg": connectors.TypeStruct, "path": connectors.TypeStruct, "polygon": connectors.TypeStruct,
	"geometry": connectors.TypeStruct, "geography": connectors.TypeStruct, "sparsevec": connectors.TypeStruct,
}

// dependsOnSchema reports whether a string's conversion to the type depends on its schema.
func dependsOnSchema(to *valueType) bool {
	switch to.oid {
	case pgtype.ByteaOID, pgtype.JSONOID, pgtype.JSONBOID, pgtype.NumericOID, moneyOID,
		pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.Float4OID, pgtype.Float8OID:
		return true
	}
	return len(to.shifted) > 0 && (to.oid == pgtype.DateOID || to.oid == pgtype.TimeOID)
}

// holdsJSONText reports whether a string is a document's text. A decoder gives
// the document itself, typed any under the same name, and that may be a string.
func holdsJSONText(schema *connectors.Schema) bool {
	return schema != nil && schema.Type == connectors.TypeString && schema.Name == debeziumJSON
}

// isDocument reports whether a decoder has already read a string's text as JSON.
func isDocument(schema *connectors.Schema) bool {
	return schema != nil && schema.Type == connectors.TypeAny && schema.Name == debeziumJSON
}

func (c *converter) appendJSON(out []byte, to *valueType, value []byte, schema *connectors.Schema) (_ []byte, err error) {
	if schema != nil && schema.Type == nativeBases[to.name] && strings.HasPrefix(schema.Name, "io.debezium.") {
		if c.unquoted, err = native.Append(c.unquoted[:0], value, &debezium.Type{Base: string(schema.Type), Name: schema.Name}, to.native()); err != nil {
			return out, err
		}
		return appendScalar(out, to, c.unquoted, true)
	}
	isString := value[0] == '"'
	if isString && (!to.isJSON() || holdsJSONText(schema) || to.parsesStrings && !isDocument(schema)) {
		c.unquoted = c.unquoted[:0]
		if value, err = rawjson.Unquote(value, &c.unquoted); err != nil {
			return out, err
		}
	}
	switch {
	case to.oid == pgtype.JSONBOID && bytes.IndexByte(value, '{') >= 0:
		// Of a name that repeats, jsonb would silently keep only the last value.
		if _, err := c.scanner.Compact(value, rawjson.MaxDepth); err != nil {
			return out, fmt.Errorf("%w; jsonb needs valid JSON with distinct names, so correct the value or use a json column", err)
		}
		return append(out, value...), nil
	case to.isJSON():
		return append(out, value...), nil
	case to.oid == pgtype.ByteaOID && isString && schema != nil && schema.Type == connectors.TypeString:
		return appendBytea(out, value), nil
	case to.oid == pgtype.ByteaOID:
		if c.binary, err = base64.StdEncoding.AppendDecode(c.binary[:0], value); err != nil || !isString {
			return out, errNotBase64
		}
		return appendBytea(out, c.binary), nil
	case schema != nil && schema.Type == connectors.TypeBytes && dependsOnSchema(to):
		// Base64 can look like a number.
		return out, errBinary
	case isString && to.isInteger() && isCounted(schema):
		return appendCount(out, to, value, schema)
	case isString && to.shifts(schema):
		return appendShifted(out, to, value)
	}
	return appendScalar(out, to, value, isString)
}

func appendScalar(out []byte, to *valueType, text []byte, isString bool) ([]byte, error) {
	switch to.oid {
	case pgtype.Int2OID:
		return appendInteger(out, text, 16)
	case pgtype.Int4OID:
		return appendInteger(out, text, 32)
	case pgtype.Int8OID:
		return appendInteger(out, text, 64)
	case pgtype.NumericOID, moneyOID:
		return appendNumeric(out, to, text)
	case pgtype.Float4OID:
		return appendFloat(out, to, text, 32)
	case pgtype.Float8OID:
		return appendFloat(out, to, text, 64)
	case pgtype.DateOID, pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID, pgtype.IntervalOID:
		if !isString {
			return out, fmt.Errorf("%.40s is not a string, and a number has no unit; convert it with a transform", text)
		}
		return appendTime(out, to, text)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return out, errNUL
	}
	return append(out, text...), checkLength(to, text)
}

// checkLength catches the excess that the server cuts off without an error.
func checkLength(to *valueType, text []byte) error {
	switch to.oid {
	case pgtype.VarcharOID, pgtype.BPCharOID:
		if limit := int(to.modifier - varlenaHeader); limit >= 0 && len(text) > limit && utf8.RuneCount(text) > limit {
			return fmt.Errorf("the text has %d characters; %w", utf8.RuneCount(text), errShortColumn)
		}
	case pgtype.BitOID, pgtype.VarbitOID:
		if to.modifier >= 0 && len(text) > int(to.modifier) && len(bytes.Trim(text, "01")) == 0 {
			return fmt.Errorf("the bit string has a length of %d; widen the column", len(text))
		}
	case pgtype.NameOID, pgtype.QCharOID:
		if len(text) > maxIdentifier || to.oid == pgtype.QCharOID && len(text) > 1 {
			return fmt.Errorf("the text has %d bytes; use a text column", len(text))
		}
	}
	return nil
}

func appendBytea(out, value []byte) []byte { return hex.AppendEncode(append(out, `\x`...), value) }

func (c *converter) appendArray(out []byte, to *valueType, array []byte, schema *connectors.Schema, depth int) ([]byte, error) {
	if depth > maxArrayDimensions {
		return out, errDeepArray
	}
	if schema != nil {
		schema = schema.Items
	}
	out = append(out, '{')
	start := len(out)
	elements := rawjson.Iterate(array)
	for elements.Next() {
		if len(out) > start {
			out = append(out, ',')
		}
		var err error
		switch value := elements.Value(); {
		case rawjson.IsNull(value):
			out = append(out, "NULL"...)
		case rawjson.IsArray(value) && !to.isJSON():
			out, err = c.appendArray(out, to, value, schema, depth+1)
		default:
			c.element, err = c.appendJSON(c.element[:0], to, value, schema)
			out = native.AppendQuoted(out, c.element)
		}
		if err != nil {
			return out, err
		}
	}
	if !elements.Complete() {
		return out, errMalformed
	}
	return append(out, '}'), nil
}
