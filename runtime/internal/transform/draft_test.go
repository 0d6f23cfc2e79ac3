package transform

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// randomStep returns a step in YAML. A few names serve for all paths, so that the steps meet each other's fields.
func randomStep(random *rand.Rand) string {
	template := pick(random,
		`drop_fields: [P]`, `drop_fields: [P, P]`, `keep_fields: [P, P, N, N, N]`, `keep_fields: [a, b, c, é, f, g, h, i, P]`,
		`rename: {P: N}`, `rename: {N: N}`, `rename: {a: b, b: N}`, `insert: {P: {b: 1}}`, `insert: {N: x, new: null}`, `insert_metadata: {P: offset}`,
		`mask: [P, P]`, `mask: {P: "7"}`, `cast: {P: string}`, `cast: {a: int8, b: int8}`, `parse_json: {field: P}`,
		`convert_timestamp: {field: P, to: timestamp}`, `set: {P: value.a}`, `set: {N: value, new: "value?.b ?? 2"}`,
		`move_to_headers: {P: h}`, `copy_to_headers: {P: h}`, `value_to_key: [N]`, `drop_if: "value?.c == 1"`, `insert_headers: {a: b}`,
		pick(random, `hoist: a`, `flatten: {}`, `extract: N`, `set: nil`, `set: {k: value.b}, in: key`, `drop_fields: [id], in: key`),
	) + pick(random, ``, ``, ``, ``, ``, `, when: "value?.a != nil"`, `, unless: {has_header: h}`, `, when: {tombstone: false, expr: '"b" in keys(value)'}`)
	name := func() string { return pick(random, "a", "b", "c", "é", "new") }
	for strings.ContainsAny(template, "PN") {
		template = strings.Replace(strings.Replace(template, "N", name(), 1), "P", name()+pick(random, "", "", "."+name()), 1)
	}
	return "{" + template + "}"
}

// randomDocument has names with escapes, and whitespace.
func randomDocument(random *rand.Rand, depth int) string {
	if depth > 0 && (depth > 2 || random.IntN(4) > 0) || random.IntN(40) == 0 {
		return pick(random, `null`, `1`, `1`, `300`, `1.10`, `true`, `"7"`, `"{\"b\": 1}"`, `"},\u0041"`, `[]`, `[{"a":1},2]`)
	}
	names := []string{`a`, `b`, pick(random, `c`, `c`, `c`, `c`, `\u0063`), `é`, ``, `other`, `a.b`}
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	members := names[:random.IntN(len(names)+1)]
	for i, name := range members {
		members[i] = `"` + name + pick(random, `":`, `":`, `" : `) + randomDocument(random, depth+1)
	}
	return "{" + strings.Join(members, pick(random, ",", ",", ", ")) + "}"
}

// A traced runner edits the text at every step.
func TestDraftsMatchEditsOfTheText(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	schemas := []*connectors.Schema{nil, nil, parseSchema(t, `{a: {b: int64}, b: float64, c: string}`)}
	var scanner rawjson.Scanner
	var drafted, failed int
	for range 200 {
		var steps []string
		for range 1 + random.IntN(6) {
			steps = append(steps, randomStep(random))
		}
		chain, problems := Compile(stepsOf(parseYAML(t, "["+strings.Join(steps, ", ")+"]")), bothJSON)
		if len(problems) > 0 {
			continue
		}
		fast, plain := chain.NewRunner(), chain.NewRunner()
		plain.Trace()
		for range 20 {
			value, err := scanner.Compact([]byte(randomDocument(random, 0)), rawjson.MaxDepth)
			if err != nil {
				t.Fatal(err)
			}
			got := record(string(value))
			got.ValueSchema = pick(random, schemas...)
			want := got
			keep, err := fast.ApplyScanned(&got, pick(random, scanner.Places(), scanner.Places(), nil))
			wantKeep, wantErr := plain.Apply(&want)
			if keep != wantKeep || fmt.Sprint(err) != fmt.Sprint(wantErr) || keep && !reflect.DeepEqual(got, want) {
				t.Fatalf("%s on %s\n got %s, %s, %v\nwant %s, %s, %v", steps, value, got.Key, got.Value, err, want.Key, want.Value, wantErr)
			}
			if err != nil {
				failed++
			} else if fast.draft.isRead {
				drafted++
			}
		}
	}
	if drafted < 1000 || failed < 250 {
		t.Errorf("%d records were drafted and %d failed", drafted, failed)
	}
}

func TestADraftGivesWayToTheText(t *testing.T) {
	long, many := strings.Repeat("x", maxDraftSize), ""
	for i := range maxDraftNames {
		many += fmt.Sprintf("f%d, ", i)
	}
	for name, c := range map[string]struct{ step, want string }{
		"a value that grows": {`insert: {c: ` + long + `}`, `{"b":1,"c":"` + long + `"}`},
		"too many names":     {`drop_fields: [` + many + `c]`, `{"b":1}`},
	} {
		rec := record(`{"a":1,"c":2,"d":3}`)
		_, err := apply(t, compile(t, `[rename: {a: z}, `+c.step+`, rename: {z: b}, drop_fields: [d]]`).NewRunner(), &rec)
		if err != nil || string(rec.Value) != c.want {
			t.Errorf("%s gave %.80s and %v", name, rec.Value, err)
		}
	}
}
