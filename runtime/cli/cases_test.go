package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// project is a folder with a config of the one connector "c".
type project struct {
	*testing.T
	dir   string
	setup supervisor.Setup
}

// newProject gives the connector these keys, a line each. A line that starts with ^ goes at the top of the file instead.
func newProject(t *testing.T, keys ...string) *project {
	p := &project{T: t, dir: t.TempDir()}
	top, connector := "", "connectors:\n  - name: c\n    sink: {plugin: memory}\n"
	if !strings.Contains(strings.Join(keys, "\n"), "topics") {
		connector += "    topics: [in, other]\n"
	}
	for _, key := range keys {
		if line, atTop := strings.CutPrefix(key, "^"); atTop {
			top += line + "\n"
		} else {
			connector += "    " + key + "\n"
		}
	}
	p.write("holdfast.yaml", top+connector)
	return p
}

func (p *project) write(name, text string) (path string) {
	path = filepath.Join(p.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		p.Fatal(err)
	}
	return path
}

// run requires an exit code, and returns what the command printed.
func (p *project) run(code int, args ...string) (stdout, stderr string) {
	p.Helper()
	var out, errs bytes.Buffer
	if got := execute(p.Context(), p.setup, append(args, "-c", filepath.Join(p.dir, "holdfast.yaml")), &out, &errs); got != code {
		p.Fatalf("%v exited with %d, want %d\n%s%s", args, got, code, &out, &errs)
	}
	relative := strings.NewReplacer(p.dir+string(filepath.Separator), "")
	return relative.Replace(out.String()), relative.Replace(errs.String())
}

// test runs a file of cases, and requires that the command says all the parts.
func (p *project) test(code int, cases string, parts ...string) (output string) {
	p.Helper()
	p.write("c.test.yaml", cases)
	stdout, stderr := p.run(code, "test")
	p.wantParts(stdout+stderr, parts...)
	return stdout + stderr
}

func (p *project) wantParts(output string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			p.Errorf("the output lacks %q:\n%s", part, output)
		}
	}
}

// oneCase has its input on line 3 and its output on line 4.
func oneCase(input, output string) string {
	return fmt.Sprintf("cases:\n  - name: n\n    input: [%s]\n    output: [%s]\n", input, output)
}

const asJSON = "value: {format: json}"

func TestCasesPassWithNoBrokerPluginOrSecret(t *testing.T) {
	if code, output := outputOf(t, "test", "orders", "--strict", "-c", "testdata/preview/holdfast.yaml"); code != 0 || !strings.Contains(output, "4 passed, 0 failed") {
		t.Errorf("exit code %d:\n%s", code, output)
	}
}

func TestACaseFailsOnEachKindOfDifference(t *testing.T) {
	p := newProject(t, asJSON, "dlq: {topic: dlq}", "transforms: [{drop_if: 'value.drop == true', unless: {tombstone: true}}]", "aggregation: {dedupe: {by: 'key'}}")
	for _, c := range []struct{ input, output, want string }{
		{"{value: {a: 9007199254740993}}", "{value: {a: 9007199254740992}}", "c.test.yaml:4: output 1: value.a\n    want 9007199254740992\n    got  9007199254740993"},
		{"{value: {a: 0.30000000000000001}}", "{value: {a: 0.3}}", "got  0.30000000000000001"},
		{"{value: {a: '1'}}", "{value: {a: 1}}", "want 1\n    got  \"1\""},
		{"{value: {a: null}}", "{value: {}}", "want (absent)\n    got  null"},
		{"{value: {a: [1]}}", "{value: {a: [1, {b: 2}]}}", "value.a[1]\n    want {\"b\":2}\n    got  (absent)"},
		{"{value: {a: [1, 2, 3]}}", "{value: {a: []}}", "value.a[2]"},
		{"{value_text: 'null'}", "{value: null}", "want (null)"},
		{"{value: null}", "{value_text: 'null'}", "got  (null)"},
		{"{value: {}, key: ''}", "{key: null}", "output 1: key"},
		{"{value: {}, key_base64: /w==}", "{key_base64: /g==}", `got  "\xff"`},
		{"{value: {}, headers: {a: b}}", "{headers: {}}", "header a\n    want (absent)"},
		{"{value: {}, headers: {a: ''}}", "{headers: {a: null}}", "header a\n    want (null)"},
		{"{value: {}, timestamp: 5}", "{timestamp: null}", "got  1970-01-01T00:00:00.005Z"},
		{"{value: {}, topic: other}", "{topic: in}", "got  other"},
		{"{value: {}}", "{closed_by: max_records}", "got  max_wait"},
		{"{value: {}}, {wait: 1s}, {value: {}}", "{write: 1}, {write: 1}", "output 2: write"},
		{"{value: {a: 1}}, {value: {a: 2}}", "{value: {a: 2}}", "output 1, from line 3\n    want no such record\n    got  {\"a\":1}\nc: 0 passed"},
		{"{value: {}}", "{value: {}}, {value: {a: 2}}", "output 2\n    want this record\n    got  no such record"},
		{"{value: {drop: true}}", "", "c.test.yaml:3: the record\n    want delivered\n    got  dropped by transforms[0] (drop_if)"},
		{"{value_text: x}", "", "got  a dead letter: not JSON"},
		{"{value_text: x, expect: dead_letter, error: other}", "", `want a dead letter, with "other" in its error`},
		{"{value_text: x, expect: dropped}", "", "want dropped"},
		{"{value: {}, expect: dropped}", "{value: {}}", "got  delivered"},
		{"{value: {}, key: a}, {value: {}, key: a}", "{value: {}}", "got  a repeat of the one on line 3"},
	} {
		p.test(exitFailed, oneCase(c.input, c.output), "FAIL  n", c.want)
	}
}

func TestAMistakeInACaseIsAnErrorWithItsLine(t *testing.T) {
	p := newProject(t, asJSON)
	for cases, want := range map[string]string{
		"":                  ":1: the file is empty",
		"cases: []":         ":1: the file has no cases",
		"{}":                ":1: the file has no cases",
		"case: [a]":         `:1: the file has no key "case"; did you mean "cases"?`,
		"cases:\n- {}":      ":2: a case needs a name",
		"cases:\n-":         ":2: a value is missing",
		"cases:\n\t- a":     ":2: not valid YAML: this line is indented with a tab",
		"- name: n\n  a: b": ":1: the file must be a mapping",
		"cases:\n- name: n\n  input: [{value: 1}]":                                 ":2: the case has no output",
		"cases:\n- name: n\n  input: [{value: 1}]\n  outptu: []":                   `:4: a case has no key "outptu"; did you mean "output"?`,
		"cases:\n- name: n\n  input:\n  - value: 1\n    value: 2\n  output: []":    `:5: "value" is already set on line 4`,
		oneCase("{value: 1}", "") + "  - {name: n, input: [value: 1], output: []}": ":5: the case on line 2 is also named",
		oneCase("", ""):                                  ":3: the case has no records",
		oneCase("{wait: 1s}", ""):                        ":3: the case has no records",
		oneCase("{value: 1}", "{}"):                      ":4: the output record is empty",
		oneCase("{value: 1}", "{vaule: 1}"):              `:4: an output record has no key "vaule"; did you mean "value"?`,
		oneCase("{value: 1}", "{closed_by: idle}"):       ":4: closed_by:",
		oneCase("{value: 1}", "{topic: ''}"):             ":4: topic is empty",
		oneCase("{key: 1}", ""):                          ":3: the record has no value",
		oneCase("{value: 1, value_text: a}", ""):         ":3: the record's value is given twice",
		oneCase("{value: 1, expect: droped}", ""):        `did you mean "dropped"?`,
		oneCase("{value: 1, error: x}", ""):              ":3: error needs expect: dead_letter",
		oneCase("{value: 1, wait: 1s}", ""):              ":3: wait must be an item of its own",
		oneCase("{wait: 30}", ""):                        ":3: wait:",
		oneCase("{value: 1, timestamp: 01/02/2026}", ""): ":3: timestamp must be",
		oneCase("{value: 1, timestamp: 1772366400}", ""): ":3: timestamp is in milliseconds, and 1772366400 looks like seconds",
		oneCase("{value: 1, topic: inn}", ""):            `does not read the topic "inn"; did you mean "in"?`,
		oneCase("{value: 1}, {value: 1, offset: 0}", ""): ":3: offset must be at least 1",
		oneCase("{value_base64: '?'}", ""):               ":3: value_base64 is not standard base64",
		oneCase("{value: {zip: 01234}}", ""):             ":3: 01234 is a number to YAML, but not to JSON",
		oneCase("{value: {price: 1,5}}", ""):             ":3: a value is missing",
		oneCase("{value: {a:1}}", ""):                    ":3: a value is missing",
		oneCase(`{value: '{"a": 1}'}`, ""):               ":3: the value is a string that holds JSON",
		oneCase("{value: !!binary AA==}", ""):            ":3: tags are not supported",
		oneCase("{value: “a”}", ""):                      ":3: YAML keeps curly quotes",
		oneCase("{value: 1, headers: {a: [b]}}", ""):     ":3: a header's value",
		oneCase("{value: &a [*a]}", ""):                  ":3: this nests more than 1000 deep",
		oneCase("{value: &a {<<: *a}}", ""):              ":3: this nests more than 1000 deep",
		oneCase(`{value: 1, "\e[2J": 1}`, ""):            `no key "\x1b[2J"`,
	} {
		if output := p.test(exitUsage, cases, want); strings.Contains(output, "passed") {
			t.Errorf("cases ran in spite of %s", want)
		}
	}
}

func TestInputIsGivenAsItsFormatWouldHoldIt(t *testing.T) {
	const registry = "^kafka: {schema_registry: {url: '${UNSET_REGISTRY}'}}"
	for _, c := range []struct {
		keys          []string
		input, output string
	}{
		{nil, "{key: 1.50, value: {b: 1, a: [True, ~, 2026-01-01]}}", `{key_text: '1.50', value_text: '{"b":1,"a":[true,null,"2026-01-01"]}'}`},
		{nil, `{value_text: '{ "b": 1.0, "a": 2 }'}, {value: ''}`, "{value: {a: 2, b: 1}}, {value_base64: ''}"},
		{nil, "{value: a, timestamp: 2026-03-01 13:00:00.5+0100}, {wait: 1m}, {value: b}", "{timestamp: 1772366400500}, {timestamp: 2026-01-01T00:01:00Z}"},
		{[]string{"value: {format: string}"}, "{value: é 1}, {value: 12}", "{value: é 1}, {value: '12'}"},
		{[]string{"key: {format: int32}"}, "{key: -7, value: a}, {key_base64: AAABAA==, value: b}", "{key: -7}, {key: 256}"},
		{[]string{"value: {format: connect_json}"}, "{value: {schema: {type: int32}, payload: 5}}", "{value: 5}"},
		{[]string{registry, "value: {format: avro}", "transforms: [{mask: [a]}]"}, "{value: {a: secret}}", "{value: {a: ''}}"},
		{[]string{"topics_regex: 'shop-.*'"}, "{value: a, topic: shop-1, partition: 2, offset: 7}", "{topic: shop-1, partition: 2, offset: 7}"},
		{[]string{"aggregation: {strategy: latest_per_key}"}, "{key: a, value: 1}, {key: b, value: 2}, {key: a, value: null}", "{value: 2}, {key: a, value: null}"},
		{
			[]string{"delivery: {guarantee: exactly_once}", "aggregation: {merge: {form: list}}"},
			"{value: a}, {value: b, partition: 1}, {value: c}, {wait: 1s}, {value: d}", "{value: [b]}, {value: [a, c]}, {value: [d]}",
		},
	} {
		newProject(t, c.keys...).test(0, oneCase(c.input, c.output), "1 passed")
	}
	newProject(t, registry, "value: {format: protobuf}").test(exitUsage, oneCase("{value_base64: AAAAAAEA}", ""), ":3: protobuf bytes need the schema registry")
	newProject(t, "key: {format: int16}").test(exitUsage, oneCase("{key: 70000, value: a}", ""), ":3: the key must be a whole number that fits int16")
}

func TestOnlyTheSettingsThatShapeRecordsMustBeSound(t *testing.T) {
	passing := oneCase("{value: {a: 1}}", "{value: {a: 1}}")
	newProject(t, "^admin: {token: '${UNSET_TOKEN}'}", "group: ${UNSET_GROUP}").test(0, passing)
	newProject(t, asJSON, "transforms: [{insert: {b: '${UNSET_SALT}'}}]").test(exitUsage, passing, "holdfast.yaml:6", "UNSET_SALT")
	newProject(t, asJSON, "transfoms: []").test(exitUsage, passing, "holdfast.yaml:6")
	newProject(t, asJSON, "transforms: [{maks: [a]}]").test(exitUsage, passing, "holdfast.yaml:6")
	newProject(t, "^memory_limt: 1GiB").test(exitUsage, passing, "holdfast.yaml:1")

	p := newProject(t)
	_, stderr := p.run(exitUsage, "test")
	p.wantParts(stderr, "c.test.yaml", "--cases")
	_, stderr = p.run(exitUsage, "test", "d")
	p.wantParts(stderr, `no connector "d"; it has c`)
}

func TestAStepMustMatchInSomeCase(t *testing.T) {
	p := newProject(t, asJSON, "transforms: [{mask: [card_numbr, pin]}]")
	first := p.write("first.yaml", oneCase("{value: {card_number: '4111'}}", "{value: {card_number: '4111'}}"))
	second := p.write("second.yaml", oneCase("{value: {pin: '1'}}", "{value: {pin: ''}}"))
	_, stderr := p.run(0, "test", "--cases", first, "--cases", second)
	if want := "holdfast.yaml:6: connectors[0].transforms[0].mask[0]: warning: no record's value has the field card_numbr; did you mean card_number?\n"; stderr != want {
		t.Errorf("got %q, want %q", stderr, want)
	}

	stdout, _ := p.run(exitFailed, "test", "--cases", first, "--strict", "--json")
	var report struct {
		Passed   bool
		Cases    []caseReport
		Warnings []struct{ Line int }
	}
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || report.Passed || !report.Cases[0].Passed || len(report.Warnings) != 2 {
		t.Errorf("got %s: %v", stdout, err)
	}
}

func TestAProgramsOwnPartsAreTried(t *testing.T) {
	type none struct{}
	p := newProject(t, "value: {format: words}", "transforms: [{upper: {}}]", "aggregation: {strategy: first}")
	for _, option := range []runtime.Option{
		runtime.WithFormat(connectors.FormatPlugin[none]{Name: "words", New: func(none) (connectors.Format, error) {
			return connectors.FormatFunc(func(data []byte, _ []connectors.Header) ([]byte, *connectors.Schema, error) {
				words, err := json.Marshal(strings.Fields(string(data)))
				return words, nil, err
			}), nil
		}}),
		runtime.WithTransform(connectors.TransformPlugin[none]{Name: "upper", New: func(none) (connectors.Transform, error) {
			return connectors.TransformFunc(func(r *connectors.Record) (bool, error) {
				r.Value = bytes.ToUpper(r.Value)
				return true, nil
			}), nil
		}}),
		runtime.WithStrategy(connectors.StrategyPlugin[none]{Name: "first", New: func(none) (connectors.Strategy, error) {
			return connectors.StrategyFunc(func(g connectors.Group) (connectors.Record, error) { return g.Records[0], nil }), nil
		}}),
	} {
		option(&p.setup)
	}
	p.test(0, oneCase("{value: a b}, {value: c}", "{value: [A, B], offset: 1}"), "1 passed")
	stdout, _ := p.run(0, "preview", "--samples", p.write("samples.txt", "a b\nc\n"))
	p.wantParts(stdout, `[0] upper`, `value[0]: "c" -> "C"`, "2 merged")
}
