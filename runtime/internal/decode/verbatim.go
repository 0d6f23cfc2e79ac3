package decode

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/twmb/avro"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// KeepConnectTypes makes connect_json and avro convert no logical type. A value is then what Kafka's
// JsonConverter would write, and its schema has the base type with Connect's name, parameters and
// default. A mirror needs all that, and converts the values itself.
func (d *Decoder) KeepConnectTypes() { d.verbatim, d.connect.verbatim = true, true }

// verbatim returns the schema with no logical type applied.
func (s *connectSchema) verbatim() *connectors.Schema {
	if s == nil { // compile does not look inside a VariableScaleDecimal
		return new(anySchema)
	}
	schema := &connectors.Schema{Name: s.Name, Optional: s.Optional, Parameters: textParameters(s.Parameters)}
	if !rawjson.IsNull(s.Default) {
		schema.Default = s.Default
	}
	switch s.Type {
	case "array":
		schema.Type, schema.Items = connectors.TypeArray, s.Items.verbatim()
	case "map":
		schema.Type, schema.Items = connectors.TypeMap, s.Values.verbatim()
	case "struct":
		schema.Type = connectors.TypeStruct
		for _, f := range s.Fields {
			if f != nil && f.Field != nil {
				schema.Fields = append(schema.Fields, connectors.Field{Name: *f.Field, Schema: f.verbatim()})
			}
		}
	default:
		schema.Type = connectPrimitives[s.Type].typ
	}
	return schema
}

func textParameters(parameters map[string]any) map[string]string {
	if len(parameters) == 0 {
		return nil
	}
	texts := make(map[string]string, len(parameters))
	for name, value := range parameters {
		texts[name] = fmt.Sprint(value)
	}
	return texts
}

// connectNames are for Avro that has a logical type but no connect.name.
var connectNames = map[string]string{
	"decimal":                connectDecimalName,
	"uuid":                   "io.debezium.data.Uuid",
	"date":                   "org.apache.kafka.connect.data.Date",
	"time-millis":            "org.apache.kafka.connect.data.Time",
	"timestamp-millis":       "org.apache.kafka.connect.data.Timestamp",
	"time-micros":            "io.debezium.time.MicroTime",
	"local-timestamp-millis": "io.debezium.time.Timestamp",
	"local-timestamp-micros": "io.debezium.time.MicroTimestamp",
	"local-timestamp-nanos":  "io.debezium.time.NanoTimestamp",
}

// keepConnectType types a node by what Connect's Avro converters write on it.
func (t *avroType) keepConnectType(node *avro.SchemaNode) {
	s := &t.schema
	parameters, _ := node.Props["connect.parameters"].(map[string]any)
	s.Parameters = textParameters(parameters)
	if name, ok := node.Props["connect.name"].(string); ok {
		s.Name = name
	} else if name := connectNames[node.LogicalType]; name != "" && node.OkLogicalType() {
		if s.Name = name; name == connectDecimalName {
			s.Parameters = map[string]string{"scale": strconv.Itoa(node.Scale), "connect.decimal.precision": strconv.Itoa(node.Precision)}
		}
	}
	if narrow, _ := node.Props["connect.type"].(string); t.kind == avroInt && (narrow == "int8" || narrow == "int16") {
		s.Type = connectors.Type(narrow)
	}
	if text, ok := node.Props["connect.default"].(string); ok {
		s.Default = avroDefault(text, t.kind)
	}
	if t.kind == avroArray && t.items.isMapEntry() {
		t.items.kind, t.pairs, s.Type = avroPair, true, connectors.TypeMap
	}
	if node.Props["connect.internal.type"] == "MapEntry" {
		s.Name = mapEntryName
	}
}

// mapEntryName is the record of which a map is an array, if its keys are not strings.
const mapEntryName = "io.confluent.connect.avro.MapEntry"

func (t *avroType) isMapEntry() bool {
	return len(t.fields) == 2 && (t.schema.Name == mapEntryName || t.schema.Name == "io.apicurio.registry.utils.converter.avro.MapEntry")
}

func (r *avroReader) pair(t *avroType, depth int) error {
	r.out.char('[')
	for _, f := range t.fields {
		if err := r.value(f.typ, depth+1); err != nil {
			return inField(f.name, err)
		}
		r.out.char(',')
	}
	r.out.end(']')
	return nil
}

// avroDefault returns a default in a value's form. Avro spells bytes with a character for each.
func avroDefault(text string, kind avroKind) json.RawMessage {
	var characters string
	if text == "null" {
		return nil
	}
	if kind != avroBytes || json.Unmarshal([]byte(text), &characters) != nil {
		return json.RawMessage(text)
	}
	var binary []byte
	for _, c := range characters {
		binary = append(binary, byte(c))
	}
	return json.RawMessage(quoted(base64.StdEncoding.EncodeToString(binary)))
}

// quoteDefaults turns each connect.default in a schema into a string that holds its JSON, since a
// long would lose digits as a float64.
func quoteDefaults(schema []byte) []byte {
	if !rawjson.IsObject(schema) && !rawjson.IsArray(schema) {
		return schema
	}
	out := []byte{schema[0]}
	for m := rawjson.Iterate(schema); m.Next(); {
		if len(out) > 1 {
			out = append(out, ',')
		}
		if rawjson.IsObject(schema) {
			out = append(append(out, m.QuotedName()...), ':')
			if string(m.Name()) == "connect.default" {
				out = rawjson.AppendString(out, m.Value())
				continue
			}
		}
		out = append(out, quoteDefaults(m.Value())...)
	}
	return append(out, schema[len(schema)-1])
}
