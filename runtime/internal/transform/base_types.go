package transform

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

const (
	debeziumNames       = "io.debezium."
	debeziumJSONName    = "io.debezium.data.Json"
	zonedTimestampName  = "io.debezium.time.ZonedTimestamp"
	variableDecimalName = "io.debezium.data.VariableScaleDecimal"
	protobufTimeName    = "google.protobuf.Timestamp"
)

// connectTimeNames tell a sink that a count of days or milliseconds is a time.
var connectTimeNames = map[connectors.Type]string{
	connectors.TypeDate:      "org.apache.kafka.connect.data.Date",
	connectors.TypeTime:      "org.apache.kafka.connect.data.Time",
	connectors.TypeTimestamp: "org.apache.kafka.connect.data.Timestamp",
}

type baseTypesSpec struct {
	BaseTypes []string `yaml:"base_types" enum:"debezium,times,decimals" doc:"Turns these logical types back into the numbers, strings and bytes that stand for them in Kafka Connect."`
	Target
}

func (s baseTypesSpec) build(b *builder) action {
	b.needSome(len(s.BaseTypes), "[debezium, times]")
	has := func(group string) bool { return slices.Contains(s.BaseTypes, group) }
	return b.changing(s.In, baseTypes{debezium: has("debezium"), times: has("times"), decimals: has("decimals")})
}

// baseTypes is a change that follows a schema to each logical type in it.
type baseTypes struct{ debezium, times, decimals bool }

// baseOf returns the type that stands for a logical one, or "" if it stays.
func (c baseTypes) baseOf(schema *connectors.Schema) connectors.Type {
	isDebezium := strings.HasPrefix(schema.Name, debeziumNames)
	switch {
	case isDebezium && !c.debezium:
		return ""
	case schema.Name == debeziumJSONName && schema.Type == connectors.TypeAny,
		isDebezium && schema.Type == connectors.TypeUUID, schema.Name == zonedTimestampName:
		return connectors.TypeString
	case schema.Name == variableDecimalName && schema.Type == connectors.TypeDecimal:
		return connectors.TypeStruct
	case schema.Type == connectors.TypeDecimal && schema.Scale >= 0 && c.decimals:
		return connectors.TypeBytes
	case !isTemporal(schema.Type) || !isDebezium && !c.times:
		return ""
	case schema.Type == connectors.TypeDate, schema.Type == connectors.TypeTime && schema.Scale <= 3:
		return connectors.TypeInt32
	}
	return connectors.TypeInt64
}

func (c baseTypes) retype(old *connectors.Schema) (*connectors.Schema, error) {
	return c.derive(old), nil
}

func (c baseTypes) derive(old *connectors.Schema) *connectors.Schema {
	if old == nil {
		return nil
	}
	if base := c.baseOf(old); base != "" {
		derived := retyped(old, base)
		if !strings.HasPrefix(old.Name, debeziumNames) && (old.Scale <= 3 || old.Name == protobufTimeName) {
			derived.Name = connectTimeNames[old.Type]
		}
		if base == connectors.TypeStruct {
			derived.Fields = []connectors.Field{
				{Name: "scale", Schema: &connectors.Schema{Type: connectors.TypeInt32}},
				{Name: "value", Schema: &connectors.Schema{Type: connectors.TypeBytes}},
			}
		}
		return derived
	}
	derived := *old
	derived.Items, derived.Fields = c.derive(old.Items), slices.Clone(old.Fields)
	for i, field := range derived.Fields {
		derived.Fields[i].Schema = c.derive(field.Schema)
	}
	return &derived
}

func (c baseTypes) apply(_ *Runner, dst, old []byte, schema *connectors.Schema, _ *connectors.Record) ([]byte, error) {
	return c.appendValue(dst, old, schema)
}

func (c baseTypes) appendValue(dst, old []byte, schema *connectors.Schema) ([]byte, error) {
	if schema == nil || rawjson.IsNull(old) {
		return append(dst, old...), nil
	}
	switch c.baseOf(schema) {
	case connectors.TypeString:
		if schema.Name == debeziumJSONName && string(old) != `"__debezium_unavailable_value"` {
			return rawjson.AppendString(dst, old), nil
		}
	case connectors.TypeStruct:
		_, fraction, _ := strings.Cut(string(old), ".")
		dst, err := appendUnscaled(fmt.Appendf(dst, `{"scale":%d,"value":`, len(fraction)), old, len(fraction))
		return append(dst, '}'), err
	case connectors.TypeBytes:
		return appendUnscaled(dst, old, schema.Scale)
	case connectors.TypeInt32, connectors.TypeInt64:
		if schema.Name == protobufTimeName {
			schema = &connectors.Schema{Type: schema.Type} // Connect keeps only its milliseconds
		}
		count, err := temporalCount(textOf(old), schema)
		if err != nil {
			return dst, fmt.Errorf("%w; an infinite or distant time has no count, so set the field to nil first, or do without base_types", err)
		}
		return strconv.AppendInt(dst, count, 10), nil
	default:
		if schema.Type != connectors.TypeAny && (rawjson.IsObject(old) || rawjson.IsArray(old)) {
			return c.appendMembers(dst, old, schema)
		}
	}
	return append(dst, old...), nil
}

func (c baseTypes) appendMembers(dst, old []byte, schema *connectors.Schema) (_ []byte, err error) {
	dst = append(dst, old[0])
	members := rawjson.Iterate(old)
	for at := 0; members.Next(); at++ {
		dst = appendComma(dst)
		inner, name := schema.Items, "[]"
		if rawjson.IsObject(old) {
			dst = append(append(dst, members.QuotedName()...), ':')
		}
		if schema.Type == connectors.TypeStruct {
			// Members are mostly in the schema's order, which spares a search.
			if at < len(schema.Fields) && schema.Fields[at].Name == string(members.Name()) {
				inner, name = schema.Fields[at].Schema, schema.Fields[at].Name
			} else {
				name = string(members.Name())
				inner = fieldSchema(schema, name)
			}
		}
		if dst, err = c.appendValue(dst, members.Value(), inner); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return append(dst, old[len(old)-1]), nil
}

// appendUnscaled writes a decimal's digits as Java does: big-endian two's complement, in base64.
func appendUnscaled(dst, number []byte, scale int) ([]byte, error) {
	whole, fraction, _ := strings.Cut(string(number), ".")
	digits, ok := new(big.Int).SetString(whole+fraction+strings.Repeat("0", max(scale-len(fraction), 0)), 10)
	if !ok || len(fraction) > scale {
		return dst, errors.New("it is not a decimal of its schema's scale, so Connect has no bytes for it; drop the field, or cast it first")
	}
	negative := digits.Sign() < 0
	if negative {
		digits.Not(digits)
	}
	binary := digits.FillBytes(make([]byte, digits.BitLen()/8+1))
	for i := 0; negative && i < len(binary); i++ {
		binary[i] = ^binary[i]
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), binary), '"'), nil
}
