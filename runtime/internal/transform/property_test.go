package transform

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomName(random *rand.Rand) string {
	return pick(random, "a", "b", "a.b", `"`, `\`, "<", "}", "é", "\n")
}

func randomValue(random *rand.Rand, depth int) any {
	switch kind := random.IntN(4); {
	case depth == 0 || depth < 3 && kind == 0:
		object := map[string]any{}
		for range random.IntN(7) {
			object[randomName(random)] = randomValue(random, depth+1)
		}
		return object
	case depth < 3 && kind == 1:
		return []any{randomValue(random, depth+1), randomValue(random, depth+1)}[:random.IntN(3)]
	}
	return pick[any](random, nil, true, "", `\`, `"},{[`, json.Number("1.10"), json.Number("-18446744073709551616"))
}

// visit is the plain way to follow a path through maps and arrays.
func visit(value any, to path, edit func(object map[string]any, name string)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			visit(item, to, edit)
		}
	case map[string]any:
		if len(to) == 1 {
			edit(value, to[0])
		} else {
			visit(value[to[0]], to[1:], edit)
		}
	}
}

func TestByteEditsMatchMapEdits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		model := randomValue(random, 0)
		rec := record(string(toJSON(t, model)))
		var steps []any
		for range 1 + random.IntN(3) {
			field := path{randomName(random), randomName(random)}[:1+random.IntN(2)]
			switch fresh := fmt.Sprint("new", len(steps)); random.IntN(3) {
			case 0:
				steps = append(steps, map[string]any{"drop_fields": []any{field.String()}})
				visit(model, field, func(object map[string]any, name string) { delete(object, name) })
			case 1:
				steps = append(steps, map[string]any{"rename": map[string]any{field.String(): fresh}})
				visit(model, field, func(object map[string]any, name string) {
					if value, ok := object[name]; ok {
						object[fresh] = value
						delete(object, name)
					}
				})
			default:
				steps = append(steps, map[string]any{"insert": map[string]any{field[:1].String(): fresh}})
				model.(map[string]any)[field[0]] = fresh
			}
		}
		before := string(rec.Value)
		if _, err := apply(t, compileTree(t, steps, bothJSON).NewRunner(), &rec); err != nil {
			t.Fatalf("%v on %s: %v", steps, before, err)
		}
		if !reflect.DeepEqual(fromJSON[any](t, rec.Value), model) {
			t.Fatalf("%v on %s\n got %s\nwant %s", steps, before, rec.Value, toJSON(t, model))
		}
	}
}

// FuzzApply holds that no bytes cause a panic, and that JSON stays JSON.
func FuzzApply(f *testing.F) {
	var runners []*Runner
	for _, steps := range []string{
		`rename: {a.b: c}`, `keep_fields: [a.b]`, `insert: {a.b: 1}`, `mask: [a.b, c]`, `mask: {a: 1}`, `flatten: {}`, `extract: a.b`,
		`cast: {a: float32, b: int8, c: string, d: boolean}`, `move_to_headers: {a: h}`, `value_to_key: [a]`, `keep_if: value.a != key`,
		`convert_timestamp: {field: a, to: timestamp, format: "d MMM yyHHmm z"}`, `unwrap_debezium: {deletes: rewrite, add_fields: [op]}`,
	} {
		runners = append(runners, compile(f, steps).NewRunner())
	}
	for _, seed := range []string{
		`{"a":[{"b":"\ud83d\ude00"}],"\u0063":1e3}`, `{"a":"5 Feb 241200 GMT+1","b":"1","d":0}`, `{"op":"d","before":{}}`, `{"a":{"b`, `{"a":"\u`, `{"a":[`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		compact := jsontext.Value(value)
		valid := compact.IsValid() && compact.Compact() == nil
		for i, runner := range runners {
			rec := record(string(compact))
			if keep, _ := apply(t, runner, &rec); valid && keep && rec.Value != nil && !jsontext.Value(rec.Value).IsValid() {
				t.Fatalf("chain %d made %s of %s", i, rec.Value, compact)
			}
		}
	})
}
