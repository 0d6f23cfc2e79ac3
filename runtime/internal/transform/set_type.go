package transform

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// statedScale is the digits after the second in a stated timestamp. It is the most that PostgreSQL keeps.
const statedScale = 6

var (
	statedTypes  = slices.Concat(castTypes, []string{"decimal", "date", "timestamp", "uuid"})
	sizedDecimal = regexp.MustCompile(`^decimal ?\( *(\d{1,9}) *(?:, *(\d{1,9}) *)?\)$`)
	uuidText     = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// stateTypes reads the setting type: one name for all the formulas, or a map with a name for some.
func (b *builder) stateTypes(formulas []formula, tree any) {
	if tree == nil {
		return
	}
	defer func(key string) { b.key = key }(b.key)
	b.key = "type"
	if name, forAll := options.Text(tree); forAll {
		stated := b.statedType(name)
		for i := range formulas {
			formulas[i].stated = stated
		}
		return
	}
	names, isMap := tree.(map[string]any)
	if !isMap {
		b.fail(errors.New("must be a type, or a map from paths to types"))
	}
	for _, field := range sortedKeys(names) {
		at := slices.IndexFunc(formulas, func(f formula) bool { return f.name == field })
		name, _ := options.Text(names[field])
		switch {
		case at >= 0:
			formulas[at].stated = b.statedType(name, field)
		case names[field] != nil || !strings.HasSuffix(field, ")"): // not the tail of a decimal that YAML split at its comma
			b.fail(errors.New("this step sets no such field; to change the type of another, use cast"), field)
		}
	}
}

func (b *builder) statedType(text string, at ...string) *connectors.Schema {
	name := strings.ToLower(strings.TrimSpace(text))
	schema := &connectors.Schema{Type: connectors.Type(name)}
	switch size := sizedDecimal.FindStringSubmatch(name); {
	case size != nil:
		schema.Type = connectors.TypeDecimal
		schema.Precision, _ = strconv.Atoi(size[1])
		schema.Scale, _ = strconv.Atoi(size[2]) // 0 if it is left out
		if schema.Precision < max(schema.Scale, 1) || schema.Precision > maxWrittenDigits {
			b.fail(fmt.Errorf("a decimal has 1 to %d digits, and at most that many after the point, as in decimal(12,2)", maxWrittenDigits), at...)
		}
	case strings.HasPrefix(name, "decimal("):
		b.fail(errors.New("write a decimal as 'decimal(12,2)', in quotes, as YAML splits it at the comma inside braces"), at...)
	case name == "decimal":
		schema.Scale = -1
	case name == "timestamp":
		schema.Scale = statedScale
	case name == "boolean" || name == "bool":
		schema.Type = connectors.TypeBool
	case !slices.Contains(statedTypes, name):
		b.fail(fmt.Errorf("must be one of %s, or decimal(12,2) and its like (got %q)%s", strings.Join(statedTypes, ", "), text, options.DidYouMean(name, statedTypes)), at...)
	}
	return schema
}

// appendAs converts a result to a stated type.
func appendAs(dst, json []byte, stated *connectors.Schema) ([]byte, error) {
	switch text := textOf(json); {
	case rawjson.IsObject(json) || rawjson.IsArray(json):
		return nil, errors.New("it is " + string(rawjson.KindOf(json)))
	case stated.Type == connectors.TypeDecimal:
		return appendNumberAs(dst, text, stated)
	case isTemporal(stated.Type):
		return appendTimeAs(dst, text, stated.Type)
	case stated.Type != connectors.TypeUUID:
		return cast(stated.Type).convert(dst, json, nil)
	case uuidText.Match(text):
		return rawjson.AppendString(dst, bytes.ToLower(text)), nil
	}
	return nil, errors.New("it is not a UUID")
}

func appendTimeAs(dst, text []byte, kind connectors.Type) ([]byte, error) {
	at, ok := parseRFC3339(text, time.UTC)
	switch {
	case !ok || len(text) > len(time.DateOnly) && !isDigit(text[len(time.DateOnly)-1]):
		return nil, errors.New("it is not a time in RFC 3339")
	case kind == connectors.TypeDate:
		at, _ = parseRFC3339(text[:len(time.DateOnly)], time.UTC) // the day in the time's own zone
	case int64(at.Nanosecond())%pow10(9-statedScale) != 0:
		return nil, fmt.Errorf("it has more than %d digits after the second", statedScale)
	}
	return appendTemporal(dst, at, kind, statedScale), checkYear(at)
}

// maxWrittenDigits stops a number such as 1e999999 being written out.
const maxWrittenDigits = 1000

// appendNumberAs writes the number in text in the form of a schema's type, if that holds it.
func appendNumberAs(dst, text []byte, schema *connectors.Schema) ([]byte, error) {
	kind := typeOf(schema)
	if isFloat(kind) {
		f, err := toFloat(text, bitsOf(kind))
		return appendFloat(dst, f, bitsOf(kind)), err
	}
	if bitsOf(kind) > 0 {
		n, err := decimal.ParseInt(text, bitsOf(kind))
		return strconv.AppendInt(dst, n, 10), err
	}
	d, ok := decimal.Parse(text)
	if !ok {
		return nil, decimal.ErrSyntax
	}
	scale, most := max(d.Places(), 0), maxWrittenDigits
	if kind == connectors.TypeDecimal {
		if schema.Scale >= 0 && scale > schema.Scale {
			return nil, errRounded
		}
		if scale = max(scale, schema.Scale); schema.Precision > 0 {
			most = schema.Precision
		}
	}
	if max(d.Point, 0)+scale > most {
		return nil, decimal.ErrRange
	}
	return d.AppendFixed(dst, scale), nil
}
