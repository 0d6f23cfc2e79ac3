package transform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestSetWithoutASchema(t *testing.T) {
	many := `{"s":"` + strings.Repeat("x", 1<<20) + `","l":[` + strings.Repeat(`{},`, 20) + `{}]}`
	for _, c := range []struct{ steps, in, want string }{
		{`set: {total: value.price * value.count}`, `{"price":0.10,"count":3}`, `{"price":0.10,"count":3,"total":0.30}`},
		{`set: {a: value.b, b: value.a}`, `{"a":1.10,"b":[1E2]}`, `{"a":[1E2],"b":1.10}`},
		{`set: {k.id: key.id, k.at: timestamp, n: nil, one: 1}`, `{}`, `{"k":{"at":"2024-02-29T23:59:59.123Z","id":7},"n":null,"one":1}`},
		{`set: {key: 1, topic: 2, headers: 3}`, `{}`, `{"headers":3,"key":1,"topic":2}`},
		{`set: {s: 'value.s + "\","'}`, `{"s":"\n"}`, `{"s":"\n\","}`},
		{`set: {l.id: value.id}`, `{"id":1,"l":[{},{"id":0}]}`, `{"id":1,"l":[{"id":1},{"id":1}]}`},
		{`set: {l.s: value.s}`, many, `error: would pass 16 MiB`},
		{`set: {a: value.a + 1}`, `{}`, `error: transforms[0] (set): field a: the expression failed`},
		{`set: {a: value.a + 1}`, `null`, `null`},
		{`set: {a: 1}`, `[]`, `error: has no fields`},
		{`set: '{id: key.id, all: value}'`, `[1.0]`, `{"id":7,"all":[1.0]}`},
		{`set: '{id: key.id}'`, `null`, `null`},
		{`set: value.paylod`, `{"payload":1}`, `error: the new value is nil`},
		{`{set: {id: value.idd}, in: key}`, `{"id":1}`, `error: field id: a part of the new key is nil`},
		{`{set: '{id: [value.idd]}', in: key}`, `{"id":1}`, `error: a part of the new key is nil`},
		{`{set: '{id: value?.id}', in: key}`, `null`, `error: a part of the new key is nil`},
		{`{set: '{n: value}', in: key}`, `"\\\"null"`, `"\\\"null"`},
		{`set: {a: True}`, `{}`, `{"a":true}`},
		{`{set: nil, when: value.deleted}`, `{"deleted":true}`, `tombstone`},

		{`{set: {a: value.a, b: value.a}, type: {a: 'decimal(5,2)'}}`, `{"a":"1.5"}`, `{"a":1.50,"b":"1.5"}`},
		{`{set: {a: value.a}, type: 'decimal(5,2)'}`, `{"a":1.505}`, `error: does not fit the type decimal(5,2), as it would lose digits`},
		{`{set: {a: value.a}, type: 'DECIMAL(5, 2)'}`, `{"a":1000}`, `error: out of range`},
		{`{set: {a: value.a}, type: decimal}`, `{"a":1e2}`, `{"a":100}`},
		{`{set: {a: value.a * 2, n: value.n}, type: int8}`, `{"a":63.5}`, `{"a":127,"n":null}`},
		{`{set: {a: value.a * 2}, type: int8}`, `{"a":64}`, `error: out of range`},
		{`{set: value, type: string}`, `{}`, `error: it is an object`},
		{`{set: value, type: date}`, `"2024-01-01T00:30:00+01:00"`, `"2024-01-01"`},
		{`{set: value, type: date}`, `"2024-01-1T00:30:00"`, `error: not a time`},
		{`{set: value, type: timestamp}`, `"2024-01-01T00:30:00+01:00"`, `"2023-12-31T23:30:00.000000Z"`},
		{`{set: value, type: timestamp}`, `"2024-01-01T00:30:00.0000001Z"`, `error: more than 6 digits`},
		{`{set: value, type: uuid}`, `"123E4567-E89B-12D3-A456-426614174000"`, `"123e4567-e89b-12d3-a456-426614174000"`},
		{`{set: value, type: uuid}`, `"123"`, `error: not a UUID`},
	} {
		t.Run(c.steps, func(t *testing.T) {
			runner := compile(t, c.steps).NewRunner()
			for range 2 {
				rec := record(c.in)
				check(t, runner, &rec, c.want)
			}
		})
	}
}

func TestSetKeepsTheSchemaTrue(t *testing.T) {
	for _, c := range []struct{ steps, schema, in, want, wantSchema string }{
		{`set: {t: value.p * value.n}`, `{n: int32, p: decimal/2}`, `{"n":3,"p":0.10}`, `{"n":3,"p":0.10,"t":0.30}`, `{n:int32 p:decimal/2 t:decimal/2?}`},
		{`set: {n: value.n + 1}`, `{n: int32}`, `{"n":2147483647}`, `{"n":2147483648}`, `{n:int64?}`},
		{`set: {p: 'value.p ?? 0'}`, `{p_opt: decimal/2}`, `{"p":null}`, `{"p":0.00}`, `{p:decimal/2?}`},
		{`set: {c.d: value.d, c.f: value.f}`, `{d: date, f: float32}`, `{"d":"2024-01-01","f":"NaN"}`,
			`{"d":"2024-01-01","f":"NaN","c":{"d":"2024-01-01","f":"NaN"}}`, `{d:date f:float32 c:{d:date? f:float32?}?}`},
		{`set: {n: value.f * value.p}`, `{f: float64, p: decimal/2}`, `{"f":1e21,"p":1.00}`,
			`{"f":1e21,"p":1.00,"n":1000000000000000000000.00}`, `{f:float64 p:decimal/2 n:decimal/-1?}`},
		{`{set: {a: value.u.a}, type: int16}`, `{u: any}`, `{"u":{"a":1}}`, `{"u":{"a":1},"a":1}`, `{u:any a:int16?}`},
		{`set: {a: value.u.a}`, `{u: any}`, `{"u":{"a":1}}`, `{"u":{"a":1},"a":1}`, `{u:any a:any?}`},
		{`set: '{l: value.l, p: value.p ?? 1}'`, `{l: [array, {a: int8}], p_opt: decimal/1}`, `{"l":[{"a":1}]}`, `{"l":[{"a":1}],"p":1.0}`, `{l:array<{a:int8}> p:decimal/1}`},
		{`set: {b: value.a}`, `{a: int8}`, `{"a":"a schema that lies"}`, `error: it has a string in place of a number`, ``},
	} {
		t.Run(c.steps, func(t *testing.T) {
			runner, given := compile(t, c.steps).NewRunner(), parseSchema(t, c.schema)
			first, second := record(c.in), record(c.in)
			first.ValueSchema, second.ValueSchema, second.KeySchema = given, given, anySchema
			check(t, runner, &first, c.want)
			check(t, runner, &second, c.want)
			if c.wantSchema != "" && (spell(first.ValueSchema) != c.wantSchema || first.ValueSchema != second.ValueSchema) {
				t.Errorf("\n got %s and %s\nwant %s, shared", spell(first.ValueSchema), spell(second.ValueSchema), c.wantSchema)
			}
		})
	}
}

func TestSetTypesAFieldByTheKeysSchema(t *testing.T) {
	long, value := parseSchema(t, `int64`), parseSchema(t, `{}`)
	runner := compileTree(t, parseYAML(t, `set: {id: key}`), Input{KeyJSON: true, ValueJSON: true, KeySchema: long}).NewRunner()
	for _, c := range []struct {
		key    []byte
		schema *connectors.Schema
		want   string
	}{{nil, nil, `{id:int64?}`}, {[]byte(`7`), long, `{id:int64?}`}, {[]byte(`"7"`), parseSchema(t, `string`), `{id:string?}`}} {
		rec := record(`{}`)
		rec.Key, rec.KeySchema, rec.ValueSchema = c.key, c.schema, value
		if _, err := apply(t, runner, &rec); err != nil || spell(rec.ValueSchema) != c.want {
			t.Errorf("key %s: got %s, %v", c.key, spell(rec.ValueSchema), err)
		}
	}
}

func TestSetKey(t *testing.T) {
	for _, c := range []struct{ set, key, want string }{
		{`{n: value.n}`, `{"id":7}`, `{"id":7,"n":1} {id:int8 n:int16?}`},
		{`{n: value.n}`, ``, `{"n":1} {n:int16?}`},
		{`value.n`, ``, `1 int16`},
		{`'{id: key.id, n: value.n}'`, `{"id":7}`, `{"id":7,"n":1} {id:int8 n:int16}`},
	} {
		rec := record(`{"n":1}`)
		if rec.Key, rec.ValueSchema = nil, parseSchema(t, `{n: int16}`); c.key != "" {
			rec.Key, rec.KeySchema = []byte(c.key), parseSchema(t, `{id: int8}`)
		}
		check(t, compile(t, `{in: key, set: `+c.set+`}`).NewRunner(), &rec, `{"n":1}`)
		if got := string(rec.Key) + " " + spell(rec.KeySchema); got != c.want {
			t.Errorf("%s: got %s", c.set, got)
		}
	}

	steps := parseYAML(t, `[{in: key, set: '{id: upper(key)}'}, {in: key, rename: {id: name}}]`)
	raw := record("")
	raw.Key, raw.KeyJSON, raw.Value = []byte("a"), false, nil
	check(t, compileTree(t, steps, Input{}).NewRunner(), &raw, "tombstone")
	if string(raw.Key) != `{"name":"A"}` || !raw.KeyJSON {
		t.Errorf("a raw key became %s", raw.Key)
	}
}

func TestSetHeaders(t *testing.T) {
	rec := record(`{"o":{"k":1.0}}`)
	rec.Headers = append(rec.Headers, connectors.Header{Key: "trace", Value: []byte("\xff")})
	steps := `{in: headers, set: {trace: headers.region, region: headers.trace, a.b: value.o, none: value.x, empty: '""'}}`
	check(t, compile(t, steps).NewRunner(), &rec, string(rec.Value))
	var got []string
	for _, header := range rec.Headers {
		got = append(got, fmt.Sprintf("%s=%s:%t", header.Key, header.Value, header.Value == nil))
	}
	if want := "a.b={\"k\":1.0}:false empty=:false none=:true region=\xff:false trace=eu:false"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
}

func TestSetTopic(t *testing.T) {
	runner := compile(t, `{in: topic, set: value.to}`).NewRunner()
	for to, want := range map[string]string{
		`"e\u0075"`: "eu", `7`: "7", `""`: "has 0 bytes", `null`: "is null, not a name", `{}`: "is an object",
		`"` + strings.Repeat("x", 256) + `"`: "has 256 bytes",
	} {
		rec := record(`{"to":` + to + `}`)
		if _, err := apply(t, runner, &rec); err == nil && rec.Topic != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v", to, rec.Topic, err)
		}
	}
}

func TestSetProblems(t *testing.T) {
	for steps, want := range map[string]string{
		`set: {}`:                                  `0.set: is empty`,
		`set: [a]`:                                 `0.set: is empty; write it as in set: {total`,
		`set: {a: web}`:                            `0.set.a: unknown name web (line 1, column 1 of the expression); the names are key, value, headers, topic, source_topic, partition, offset, timestamp, tombstone; write a field as value.name`,
		`set: {a: {b: 1}}`:                         `0.set.a: must be an expression`,
		`set: {a: null}`:                           `0.set.a: must be an expression`,
		`set: {a: 1, a.b: 2}`:                      `0.set.a.b: lies inside a`,
		`{set: {a: 1}, in: key}`:                   `0.set: the key is raw bytes`,
		`{set: {a: 1}, in: topic}`:                 `0.set: the topic has no fields`,
		`{set: topic, in: headers}`:                `0.set: needs the name of each header`,
		`{set: {"": 1}, in: headers}`:              `0.set: a header needs a name`,
		`{set: topic, in: topic, type: string}`:    `0.set: what is set in the topic is always text`,
		`{set: {a: 1}, type: {b: int8}}`:           `0.type.b: this step sets no such field`,
		`{set: {a: 1}, type: [int8]}`:              `0.type: must be a type`,
		`{set: {a: 1}, type: datetime} `:           `0.type: must be one of int8`,
		`{set: {a: 1}, type: 'decimal(2,3)'}`:      `0.type: a decimal has 1 to 1000 digits`,
		`{set: {a: 1}, type: {a: decimal(12, 2)}}`: `0.type.a: write a decimal as 'decimal(12,2)', in quotes`,
	} {
		_, problems := Compile(stepsOf(parseYAML(t, steps)), Input{ValueJSON: true})
		if len(problems) != 1 || !strings.HasPrefix(problems[0].String(), want) {
			t.Errorf("%s\n got %q\nwant %s", steps, problems, want)
		}
	}
	if !compile(t, `set: {at: now()}`).ReadsClock() {
		t.Error("now() was not noticed")
	}
}
