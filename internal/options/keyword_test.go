package options

import (
	"reflect"
	"testing"
)

func TestAKeywordMayHaveAnyLetterCase(t *testing.T) {
	type settings struct {
		Format  string   `yaml:"format" enum:"json,json_array"`
		Methods []string `yaml:"methods" enum:"POST,PUT"`
		Unit    string   `yaml:"unit" enum:"mb,MB"`
		Table   string   `yaml:"table"`
	}
	typed := map[string]any{"format": "JSON", "methods": []any{"put"}, "unit": "MB", "table": "JSON"}

	var decoded settings
	if problems := Decode(typed, &decoded); problems != nil || !reflect.DeepEqual(decoded, settings{"json", []string{"PUT"}, "MB", "JSON"}) {
		t.Errorf("got %+v, %v", decoded, problems)
	}
	// A plugin in another language gets the word as it declared it.
	described, err := Describe(reflect.TypeFor[settings]())
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]any{"format": "json", "methods": []any{"PUT"}, "unit": "MB", "table": "JSON"}
	if got, problems := Coerce(typed, described); problems != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, problems)
	}
	if problems := Decode(map[string]any{"unit": "Mb"}, new(settings)); len(problems) != 1 {
		t.Errorf("an ambiguous word gave %v", problems)
	}
}
