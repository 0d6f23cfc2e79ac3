package decode

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

func connectRecords(t testing.TB) map[string][]byte {
	records := make(map[string][]byte)
	for line := range strings.Lines(string(readFile(t, connectRecordsFile))) {
		name, record, _ := strings.Cut(strings.TrimSpace(line), "\t")
		records[name] = []byte(record)
	}
	return records
}

func TestRecordsFromJsonConverter(t *testing.T) {
	type result struct{ json, typ string }
	decimals := result{
		`{"small":-0.000000010,"zero":0.00,"round":100.00,"hundreds":12300,"wide":-123456789012345678901234567890.5}`,
		"{small:decimal(12,9) zero:decimal(0,2) round:decimal(0,2) hundreds:decimal(5,0) wide:decimal(0,1)}",
	}
	wants := map[string]result{
		"plain": {
			`{"tiny":-128,"small":32767,"count":7,"id":9007199254740993,"ratio":0.1,"scores":[1.0E300,"NaN",null],"ok":true,"a \"b\"":"a\u0000b é","blob":"/wA=","cleared":null}`,
			`{tiny:int8 small:int16 count:int32 id:int64 ratio:float32 scores:array<float64?> ok:bool a "b":string blob:bytes cleared:string?}`,
		},
		"decimals/BASE64":  decimals,
		"decimals/NUMERIC": decimals,
		"times":            {`{"day":"1969-12-31","clock":"23:59:59.007","at":"2024-02-29T23:59:59.123Z"}`, "{day:date clock:time(3) at:timestamp(3)}"},
		"debezium": {
			`{"day":"2024-02-29","ms":"00:00:00.001","us":"00:00:00.000001","ns":"00:00:00.000000001","at_ms":"1969-12-31T23:59:59.999",` +
				`"at_us":"1969-12-31T23:59:59.999999","at_ns":"1969-12-31T23:59:59.999999999","zoned":"2024-02-29T23:59:59.000001+01:00","zoned_clock":"10:15:30Z",` +
				`"id":"123e4567-e89b-12d3-a456-426614174000","doc":{"a":[1.0,"\n"]},"toast":"__debezium_unavailable_value","amount":0.00120}`,
			"{day:date ms:time(3) us:time(6) ns:time(9) at_ms:local_timestamp(3) at_us:local_timestamp(6) at_ns:local_timestamp(9) " +
				"zoned:timestamp(9) zoned_clock:string id:uuid doc:any? toast:any? amount:decimal(0,-1)}",
		},
		"maps": {
			`{"by_name":{"a":"1970-01-01"},"by_id":{"-1":"a","2":"b"},"by_point":[{"key":{"x":1},"value":true}],"empty":{}}`,
			"{by_name:map<date> by_id:map<string> by_point:array<{key:{x:int32} value:bool}> empty:map<int8>}",
		},
		"scalar":    {`"key"`, "string"},
		"no_schema": {`{"n":9007199254740993}`, "none"},
		"tombstone": {"", "none"},
	}
	records := connectRecords(t)
	d := newDecoder(t, "connect_json", nil)
	for name, want := range wants {
		got, schema, err := d.Decode(t.Context(), records[name], nil, false)
		check(t, name, got, err, want.json, "")
		checkType(t, name, schema, want.typ)
		if name == "tombstone" && got != nil {
			t.Error("a null payload is not a tombstone")
		}
		// Once straight after itself, and once after another schema.
		for range 2 {
			got, again, err := d.Decode(t.Context(), records[name], nil, false)
			check(t, name, got, err, want.json, "")
			if again != schema {
				t.Errorf("%s: the schema's pointer changed", name)
			}
			_, _, _ = d.Decode(t.Context(), records["times"], nil, false)
		}
	}
}

func TestConnectPayloads(t *testing.T) {
	const (
		row = `{"type":"struct","fields":[{"type":"int8","field":"a"},{"type":"string","optional":true,"field":"b"},` +
			`{"type":"int32","name":"org.apache.kafka.connect.data.Date","default":1,"field":"c"}]}`
		money = `{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"4"}}`
		byID  = `{"type":"map","keys":{"type":"int8"},"values":{"type":"int8"}}`
	)
	debezium := func(base, name string) string { return fmt.Sprintf(`{"type":%q,"name":"io.debezium.%s"}`, base, name) }
	d := newDecoder(t, "connect_json", nil)
	for _, c := range []struct{ schema, payload, want, problem string }{
		{row, `{"a":1}`, `{"a":1,"c":"1970-01-02"}`, ""},
		{row, ` { "c" : 0, "\u0061" : 1 } `, `{"c":"1970-01-01","a":1}`, ""},
		{row, `null`, ``, ""},
		{row, `{}`, "", "at a: this required field is missing"},
		{row, `{"a":1,"c":null}`, "", "at c: found null"},
		{row, `{"a":1,"z":1}`, "", "at z: the schema has no such field"},
		{row, `{"a":128}`, "", "not an int8"},
		{row, `{"a":1.5}`, "", "not an int8"},
		{row, `{"a":"1"}`, "", "found a string where the schema calls for a number"},
		{row, `{"a":1},"more":{}`, "", "exactly the keys"},
		{row, `{"a":1},"payload":{"a":2}`, "", "twice"},
		{money, `1.5`, `1.50`, ""},
		{money, `-1.500e0`, `-1.50`, ""},
		{money, `"\/w=="`, `-0.01`, ""},
		{money, `1.505`, "", "more digits after the point"},
		{money, `100`, "", "has 5 digits"},
		{money, `1e999999999`, "", "more than 150000 digits"},
		{money, `1e-999999999`, "", "more digits after the point"},
		{money, `""`, "", "no bytes"},
		{money, `"!"`, "", "base64"},
		{byID, `[[1,1],[1,2]]`, "", `key "1" twice`},
		{byID, `[[1]]`, "", "pair"},
		{byID, `[[1,2,3]]`, "", "pair"},
		{`{"type":"float"}`, `1e39`, "", "not a float32"},
		{`{"type":"float"}`, strings.Repeat("9", 39), "", "not a float32"},
		{debezium("int32", "time.Date"), `2146033979`, `"infinity"`, ""},
		{debezium("int32", "time.Date"), `-2147472692`, `"infinity"`, ""},
		{debezium("int32", "time.Date"), `-2147472691`, `"-infinity"`, ""},
		{debezium("int32", "time.Date"), `2932897`, `"+10000-01-01"`, ""},
		{debezium("int32", "time.Date"), `2145042905`, `"+5874897-12-31"`, ""},
		{debezium("int32", "time.Date"), `-735160`, `"-0043-03-15"`, ""},
		{debezium("int64", "time.MicroTimestamp"), `9223372036854775807`, `"infinity"`, ""},
		{debezium("int64", "time.MicroTimestamp"), `9223372036825200000`, `"infinity"`, ""},
		{debezium("int64", "time.MicroTimestamp"), `-9223372036854775808`, `"-infinity"`, ""},
		{debezium("int64", "time.MicroTimestamp"), `9223371244799999999`, `"+294246-12-31T23:59:59.999999"`, ""},
		{debezium("int64", "time.MicroTimestamp"), `-210863519999999999`, `"-4712-01-01T00:00:00.000001"`, ""},
		{debezium("int64", "time.Timestamp"), `-9223372036832400000`, `"-infinity"`, ""},
		{debezium("int64", "time.Timestamp"), `-63517780800000`, `"-0043-03-15T12:00:00.000"`, ""},
		{debezium("int64", "time.MicroTime"), `86400000000`, `"24:00:00.000000"`, ""},
		{debezium("int64", "time.MicroTime"), `-3020399000000`, `"-838:59:59.000000"`, ""},
		{debezium("int64", "time.MicroTime"), `-1`, `"-00:00:00.000001"`, ""},
		{debezium("int32", "time.Time"), `86400000`, `"24:00:00.000"`, ""},
		{debezium("string", "time.ZonedTimestamp"), `"infinity"`, `"infinity"`, ""},
		{debezium("string", "time.ZonedTimestamp"), `"+10000-02-29T00:00:00Z"`, `"+10000-02-29T00:00:00Z"`, ""},
		{debezium("string", "time.ZonedTimestamp"), `"+292269055-12-02T23:00:00.000000Z"`, `"-infinity"`, ""},
		{debezium("int64", "time.MicroTimestamp"), `-9223372036853775810`, "", "overflow"},
		{debezium("int64", "time.MicroTime"), `-9223372036854775808`, "", "beyond any database's"},
		{debezium("string", "time.ZonedTimestamp"), `"+10100-02-29T00:00:00Z"`, "", "RFC 3339"},
		{`{"type":"int64","name":"org.apache.kafka.connect.data.Timestamp"}`, `1709251199000001`, "", "outside the years"},
		{debezium("string", "time.ZonedTimestamp"), `"2023-02-29T00:00:00Z"`, "", "RFC 3339"},
		{debezium("string", "data.Uuid"), `"123"`, "", "UUID"},
		{debezium("string", "data.Json"), `"{"`, "", "not JSON"},
		{`{"type":"text"}`, `1`, "", `unknown type "text"`},
		{`{"type":"array"}`, `[]`, "", "is missing"},
		{`{"type":7}`, `1`, "", "unexpected number"},
	} {
		got, _, err := d.Decode(t.Context(), fmt.Appendf(nil, `{"schema":%s,"payload":%s}`, c.schema, c.payload), nil, false)
		check(t, c.payload, got, err, c.want, c.problem)
	}

	got, _, err := d.Decode(t.Context(), []byte(`{"payload": 1, "schema": {"type": "int8"}}`), nil, false)
	check(t, "payload first", got, err, "1", "")
	got, _, err = d.Decode(t.Context(), []byte(`{"id":1}`), nil, false)
	check(t, "no envelope", got, err, "", "use the format json")
}

func TestAFinalScalarConvertsToItself(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []string{`true`, `false`, `""`, `"é<\u007f"`, `"\/"`, `"\u0041"`, `"NaN"`, "\"\x7f\u2028\"", `[1]`, `{}`, `0`, `-0`, `-0.0`, `1e2`, `1e39`, `1.0`}
	for length := 1; length < 45; length++ {
		digits := fmt.Sprint(1+random.IntN(9), random.Uint64(), random.Uint64(), random.Uint64())
		digits = strings.ReplaceAll(digits, " ", "")[:length]
		values = append(values, digits, "-"+digits, digits+".5", "0."+digits, strings.Repeat("9", length))
	}
	for name := range connectPrimitives {
		typ, err := parseConnectSchema(fmt.Appendf(nil, `{"type":%q}`, name), false)
		if err != nil {
			t.Fatal(err)
		}
		finals := 0
		for _, value := range values {
			if w := (connectWriter{out: new(output), in: rawjson.NewCursor([]byte(value))}); typ.mayBeFinal() && typ.isFinal([]byte(value)) {
				finals++
				err := w.converted(typ)
				check(t, name+" "+value, w.out.buf, err, value, "")
			}
		}
		if finals == 0 && typ.mayBeFinal() {
			t.Errorf("no %s is final", name)
		}
	}
}

func TestConnectSchemaCacheIsBounded(t *testing.T) {
	d := newDecoder(t, "connect_json", nil)
	for i := range maxCachedEnvelopes + 10 {
		got, _, err := d.Decode(t.Context(), fmt.Appendf(nil, `{"schema":{"type":"int8","name":"n%d"},"payload":1}`, i), nil, false)
		check(t, "record", got, err, "1", "")
	}
	if size := len(d.connect.schemas.entries); size != maxCachedEnvelopes {
		t.Errorf("%d schemas are cached", size)
	}
}

func FuzzConnect(f *testing.F) {
	for _, record := range connectRecords(f) {
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		d := newDecoder(t, "connect_json", nil)
		json, _, err := d.Decode(t.Context(), data, nil, false)
		checkWellFormed(t, json, err)
		first := fmt.Sprint(string(json), err)
		if json, _, err = d.Decode(t.Context(), data, nil, false); fmt.Sprint(string(json), err) != first {
			t.Fatalf("with its schema cached it gave %s, %v", json, err)
		}
	})
}
