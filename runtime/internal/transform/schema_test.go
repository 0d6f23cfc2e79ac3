package transform

import (
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

// parseSchema reads YAML in which a mapping is a struct, in order of name, and
// [array, T] and [map, T] are containers. A type may end in a scale such as
// /3, and a field's name in _opt for optional.
func parseSchema(t testing.TB, text string) *connectors.Schema { return schemaOf(parseYAML(t, text)) }

func schemaOf(tree any) *connectors.Schema {
	switch tree := tree.(type) {
	case []any:
		return &connectors.Schema{Type: connectors.Type(tree[0].(string)), Items: schemaOf(tree[1])}
	case map[string]any:
		schema := &connectors.Schema{Type: connectors.TypeStruct}
		for _, key := range sortedKeys(tree) {
			field := connectors.Field{Schema: schemaOf(tree[key])}
			field.Name, field.Schema.Optional = strings.CutSuffix(key, "_opt")
			schema.Fields = append(schema.Fields, field)
		}
		return schema
	}
	name, scale, _ := strings.Cut(tree.(string), "/")
	schema := &connectors.Schema{Type: connectors.Type(name)}
	schema.Scale, _ = strconv.Atoi(scale)
	return schema
}

func spell(schema *connectors.Schema) string {
	text := string(schema.Type)
	switch {
	case schema.Type == connectors.TypeStruct:
		var fields []string
		for _, field := range schema.Fields {
			fields = append(fields, field.Name+":"+spell(field.Schema))
		}
		text = "{" + strings.Join(fields, " ") + "}"
	case schema.Items != nil:
		text += "<" + spell(schema.Items) + ">"
	case schema.Scale != 0:
		text += "/" + strconv.Itoa(schema.Scale)
	}
	if schema.Optional {
		text += "?"
	}
	return text
}

func TestSchemasKeepInStep(t *testing.T) {
	for _, c := range []struct{ steps, schema, in, want, wantSchema string }{
		{`rename: {l.a: b}`, `{l: [array, {a: int8}]}`, `{"l":[{"a":1}]}`, `{"l":[{"b":1}]}`, `{l:array<{b:int8}>}`},
		{`rename: {a: b}`, `{a: int8, b_opt: int8}`, `{"a":1}`, `error: would overwrite b`, ``},
		{`keep_fields: [s.a]`, `{s: {a: int8, b: int8}, x: bool}`, `{"s":{"a":1,"b":2},"x":true}`, `{"s":{"a":1}}`, `{s:{a:int8}}`},
		{`drop_fields: [m.a]`, `{m: [map, int8]}`, `{"m":{"a":1,"b":2}}`, `{"m":{"b":2}}`, `{m:map<int8>}`},
		{`cast: {m.a: string}`, `{m: [map, int8]}`, `{"m":{"a":1,"b":2}}`, `{"m":{"a":"1","b":2}}`, `{m:map<any?>}`},
		{`cast: {u: string, u2.a: string}`, `{u: any, u2: any}`, `{"u":null,"u2":{"a":1}}`, `{"u":null,"u2":{"a":"1"}}`, `{u:string? u2:any}`},
		{`cast: {t: int64, d: int32}`, `{d: date, t: timestamp/6}`, `{"d":"1969-12-31","t":"1970-01-01T00:00:01.000002Z"}`, `{"d":-1,"t":1000002}`, `{d:int32 t:int64}`},
		{`cast: {b: int32}`, `{b: bytes}`, `{"b":"1234"}`, `error: it holds bytes`, ``},
		{`insert: {a: 1, b: 1.5, c: true, d: [1], e: 12345678901234567890123, n.x: s}`, `{}`, `{}`,
			`{"a":1,"b":1.5,"c":true,"d":[1],"e":12345678901234567890123,"n":{"x":"s"}}`, `{a:int64? b:float64? c:bool? d:any? e:decimal/-1? n:{x:string?}?}`},
		{`insert: {s.x: 1}`, `{s_opt: {a: int8}}`, `{"s":null}`, `{"s":{"x":1}}`, `{s:{a:int8? x:int64?}?}`},
		{`insert: {x: s}`, `[map, int8]`, `{"a":1}`, `{"a":1,"x":"s"}`, `map<any?>`},
		{`mask: [b, d, f, l, u]`, `{b: bytes, d: decimal/2, f: float32, l: local_timestamp/6, u: uuid}`, `{"b":"AQ==","d":1.25,"f":"NaN","l":"x","u":"x"}`,
			`{"b":"","d":0.00,"f":0.0,"l":"1970-01-01T00:00:00.000000","u":"00000000-0000-0000-0000-000000000000"}`, `{b:bytes d:decimal/2 f:float32 l:local_timestamp/6 u:uuid}`},
		{`mask: {d: -.05, u: x}`, `{d: decimal/3, u: uuid}`, `{"d":1.250,"u":"y"}`, `{"d":-0.050,"u":"x"}`, `{d:decimal/3 u:string}`},
		{`mask: {d: 0.001}`, `{d: decimal/2}`, `{"d":1.25}`, `error: lose digits`, ``},
		{`mask: {n: 300}`, `{n: int8}`, `{"n":1}`, `error: out of range`, ``},
		{`mask: {d: x}`, `{d: date}`, `{"d":"2024-01-01"}`, `error: only a string or a number`, ``},
		{`extract: s.a`, `{s_opt: {a: int8}}`, `{"s":{"a":1}}`, `1`, `int8?`},
		{`extract: a`, `{a_opt: int8}`, `{}`, `tombstone`, `int8?`},
		{`extract: m.typo`, `{m: [map, int8]}`, `{"m":{}}`, `error: no field m.typo`, ``},
		{`hoist: a`, `int8`, `null`, `{"a":null}`, `{a:int8?}`},
		{`flatten: {}`, `{e: {}, u: any}`, `{"e":{},"u":{"k":1}}`, `{"e":{},"u":{"k":1}}`, `{e:{} u:any}`},
		{`flatten: {}`, `[map, {a: int8}]`, `{"k":{"a":1}}`, `{"k.a":1}`, `map<any?>`},
		{`flatten: {delimiter: _}`, `{a: {b: int8}, a_b_opt: int8}`, `{"a":{"b":1}}`, `error: would be named "a_b"`, ``},
		{`convert_timestamp: {to: timestamp, unit: microseconds}`, `int64`, `1`, `"1970-01-01T00:00:00.000001Z"`, `timestamp/6`},
		{`convert_timestamp: {to: time}`, `local_timestamp/9`, `"2024-01-01T01:02:03.000000004"`, `"01:02:03.000000004"`, `time/9`},
		{`convert_timestamp: {to: timestamp, format: yyyy SSSS}`, `string`, `"2024 0001"`, `"2024-01-01T00:00:00.000100Z"`, `timestamp/6`},
		{`convert_timestamp: {to: timestamp}`, `string`, `"2024-01-01T00:00:00.0001Z"`, `error: set unit to microseconds`, ``},
		{`unwrap_debezium: {add_fields: [typo]}`, `{after: {}, op: string, source: {}}`, `{"after":{},"op":"c"}`, `error: no field source.typo`, ``},
	} {
		t.Run(c.steps, func(t *testing.T) {
			rec, given := record(c.in), parseSchema(t, c.schema)
			rec.ValueSchema = given
			check(t, compile(t, c.steps).NewRunner(), &rec, c.want)
			if c.wantSchema != "" && spell(rec.ValueSchema) != c.wantSchema {
				t.Errorf("\n got %s\nwant %s", spell(rec.ValueSchema), c.wantSchema)
			}
			if spell(given) != spell(parseSchema(t, c.schema)) {
				t.Errorf("the input's schema became %s", spell(given))
			}
		})
	}
}

func TestRewrittenDeleteHasTheSchemaOfOtherRows(t *testing.T) {
	runner := compile(t, `unwrap_debezium: {deletes: rewrite}`).NewRunner()
	created, deleted := record(`{"after":{"a":1},"op":"c"}`), record(`{"before":{"a":1},"op":"d"}`)
	created.ValueSchema = parseSchema(t, `{after_opt: {a: int8}, before_opt: {a: int8}, op: string}`)
	deleted.ValueSchema = created.ValueSchema
	check(t, runner, &created, `{"a":1,"__deleted":"false"}`)
	check(t, runner, &deleted, `{"a":1,"__deleted":"true"}`)
	if created.ValueSchema != deleted.ValueSchema {
		t.Error("the two have different schemas")
	}
}
