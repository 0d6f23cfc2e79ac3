package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
)

// previewed is the JSON of a preview.
type previewed struct {
	Records []struct {
		Origin, Fate string
		Read         json.RawMessage
	}
	Writes []struct {
		Outputs []struct {
			Record   json.RawMessage
			ClosedBy string `json:"closed_by"`
		}
	}
	Warnings []struct{ Path, Message string }
}

func (p *project) preview(args ...string) (result previewed) {
	p.Helper()
	stdout, _ := p.run(0, append([]string{"preview", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(stdout), &result); err != nil {
		p.Fatalf("%v:\n%s", err, stdout)
	}
	return result
}

// values returns what the sink would get, as compact JSON.
func (r previewed) values(t *testing.T) (values []string) {
	for _, w := range r.Writes {
		for _, out := range w.Outputs {
			var record struct{ Value json.RawMessage }
			if err := json.Unmarshal(out.Record, &record); err != nil {
				t.Fatal(err)
			}
			compact, _ := json.Marshal(record.Value) // it was just read
			values = append(values, string(compact))
		}
	}
	return values
}

func TestAPreviewShowsEachStepAndWhatTheSinkWouldGet(t *testing.T) {
	want, err := os.ReadFile("testdata/preview/samples.golden")
	if err != nil {
		t.Fatal(err)
	}
	code, got := outputOf(t, "preview", "-c", "testdata/preview/holdfast.yaml", "--samples", "testdata/preview/samples.yaml")
	if diff := cmp.Diff(string(want), got); code != 0 || diff != "" {
		t.Errorf("exit code %d\n%s", code, diff)
	}
}

func TestSamplesReadAlikeHoweverTheyAreSaved(t *testing.T) {
	p := newProject(t, asJSON)
	for name, text := range map[string]string{
		"lines.jsonl":  "{\"b\":1.10,\"value\":\"é\"}\n[2]\n",
		"windows.txt":  "\ufeff{\"b\": 1.10, \"value\": \"é\"}\r\n\r\n[2]",
		"lines.json":   "{\"b\":1.10,\"value\":\"é\"}\n[2]\n",
		"array.JSON":   "[\n  {\n    \"b\": 1.10,\n    \"value\": \"é\"\n  },\n  [2]\n]\n",
		"records.yaml": "- value: {b: 1.10, value: é}\n- value: [2]\n",
	} {
		if got := p.preview("--samples", p.write(name, text)).values(t); !slices.Equal(got, []string{`{"b":1.10,"value":"é"}`, "[2]"}) {
			t.Errorf("%s: got %v", name, got)
		}
	}
	for name, c := range map[string]struct{ text, want string }{
		"empty.jsonl": {"\n", "empty.jsonl:1: the file has no records"},
		"cut.json":    {"[\n{},\n{\"a\" 1}]", "cut.json:3: not valid JSON"},
		"values.yaml": {"- {order: 1}", `values.yaml:1: a record has no key "order"; its keys are value,`},
		"many.txt":    {strings.Repeat("1\n", 10_001), "more than 10000 records"},
	} {
		_, stderr := p.run(exitUsage, "preview", "--samples", p.write(name, c.text))
		p.wantParts(stderr, c.want)
	}
}

func TestSettingsThatMatchNothingAreNamed(t *testing.T) {
	const samples = `[{value: {order: {id: 1}, last: false, amount: 2}, headers: {event-id: a}}, {value_text: x}]`
	for aggregation, want := range map[string][]string{
		`{group_by: [{field: order.id}, {header: event-id}], close_when: '!value.last', dedupe: {by: value.amount}, merge: 'sum(records, .value.amount)'}`: nil,
		`{group_by: [topic, {field: order.idd}]}`:         {"group_by[1]: no record's value has the field order.idd; did you mean id?"},
		`{group_by: [{header: eventid}]}`:                 {`group_by[0]: no record has the header "eventid"; did you mean event-id?`},
		`{group_by: [key]}`:                               {"group_by[0]: no record has a key"},
		`{group_by: [{expr: value.ordr}]}`:                {"group_by[0]: no record's value has the field ordr; did you mean order?", "group_by[0]: the expression gave null for every record"},
		`{close_when: value.last}`:                        {"close_when: the condition in close_when held for no record"},
		`{close_when: 'value.lsat > 0'}`:                  {"close_when: no record's value has the field lsat; did you mean last?", "close_when: the condition in close_when held for no record"},
		`{dedupe: {by: key}}`:                             {"dedupe.by: no record has an id, so none can be a repeat"},
		`{merge: {value: '[last(records).value.amont]'}}`: {"merge.value: no record's value has the field amont; did you mean amount?"},
		`{merge: {value: 'map(records, .value.amont)'}}`:  {"merge.value: no record's value has the field amont; did you mean amount?"},
	} {
		p := newProject(t, asJSON, "dlq: {topic: dlq}", "aggregation: "+aggregation)
		var got []string
		for _, w := range p.preview("--samples", p.write("s.yaml", samples)).Warnings {
			got = append(got, strings.TrimPrefix(w.Path, "connectors[0].aggregation.")+": "+w.Message)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", aggregation, got, want)
		}
	}

	p := newProject(t, asJSON)
	_, stderr := p.run(0, "preview", "--samples", p.write("s.yaml", samples))
	p.wantParts(stderr, "dlq.topic: warning: is not set, so a worker would stop")
}

func TestRecordsDoNotDriveTheTerminal(t *testing.T) {
	const hostile = `"\e[2J\r\u009b\u202e\n"`
	p := newProject(t, asJSON, "transforms: [{mask: [ab]}, {flatten: {}}, {cast: {bad: int32}}]", "aggregation: {group_by: [key, {field: v}], dedupe: {by: key}}")
	records := strings.ReplaceAll(`{key: @, headers: {@: @}, value: {v: @, "a\eb": 1, n: {@: @}}}, {key_base64: m/8=, value: {bad: @}}, {value_text: @}`, "@", hostile)
	samples := p.write("s.yaml", "["+records+"]")
	p.write("c.test.yaml", strings.Replace(oneCase(records, "{value: {}}"), "name: n", "name: "+hostile, 1))
	for code, args := range map[int][]string{0: {"preview", "--samples", samples}, exitFailed: {"test"}} {
		for _, form := range []string{"--full", "--json"} {
			stdout, stderr := p.run(code, append(args, form)...)
			output := stdout + stderr
			if strings.ContainsFunc(output, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) || !strings.Contains(output, `\u202e`) {
				t.Errorf("%v %s printed %q", args, form, output)
			}
		}
	}
}

func TestAPreviewsJSONCanBePastedIntoACase(t *testing.T) {
	p := newProject(t, asJSON, "transforms: [{insert_headers: {a: b}}]")
	result := p.preview("--samples", p.write("s.yaml", `[
		{key_base64: /w==, value: {n: 1e400, text: "\u2028😀"}, headers: [{a: {base64: /g==}}, {a: null}], timestamp: null, partition: 3},
		{value: null, key: ''}, {value_text: "null"}]`))
	var inputs, outputs []string
	for i, record := range result.Records {
		inputs, outputs = append(inputs, string(record.Read)), append(outputs, string(result.Writes[0].Outputs[i].Record))
	}
	p.test(0, fmt.Sprintf(`{"cases": [{"name": "n", "input": [%s], "output": [%s]}]}`, strings.Join(inputs, ","), strings.Join(outputs, ",")), "1 passed")
}

func TestPlaceholdersThatMatchNothingAreNamed(t *testing.T) {
	for settings, want := range map[string]string{
		`sink: {plugin: file, config: {name: "{field:region}/{header:h}"}}`:       "",
		`sink: {plugin: file, config: {name: "{field:regoin}/{field:regoin}"}}`:   "name: warning: no record's value has the field regoin; did you mean region?",
		`sink: {plugin: http, config: {header_templates: {A: "{header:other}"}}}`: `header_templates.A: warning: no record has the header "other"`,
		`sink: {plugin: own, config: {name: "{field:regoin}"}}`:                   "",
		// The sink gets the result, and not its sources.
		`value: {format: json}, aggregation: {merge: '{n: 1}'}, sink: {plugin: http, config: {body: "[{field:n}, {field:region}]"}}`: "body: warning: no record's value has the field region",
	} {
		inFolderWith(t, map[string]string{
			"holdfast.yaml": "connectors: [{name: c, topics: [t], " + settings + "}]",
			"s.yaml":        `[{value_text: '{ "region": "eu" }', headers: {h: a}}]`,
		})
		code, output := outputOf(t, "preview", "--samples", "s.yaml")
		if code != 0 || !strings.Contains(output, want) || strings.Count(output, "warning") != strings.Count(want, "warning") {
			t.Errorf("%s: exit code %d:\n%s", settings, code, output)
		}
	}
}
