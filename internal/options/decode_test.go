package options

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-sink/holdfast/connectors"
)

type testTLS struct {
	Verify bool `yaml:"verify" default:"true"`
}

type testRetry struct {
	Wait time.Duration `yaml:"wait" default:"1m30s" min:"1ms" max:"30d" doc:"How long | to wait."`
}

type testColumn struct {
	Name string `yaml:"name" required:"true"`
}

type testCommon struct {
	Format string `yaml:"format" default:"lines" enum:"lines,json_array"`
}

type testSettings struct {
	testCommon
	URL      string                       `yaml:"url" required:"true"`
	Password connectors.Secret            `yaml:"password"`
	Port     uint16                       `yaml:"port" default:"80"`
	Count    int64                        `yaml:"count"`
	Ratio    float32                      `yaml:"ratio" max:"1"`
	Size     connectors.ByteSize          `yaml:"size" default:"4MiB"`
	Statuses []int                        `yaml:"statuses" default:"400, 413" min:"100" max:"599"`
	Headers  map[string]connectors.Secret `yaml:"headers"`
	Columns  []testColumn                 `yaml:"columns"`
	Retry    testRetry                    `yaml:"retry"`
	TLS      *testTLS                     `yaml:"tls"`
	Extra    any                          `yaml:"extra"`
	Skipped  chan int                     `yaml:"-"`
}

func treeOf(t *testing.T, text string) map[string]any {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree map[string]any
	if err := decoder.Decode(&tree); err != nil {
		t.Fatal(err)
	}
	return tree
}

func describe[T any](t *testing.T) []Option {
	t.Helper()
	opts, err := Describe(reflect.TypeFor[T]())
	if err != nil {
		t.Fatal(err)
	}
	return opts
}

func mustDecode(t *testing.T, tree any) testSettings {
	t.Helper()
	var settings testSettings
	if problems := Decode(tree, &settings); problems != nil {
		t.Fatal(problems)
	}
	return settings
}

func TestDefaults(t *testing.T) {
	want := testSettings{
		testCommon: testCommon{"lines"}, URL: "u", Port: 80, Size: 4 << 20,
		Statuses: []int{400, 413}, Retry: testRetry{90 * time.Second},
	}
	if got := mustDecode(t, treeOf(t, `{"url":"u"}`)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := mustDecode(t, treeOf(t, `{"url":"u","statuses":[]}`)); len(got.Statuses) != 0 {
		t.Errorf("an empty list became %v", got.Statuses)
	}
}

func TestTextStaysAsTyped(t *testing.T) {
	for _, text := range []string{"012345", "1e3", "1.10", "no", "true", "-0", "0x1F", " a ", "9007199254740993"} {
		if got := mustDecode(t, map[string]any{"url": "u", "password": Literal(text)}); string(got.Password) != text {
			t.Errorf("%q became %q", text, string(got.Password))
		}
	}
}

func TestTextGoesIntoAnyType(t *testing.T) {
	got := mustDecode(t, treeOf(t, `{"url":"u","port":"8080","count":9007199254740993,"statuses":"404","tls":{"verify":"no"}}`))
	if got.Port != 8080 || got.Count != 9007199254740993 || !cmp.Equal(got.Statuses, []int{404}) || got.TLS.Verify {
		t.Errorf("got %+v", got)
	}
}

func TestMentioningTLSTurnsItOn(t *testing.T) {
	for _, text := range []string{`{"url":"u","tls":{}}`, `{"url":"u","tls":null}`} {
		coerced, _ := Coerce(treeOf(t, text), describe[testSettings](t))
		for _, tree := range []any{treeOf(t, text), coerced} {
			if got := mustDecode(t, tree); got.TLS == nil || !got.TLS.Verify {
				t.Errorf("%s gave %+v", text, got.TLS)
			}
		}
	}
}

func TestUnits(t *testing.T) {
	good := map[Kind]map[string]int64{
		Duration: {"0": 0, "500ms": 5e8, "1.5d": 36 * 3600e9, "1d12h": 36 * 3600e9},
		Size:     {"4096": 4096, "64KiB": 65536, "4MB": 4e6, "1.5 GiB": 3 << 29, "256Mi": 256 << 20, "9007199254740993": 9007199254740993},
		Int:      {"1_000": 1000, "-5": -5, " 7\n": 7},
	}
	bad := map[Kind][]string{
		Duration: {"30", "1.5", "-1s", "", "1d-1h", "999999d", "106751d24h", "1w"},
		Size:     {"4M", "-1", "1.5", "9999999TiB", "1,000", "KiB"},
		Int:      {"010", "1e3", "1.0", "9223372036854775808", "1,000", ""},
		Float:    {"NaN", "inf", "1e999", "0x1p2"},
		Bool:     {"1", "", "y"},
	}
	for kind, cases := range good {
		for text, want := range cases {
			if got, err := parse(kind, text); err != nil || got != want {
				t.Errorf("%s %q: got %v, %v; want %d", kind, text, got, err, want)
			}
		}
	}
	for kind, cases := range bad {
		for _, text := range cases {
			if got, err := parse(kind, text); err == nil {
				t.Errorf("%s %q was read as %v", kind, text, got)
			}
		}
	}
}

func TestDecodeAndCoerceFindTheSameProblems(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                                `url: is required`,
		`{"url":""}`:                        `url: is required, and must not be empty`,
		`{"ulr":"u"}`:                       `ulr: unknown key; did you mean "url"?`,
		`{"url":"u","wait":"1s"}`:           `wait: unknown key; it belongs under "retry"`,
		`{"url":"u","password:hush":null}`:  `password: needs a colon and a space before its value`,
		`{"url":"u","format":"line"}`:       `format: must be one of lines, json_array (got "line"); did you mean "lines"?`,
		`{"url":"u","retry":{"wait":30}}`:   `retry.wait: needs a unit: ms, s, m, h or d (got "30")`,
		`{"url":"u","retry":{"wait":0}}`:    `retry.wait: must be at least 1ms (got "0")`,
		`{"url":"u","statuses":[200,600]}`:  `statuses.1: must be at most 599 (got "600")`,
		`{"url":"u","statuses":null}`:       `statuses: has no value; give it one, write [] for none, or remove it`,
		`{"url":"u","columns":[{}]}`:        `columns.0.name: is required`,
		`{"url":"u","tls":false}`:           `tls: must be a mapping, not a single value; write {} to turn it on with its defaults, or remove it`,
		`{"url":"u","ratio":2,"port":null}`: "port: has no value; give it one, or remove it ratio: must be at most 1 (got \"2\")",
	} {
		_, coerced := Coerce(treeOf(t, text), describe[testSettings](t))
		for _, problems := range [][]Problem{Decode(treeOf(t, text), new(testSettings)), coerced} {
			if got := fmt.Sprint(problems); got != "["+want+"]" {
				t.Errorf("%s:\n got %s\nwant [%s]", text, got, want)
			}
		}
	}
}

func TestNarrowIntegersDoNotWrap(t *testing.T) {
	for _, port := range []string{"65536", "-1"} {
		problems := Decode(map[string]any{"url": "u", "port": port}, new(testSettings))
		if len(problems) != 1 || !strings.Contains(problems[0].Message, "from 0 to 65535") {
			t.Errorf("%s: %v", port, problems)
		}
	}
}

func TestCoerceGivesTypedJSONThatDecodesTheSame(t *testing.T) {
	tree := treeOf(t, `{"url":1e3,"port":"81","ratio":"0.5","retry":{"wait":"1500ms"},"columns":[{"name":true}],"extra":{"a":[1.10]}}`)
	coerced, problems := Coerce(tree, describe[testSettings](t))
	want := treeOf(t, `{"format":"lines","url":"1e3","port":81,"ratio":0.5,"size":4194304,"statuses":[400,413],
		"retry":{"wait":"1.5s"},"columns":[{"name":"true"}],"extra":{"a":[1.10]}}`)
	if diff := cmp.Diff(want, coerced); diff != "" || problems != nil {
		t.Fatal(diff, problems)
	}
	direct := mustDecode(t, tree)
	for _, again := range []any{coerced, Tree(direct)} {
		if got := mustDecode(t, again); !reflect.DeepEqual(got, direct) {
			t.Errorf("got %+v, want %+v", got, direct)
		}
	}
}

type testRange struct {
	Low  int `yaml:"low"`
	High int `yaml:"high"`
}

func (r *testRange) Validate() error {
	if r.Low <= r.High {
		return nil
	}
	return errors.Join(errors.New("low: is above high"), errors.New("note: swap them"))
}

func TestValidate(t *testing.T) {
	var settings struct {
		Ranges []testRange `yaml:"ranges"`
	}
	got := fmt.Sprint(Decode(treeOf(t, `{"ranges":[{"low":1},{"low":1,"high":"x"}]}`), &settings))
	want := `[ranges.0.low: is above high ranges.0: note: swap them ranges.1.high: must be a whole number in decimal, with no leading zero (got "x")]`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

type testLoop struct {
	Next *testLoop `yaml:"next"`
}

func TestDescribeRefusesWhatCannotBeHonoured(t *testing.T) {
	for want, settings := range map[string]any{
		"must be a struct": 1,
		"holds itself":     testLoop{},
		"needs a yaml":     struct{ A int }{},
		"cannot be a setting": struct {
			A func() `yaml:"a"`
		}{},
		"its default needs a unit": struct {
			A time.Duration `yaml:"a" default:"5"`
		}{},
		"do not apply": struct {
			A string `yaml:"a" min:"1"`
		}{},
		"another field": struct {
			testCommon
			A string `yaml:"format"`
		}{},
	} {
		if _, err := Describe(reflect.TypeOf(settings)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSuggest(t *testing.T) {
	known := []string{"max_wait", "max_records", "url", "topics", "tls"}
	for word, want := range map[string]string{"maxWait": "max_wait", "max.records": "max_records", "topic": "topics", "tsl": "tls", "max_wait_ms": "max_wait", "colour": "", "": ""} {
		if got := Suggest(word, known); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
