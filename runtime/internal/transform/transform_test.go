package transform

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

// check compares a record's value with want, which may be "dropped",
// "tombstone", or "error: " and part of the message.
func check(t *testing.T, runner *Runner, rec *connectors.Record, want string) {
	t.Helper()
	keep, err := apply(t, runner, rec)
	got := string(rec.Value)
	switch message, refused := strings.CutPrefix(want, "error: "); {
	case err != nil && refused && !keep && strings.Contains(err.Error(), message):
		return
	case err != nil:
		got = "error: " + err.Error()
	case !keep:
		got = "dropped"
	case rec.Value == nil:
		got = "tombstone"
	}
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestValuesByteForByte(t *testing.T) {
	const odd = `"n":1.10,"big":123456789012345678901234567890,"e":1E+2,"z":-0,"s":"\u0000\/\"},\\","null":null,"empty":""`
	const event = `{"before":null,"after":{"id":1,"__op":"x"},"source":{"table":"t"},"op":"c"}`
	deep := strings.Repeat(`{"a":`, 101) + "1" + strings.Repeat("}", 101)
	wide := `{"` + strings.Repeat("k", 1<<20) + `":{"a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1,"i":1,"j":1,"k":1,"l":1,"m":1,"n":1,"o":1,"p":1}}`
	for _, c := range []struct{ steps, in, want string }{
		{`rename: {a: b}`, `{"a":{` + odd + `},` + odd + `}`, `{"b":{` + odd + `},` + odd + `}`},
		{`rename: {a: x, a.b: c, a.d: a.e}`, `{"a":{"b":1,"d":2},"b":3}`, `{"x":{"c":1,"e":2},"b":3}`},
		{`rename: {'a\.b': 'c\."d\\'}`, `{"a.b":1,"a":{"b":2}}`, `{"c.\"d\\":1,"a":{"b":2}}`},
		{`rename: {a: b}`, `{"b":1}`, `{"b":1}`},
		{`rename: {a: a}`, `{"a":1}`, `{"a":1}`},
		{`rename: {l.a: b}`, `{"l":[{"a":1},{"b":2}]}`, `{"l":[{"b":1},{"b":2}]}`},
		{`rename: {a: b}`, `null`, `null`},
		{`drop_fields: [a.b]`, `{"a":[{"b":1,"c":2},null,3,[{"b":4}],[]],"b":5}`, `{"a":[{"c":2},null,3,[{}],[]],"b":5}`},
		{`drop_fields: [a, b, c, d, e, f, g, h, "é😀"]`, `{"\u00E9\ud83d\ude00":1,"x":2,"h":3}`, `{"x":2}`},
		{`keep_fields: [a.b, c, c.d]`, `{"a":{"b":1,"x":2},"c":{"d":3,"x":4},"x":5}`, `{"a":{"b":1},"c":{"d":3,"x":4}}`},
		{`mask: ["é😀", "a\nb"]`, `{"\u00e9\uD83D\uDE00":"secret","a\nb":"secret","\u00e9":"x"}`, `{"é😀":"","a\nb":"","\u00e9":"x"}`},
		{`mask: [items.card]`, `{"items":[{"card":"4111"},{"card":null},{}]}`, `{"items":[{"card":""},{"card":null},{}]}`},
		{`mask: {a: 'x"y', b: 007}`, `{"a":"s","b":1}`, `{"a":"x\"y","b":7}`},
		{`mask: {a: 1e9999}`, `{"a":1}`, `error: out of range`},
		{`insert: {z: 1.50, a: {k: [null, "<&>"]}, n: null, id: "007"}`, `{"id":1,"x":2}`, `{"id":"007","x":2,"a":{"k":[null,"<&>"]},"n":null,"z":1.50}`},
		{`insert: {a.b.c: 1, n.x: 2, l.x: 3}`, `{"n":null,"l":[{},{"x":0}]}`, `{"n":{"x":2},"l":[{"x":3},{"x":3}],"a":{"b":{"c":1}}}`},
		{`insert: {a.b: 1}`, `{"a":"text"}`, `error: field a is a string`},
		{`[route_by_regex: {pattern: .*, replacement: 'x"'}, insert_metadata: {a: topic, b: source_topic, c: timestamp}]`, `{}`,
			`{"a":"x\"","b":"orders","c":"2024-02-29T23:59:59.123Z"}`},
		{`cast: {a: string}`, `{"a":123456789012345678901234567890.10}`, `{"a":"123456789012345678901234567890.10"}`},
		{`cast: {a: int64, b: int64}`, `{"a":"\u0031200e-2","b":-0.0}`, `{"a":12,"b":0}`},
		{`cast: int64`, `1e99999999999999999999`, `error: out of range`},
		{`[hoist: a, hoist: b, cast: {b.a: int8}]`, `300`, `error: transforms[2] (cast): field b.a: cannot cast a number to int8`},
		{`extract: a`, `{"a":null}`, `tombstone`},
		{`extract: a.b`, `{"a":[{"b":1}]}`, `error: no field a.b`},
		{`flatten: {delimiter: ""}`, `{"a":{"\u0062":1.0}}`, `{"ab":1.0}`},
		{`flatten: {}`, deep, `error: more than 100 deep`},
		{`flatten: {}`, wide, `error: would pass 16 MiB`},
		{`move_to_headers: {a.b: h}`, `{"a":[{"b":1}]}`, `{"a":[{"b":1}]}`},
		{`convert_timestamp: {to: timestamp, unit: nanoseconds}`, `-1`, `"1969-12-31T23:59:59.999999999Z"`},
		{`convert_timestamp: {to: timestamp}`, `"2024-02-29T01:02:03.0004+02:00"`, `"2024-02-28T23:02:03.000400Z"`},
		{`convert_timestamp: {to: unix, unit: seconds}`, `"1969-12-31 23:59:58.5"`, `-2`},
		{`convert_timestamp: {to: string, format: yyyy-MM-dd, input_format: dd.MM.YY}`, `"31.12.50"`, `"1950-12-31"`},
		{`convert_timestamp: {to: string, format: ss.SSSSSS, unit: microseconds}`, `1000123`, `"01.000123"`},
		{`convert_timestamp: {to: date, unit: seconds}`, `1709251199123`, `error: check the unit`},
		{`convert_timestamp: {to: date, unit: seconds}`, `9223372036854775807`, `error: check the unit`},
		{`convert_timestamp: {to: unix, unit: nanoseconds}`, `"9999-01-01"`, `error: coarser unit`},
		{`convert_timestamp: {to: date}`, `"01-02-03"`, `error: not a real time`},
		{`convert_timestamp: {to: date, format: yyyy.DDD}`, `"2023.366"`, `error: not a real time`},
		{`route_by_regex: {pattern: '(x?).*', replacement: $1}`, `{}`, `error: has 0 bytes`},
		{`route_by_regex: {pattern: '\Qorders', replacement: ` + strings.Repeat("x", 255) + `}`, `{}`, `{}`},
		{`route_by_time: {topic: ` + strings.Repeat("x", 256) + `}`, `{}`, `error: has 256 bytes`},
		{`unwrap_debezium: {add_fields: [op, lsn]}`, event, `{"id":1,"__op":"c","__lsn":null}`},
		{`unwrap_debezium: {}`, `{"op":"d","name":"a row of the user's own"}`, `{"op":"d","name":"a row of the user's own"}`},
		{`unwrap_debezium: {}`, `{"schema":{},"payload":` + event + `}`, `error: set value.format to connect_json`},
		{`unwrap_debezium: {}`, `{"before":{"id":1},"after":null,"op":"u"}`, `error: has no row`},
		{`unwrap_debezium: {}`, `{"after":"{}","op":"c"}`, `error: not an object`},
		{`unwrap_debezium: {}`, `{"before":null,"op":"d"}`, `tombstone`},
		{`unwrap_debezium: {route_by_field: nope}`, event, `error: check route_by_field`},
		{`{hoist: a, when: {has_header: trace, expr: value > 1}, unless: value > 5}`, `2`, `{"a":2}`},
		{`{hoist: a, when: {has_header: trace, expr: value > 1}, unless: value > 5}`, `6`, `6`},
		{`{hoist: a, when: {has_header: other, expr: value.x > 1}}`, `2`, `2`},
	} {
		t.Run(fmt.Sprintf("%.60s", c.steps), func(t *testing.T) {
			runner := compile(t, c.steps).NewRunner()
			for range 2 { // the second run reuses the buffers
				rec := record(c.in)
				check(t, runner, &rec, c.want)
			}
		})
	}
}

func TestHeadersKeepNullAndEmptyApart(t *testing.T) {
	runner := compile(t, `
- move_to_headers: {a: a, b: b, c: c, d: d, e: e}
- drop_headers: [trace]
- insert_headers: {f: "", g: 007}`).NewRunner()
	rec := record(`{"a":null,"b":"","c":"x\ny","d":{"k":[1.0]},"z":1}`)
	check(t, runner, &rec, `{"z":1}`)
	var got []string
	for _, header := range rec.Headers {
		got = append(got, fmt.Sprintf("%s=%s:%t", header.Key, header.Value, header.Value == nil))
	}
	if want := "region=eu:false a=:true b=:false c=x\ny:false d={\"k\":[1.0]}:false f=:false g=007:false"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
}

func TestKeyThatOnlySomeRecordsGet(t *testing.T) {
	steps := parseYAML(t, `[{value_to_key: [a], when: value.a > 0}, {extract: a, in: key}]`)
	runner := compileTree(t, steps, Input{ValueJSON: true}).NewRunner()
	made, raw := record(`{"a":1}`), record(`{"a":0}`)
	made.KeyJSON, raw.KeyJSON = false, false
	check(t, runner, &made, `{"a":1}`)
	if string(made.Key) != "1" || !made.KeyJSON {
		t.Errorf("the key is %s, JSON: %t", made.Key, made.KeyJSON)
	}
	check(t, runner, &raw, "error: the key is raw bytes")
}

func TestNoSteps(t *testing.T) {
	chain, problems := Compile(nil, Input{})
	if chain != nil || problems != nil || chain.ReadsClock() {
		t.Fatalf("got %v, %v", chain, problems)
	}
	rec := record("raw")
	check(t, chain.NewRunner(), &rec, "raw")
}

func TestRunnersShareAChain(t *testing.T) {
	chain := compile(t, `[rename: {a: b}, keep_if: 'value.b >= 0', route_by_time: {}, insert_headers: {h: v}, flatten: {}]`)
	schema := parseSchema(t, `{a: int64}`)
	derived := make([]*connectors.Schema, 4)
	var group sync.WaitGroup
	for worker := range derived {
		group.Go(func() {
			runner := chain.NewRunner()
			for i := range 100 {
				rec := record(fmt.Sprintf(`{"a":%d}`, i*worker))
				rec.ValueSchema = schema
				check(t, runner, &rec, fmt.Sprintf(`{"b":%d}`, i*worker))
				derived[worker] = rec.ValueSchema
			}
		})
	}
	group.Wait()
	for _, got := range derived {
		if got != derived[0] || got == schema {
			t.Errorf("the runners derived the schemas %p and %p from %p", derived[0], got, schema)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	runner := compile(t, `[hoist: a, route_by_regex: {pattern: .*, replacement: x$0}, route_by_time: {}]`).NewRunner()
	huge := record(`"` + strings.Repeat("x", maxIdleBuffer) + `"`)
	if _, err := runner.Apply(&huge); err != nil {
		t.Fatal(err)
	}
	cache := &schemaCache{derive: func(in schemaPair) (*connectors.Schema, error) { return in.value, nil }}
	for i := range maxCachedTopics + 1 {
		rec := record("1")
		rec.Topic = fmt.Sprint(i)
		if _, err := runner.Apply(&rec); err != nil || rec.Topic != fmt.Sprintf("x%d-20240229", i) {
			t.Fatalf("got %s, %v", rec.Topic, err)
		}
		cache.lookUp(schemaPair{value: &connectors.Schema{}})
	}
	if cap(runner.buf) > maxIdleBuffer || max(len(runner.topics), len(runner.routes)) > maxCachedTopics || len(cache.known) > maxCachedSchemas {
		t.Errorf("kept %d bytes, %d topics, %d routes, %d schemas", cap(runner.buf), len(runner.topics), len(runner.routes), len(cache.known))
	}
}

func TestField(t *testing.T) {
	json := []byte(`{"x":"\"a\":1","a":{"b":null,"c":"","l":[{"b":1}]},"a.b":1.10}`)
	for path, want := range map[string]string{
		`a.b`: `null`, `a.c`: `""`, `a\.b`: `1.10`, `a.l`: `[{"b":1}]`, `a.l.b`: ``, `a.b.c`: ``, `b`: ``,
	} {
		find, err := Field(path)
		if err != nil {
			t.Fatal(err)
		}
		if got := find(json); string(got) != want || (got == nil) != (want == "") || find(nil) != nil {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
		if n := testing.AllocsPerRun(10, func() { find(json) }); n > 0 {
			t.Errorf("%s: %v allocations", path, n)
		}
	}
	for _, path := range []string{``, `.a`, `a.`, `a..b`, `a\`, `a\b`, strings.Repeat("a.", maxPathDepth) + "a"} {
		if _, err := Field(path); err == nil {
			t.Errorf("%q was accepted", path)
		}
	}
}
