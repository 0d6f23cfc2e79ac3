package decode

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

func TestAvro(t *testing.T) {
	const (
		ints  = `{"type":"array","items":"int"}`
		chain = `{"type":"record","name":"L","fields":[{"name":"next","type":["null","L"]}]}`
	)
	long := func(v int64) string { return string(binary.AppendVarint(nil, v)) }
	for name, c := range map[string]struct{ schema, payload, want, problem string }{
		"blocks with and without a size": {ints, "\x03\x04\x02\x04\x02\x06\x00", "[1,2,3]", ""},
		"a default of the wrong type":    {`{"type":"record","name":"R","fields":[{"name":"a-b","type":"int","default":null}]}`, "\x02", `{"a-b":1}`, ""},
		"an invalid decimal":             {`{"type":"fixed","name":"F","size":1,"logicalType":"decimal","scale":2}`, "\x01", `"AQ=="`, ""},
		"a decimal too wide for fixed":   {`{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":9}`, "\x01", `"AQ=="`, ""},
		"a decimal of Connect's alone":   {`{"type":"bytes","logicalType":"decimal","precision":64,"scale":-2,"connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"-2"}}`, "\x01", "100", ""},
		"an empty record":                {`{"type":"record","name":"R","fields":[]}`, "", `{}`, ""},
		"null at the top":                {`["null","int"]`, "\x00", `null`, ""},
		"names in namespaces": {
			`{"type":"record","name":"a.R","fields":[{"name":"x","type":{"type":"fixed","name":"T","size":1}},` +
				`{"name":"y","type":{"type":"enum","name":"T","namespace":"b","symbols":["S"]}},{"name":"p","type":"T"},{"name":"q","type":"b.T"}]}`,
			"\x01\x00\x02\x00", `{"x":"AQ==","y":"S","p":"Ag==","q":"S"}`, "",
		},
		"trailing bytes":         {`"int"`, "\x02\x02", "", "1 bytes are left over"},
		"truncated":              {`"string"`, "\x04a", "", "ends too soon"},
		"a negative length":      {`"string"`, "\x01", "", "ends too soon"},
		"invalid UTF-8":          {`"string"`, "\x02\xff", "", "UTF-8"},
		"a wide int":             {ints, "\x02" + long(1<<31) + "\x00", "", "at [0]: an int has more than 32 bits"},
		"a wide long":            {`"long"`, strings.Repeat("\xff", 10) + "\x01", "", "more than 64 bits"},
		"a boolean of 2":         {`"boolean"`, "\x02", "", "neither 0 nor 1"},
		"no such branch":         {chain, "\x04", "", "at next: the index 2 is outside its union"},
		"no such symbol":         {`{"type":"enum","name":"E","symbols":["A"]}`, "\x01", "", "outside its enum"},
		"a wrong block size":     {ints, "\x01\x04\x02\x00", "", "stated size"},
		"the least count":        {ints, long(math.MinInt64) + "\x00\x00", "", "ends too soon"},
		"a map's key twice":      {`{"type":"map","values":"null"}`, "\x06\x02a\x02b\x02a\x00", "", `key "a" twice`},
		"endless empty items":    {`{"type":"array","items":{"type":"record","name":"R","fields":[{"name":"` + strings.Repeat("n", 1000) + `","type":"null"}]}}`, long(1<<62) + "\x00", "", "expands to more JSON"},
		"too deep":               {chain, strings.Repeat("\x02", MaxDepth) + "\x00", "", "1000 levels"},
		"a record within itself": {`{"type":"record","name":"L","fields":[{"name":"l","type":"L"}]}`, "", "", "1000 levels"},
		"an invalid schema":      {`{"type":"array","items":"Missing"}`, "\x00", "", "schema 1 cannot be used"},
	} {
		got, _, err := decodeWith(t, sr.TypeAvro, c.schema, c.payload)
		check(t, name, got, err, c.want, c.problem)
	}
}

// A record's field takes a short cut that a union's branch does not.
func TestAvroStringsAreReadAlikeEverywhere(t *testing.T) {
	fake, registry := newRegistry(t)
	fake.SeedSchema("s", 1, 1, sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"s","type":"string"},{"name":"end","type":"int"}]}`})
	fake.SeedSchema("s", 2, 2, sr.Schema{Schema: `{"type":"record","name":"R","fields":[{"name":"s","type":["string"]},{"name":"end","type":"int"}]}`})
	field, branch, random := newDecoder(t, "avro", registry), newDecoder(t, "avro", registry), rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		text := bytes.Repeat([]byte{'x'}, random.IntN(70))
		if len(text) > 0 {
			text[random.IntN(len(text))] = byte(random.IntN(256))
		}
		size := []int{len(text), len(text), len(text), len(text) + 1, len(text) + 2, -len(text)}[random.IntN(6)]
		payload := string(binary.AppendVarint(nil, int64(size))) + string(text) + "\x00"
		got, _, err := field.Decode(t.Context(), framed(1, payload), nil, false)
		want, _, wantErr := branch.Decode(t.Context(), framed(2, "\x00"+payload), nil, false)
		if !bytes.Equal(got, want) || fmt.Sprint(errors.Unwrap(err)) != fmt.Sprint(errors.Unwrap(wantErr)) {
			t.Fatalf("%q: got %s, %v; want %s, %v", payload, got, err, want, wantErr)
		}
	}
}

func TestTypedSchemaOfDoublingTypesIsBounded(t *testing.T) {
	schema := `{"type":"record","name":"T0","fields":[]}`
	for i := 1; i <= 40; i++ {
		schema = fmt.Sprintf(`{"type":"record","name":"T%d","fields":[{"name":"a","type":["null",%s]},{"name":"b","type":["null","T%d"]}]}`, i, schema, i-1)
	}
	got, typed, err := decodeWith(t, sr.TypeAvro, schema, "\x00\x00")
	check(t, "record", got, err, `{"a":null,"b":null}`, "")
	if encoded, err := json.Marshal(typed); err != nil || len(encoded) > 100*maxTypedNodes {
		t.Errorf("the typed schema takes %d bytes, %v", len(encoded), err)
	}
}
