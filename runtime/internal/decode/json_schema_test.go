package decode

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

func TestJSONSchema(t *testing.T) {
	const (
		open   = `{"type":"object","properties":{"z":{"type":"integer"},"a":{"type":"string","pattern":"^(?!x)"}},"required":["z"]}`
		closed = `{"type":"object","properties":{"a":{"type":"boolean"}},"additionalProperties":false}`
		number = `{"type":"number"}`
	)
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(number), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ schema, payload, typ, problem string }{
		{open, `{"z":1}`, "{z:int64 a:string?}", ""},
		{open, `{"z":1,"a":null}`, "{z:int64 a:string?}", ""},
		{open, `{"z":1,"extra":[{}]}`, "any?", ""},
		{open, `{"z":9223372036854775808}`, "any?", ""},
		{open, `{"a":"x"}`, "", "at z: this required field is missing"},
		{open, `{"z":"1"}`, "", "at z: found a string"},
		{open, `{"z":1`, "", "not JSON"},
		{closed, `{"b":1}`, "", "at b: the schema has no such field"},
		{number, `0.10000000000000001`, "float64", ""},
		{number, `-0.0`, "float64", ""},
		{number, `1200e-2`, "float64", ""},
		{number, `9007199254740993`, "any?", ""},
		{number, `1e-400`, "any?", ""},
		{`{"type":"string","format":"date"}`, `"2024-02-29"`, "date", ""},
		{`{"type":"string","format":"date-time"}`, `"2024-02-29T00:00:00"`, "any?", ""},
		{`{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"array","items":{"type":"string","format":"uuid"}}`, `[]`, "array<uuid>", ""},
		{`{"oneOf":[{"type":"null"},{"$ref":"#/definitions/a~1b c"}],"definitions":{"a/b c":` + open + `}}`, `null`, "{z:int64 a:string?}?", ""},
		{`{"type":"object","additionalProperties":{"enum":["A"]}}`, `{"k":"A"}`, "map<string>", ""},
		{`{"type":"object","properties":{"next":{"$ref":"#"},"v":{"type":["integer","string"]}}}`, `{"next":{}}`, "{next:any? v:any?}", ""},
		{`{"anyOf":[{"type":"string"},{"type":"integer"}]}`, `1`, "none", ""},
		{`{"$ref":"file://` + filepath.ToSlash(file) + `"}`, `1`, "none", ""},
	} {
		got, schema, err := decodeWith(t, sr.TypeJSON, c.schema, c.payload)
		check(t, c.payload, got, err, c.payload, c.problem)
		if err == nil {
			checkType(t, c.schema+" with "+c.payload, schema, c.typ)
		}
	}
}
