package postgres

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func FuzzSplittingAgreesWithADecoder(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` { } `, orderJSON(1), "{ \"a\" :\t[ 1 , {\"b\":\"}\\\\\"} ]\r\n, \"\\\"\" : -1e3 , \"\":\"\"}",
		`{"a":{"b":1,"b":2}}`, `{"a":1,"\u0061" :2}`, `{"a":{"a":"a"}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		var want map[string]json.RawMessage
		if !startsObject(document) || validateJSON(document) != nil || json.Unmarshal(document, &want) != nil {
			return
		}
		got := map[string]json.RawMessage{}
		err := eachMember(document, func(quoted, value []byte) error {
			name, err := unquote(quoted, new([]byte))
			got[string(name)] = value
			return err
		})
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
		if hasRepeatedName(document) == jsontext.Value(document).IsValid() {
			t.Errorf("wrong about repeated names in %s", document)
		}
	})
}
