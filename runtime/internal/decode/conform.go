package decode

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

var (
	plainNumber = regexp.MustCompile(`^(-?)(\d+)(?:\.(\d+))?$`)
	// pastNanoseconds finds the digits that time.Parse would drop without a word.
	pastNanoseconds = regexp.MustCompile(`[.,]\d{9}0*[1-9]`)

	integerBits = map[connectors.Type]int{connectors.TypeInt8: 8, connectors.TypeInt16: 16, connectors.TypeInt32: 32, connectors.TypeInt64: 64}
	floatBits   = map[connectors.Type]int{connectors.TypeFloat32: 32, connectors.TypeFloat64: 64}
	timeLayouts = map[connectors.Type]string{
		connectors.TypeDate: time.DateOnly, connectors.TypeTime: time.TimeOnly,
		connectors.TypeTimestamp: time.RFC3339, connectors.TypeLocalTimestamp: "2006-01-02T15:04:05",
	}
)

// conform appends compact JSON that a person typed, in the form that a decoder gives a value of
// that schema. Sinks rely on that form. What the schema cannot hold exactly is refused.
func conform(out, value []byte, s *connectors.Schema) ([]byte, error) {
	kind := rawjson.KindOf(value)
	if s.Type == connectors.TypeAny || kind == rawjson.Null && s.Optional {
		return append(out, value...), nil
	}
	if floatBits[s.Type] > 0 && slices.Contains([]string{`"NaN"`, `"Infinity"`, `"-Infinity"`}, string(value)) {
		return append(out, value...), nil
	}
	if want := kindOf(s.Type); kind != want {
		return nil, fmt.Errorf("found %s where the schema calls for %s", kind, want)
	}
	switch kind {
	case rawjson.Array, rawjson.Object:
		if s.Type == connectors.TypeStruct {
			return conformStruct(out, value, s)
		}
		return conformItems(out, value, s)
	case rawjson.Number:
		number, err := conformNumber(string(value), s)
		return append(out, number...), err
	case rawjson.String:
		text, _ := rawjson.Unquote(value, new([]byte)) // it has been scanned
		conformed, err := conformString(string(text), s)
		return rawjson.AppendString(out, conformed), err
	}
	return append(out, value...), nil
}

func kindOf(t connectors.Type) rawjson.Kind {
	switch {
	case t == connectors.TypeBool:
		return rawjson.Boolean
	case t == connectors.TypeArray:
		return rawjson.Array
	case t == connectors.TypeMap, t == connectors.TypeStruct:
		return rawjson.Object
	case t == connectors.TypeDecimal, integerBits[t] > 0, floatBits[t] > 0:
		return rawjson.Number
	}
	return rawjson.String
}

func conformStruct(out, object []byte, s *connectors.Schema) (_ []byte, err error) {
	for member := rawjson.Iterate(object); member.Next(); {
		if name := string(member.Name()); !slices.ContainsFunc(s.Fields, func(f connectors.Field) bool { return f.Name == name }) {
			return nil, inField(name, errUndeclared)
		}
	}
	out = append(out, '{')
	for _, field := range s.Fields {
		value := rawjson.Member(object, field.Name)
		switch {
		case value != nil:
		case !field.Schema.Optional:
			return nil, inField(field.Name, errRequired)
		case field.Schema.Type == connectors.TypeAny:
			continue // null may be one of its own values
		default:
			value = []byte("null")
		}
		if out, err = conform(append(separated(out), rawjson.Key(field.Name)...), value, field.Schema); err != nil {
			return nil, inField(field.Name, err)
		}
	}
	return append(out, '}'), nil
}

func conformItems(out, container []byte, s *connectors.Schema) (_ []byte, err error) {
	out = append(out, container[0])
	for i, item := 0, rawjson.Iterate(container); item.Next(); i++ {
		if out = separated(out); s.Type == connectors.TypeMap {
			out = append(append(out, item.QuotedName()...), ':')
		}
		if out, err = conform(out, item.Value(), s.Items); err != nil {
			return nil, inItem(i, err)
		}
	}
	return append(out, container[len(container)-1]), nil
}

// separated adds the comma that all but a container's first item need.
func separated(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}

func conformNumber(number string, s *connectors.Schema) (string, error) {
	if bits := integerBits[s.Type]; bits > 0 {
		n, err := strconv.ParseInt(number, 10, bits)
		if err != nil {
			return "", fmt.Errorf("not a whole number that an %s can hold", s.Type)
		}
		return strconv.FormatInt(n, 10), nil
	}
	if bits := floatBits[s.Type]; bits > 0 {
		if f, err := strconv.ParseFloat(number, bits); err != nil || math.IsInf(f, 0) {
			return "", fmt.Errorf("too large for a %s", s.Type)
		}
		return number, nil
	}

	parts := plainNumber.FindStringSubmatch(number)
	if parts == nil {
		return "", errors.New("write a decimal with every digit, and no exponent")
	}
	if s.Scale < 0 {
		return number, nil
	}
	sign, whole, fraction := parts[1], parts[2], strings.TrimRight(parts[3], "0")
	if len(fraction) > s.Scale {
		return "", fmt.Errorf("has more than the schema's %d digits after the point", s.Scale)
	}
	fraction += strings.Repeat("0", s.Scale-len(fraction))
	if s.Precision > 0 && len(strings.TrimLeft(whole+fraction, "0")) > s.Precision {
		return "", fmt.Errorf("has more than the schema's %d digits", s.Precision)
	}
	return strings.TrimSuffix(sign+whole+"."+fraction, "."), nil
}

func conformString(text string, s *connectors.Schema) (string, error) {
	switch {
	case timeLayouts[s.Type] != "":
		return conformTime(text, s)
	case s.Type == connectors.TypeUUID && !isUUID([]byte(text)):
		return "", errors.New("not a UUID, such as 123e4567-e89b-12d3-a456-426614174000")
	case s.Type == connectors.TypeBytes:
		data, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return "", errors.New("bytes are written in padded base64")
		}
		return base64.StdEncoding.EncodeToString(data), nil
	}
	return text, nil
}

func conformTime(text string, s *connectors.Schema) (string, error) {
	layout := timeLayouts[s.Type]
	at, err := time.Parse(layout, text)
	if err != nil || at.UTC().Year() < 0 || at.UTC().Year() > 9999 {
		return "", fmt.Errorf("not a %s, such as %s", s.Type, time.Date(2024, 2, 29, 23, 59, 59, 0, time.UTC).Format(layout))
	}
	digits := s.Scale
	if digits <= 0 {
		digits = 9
	}
	if at.Nanosecond()%int(math.Pow10(9-digits)) != 0 || pastNanoseconds.MatchString(text) {
		return "", fmt.Errorf("has more than the schema's %d digits after the point", digits)
	}
	if _, offset := at.Zone(); s.Scale <= 0 || offset != 0 && s.Scale == 9 {
		return strings.Replace(text, ",", ".", 1), nil // a timestamp that the source has as text keeps its offset
	}
	return at.UTC().Format(strings.Replace(layout, ":05", ":05."+strings.Repeat("0", digits), 1)), nil
}
