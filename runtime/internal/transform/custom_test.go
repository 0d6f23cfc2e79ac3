package transform

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

var behaviours = map[string]func(*connectors.Record){
	"overwrite": func(r *connectors.Record) {
		r.Value[len(`{"a":`)], r.Headers[0].Value[0], r.Offset, r.SourceTopic = '2', 'T', 0, "other"
		r.Headers = append(r.Headers, connectors.Header{Key: "own"})
	},
	"spaces":      func(r *connectors.Record) { r.Value = []byte(` { "a" : 3 } `) },
	"broken":      func(r *connectors.Record) { r.Value = []byte(`{"a":`) },
	"raw":         func(r *connectors.Record) { r.ValueJSON = false },
	"panic":       func(*connectors.Record) { panic("boom") },
	"long topic":  func(r *connectors.Record) { r.Topic = strings.Repeat("x", 256) },
	"bytes topic": func(r *connectors.Record) { r.Topic = "\xff" },
	"minus one":   func(r *connectors.Record) { r.Timestamp = time.UnixMilli(-1) },
}

type behaveSettings struct {
	As string `yaml:"as" required:"true"`
}

// withBehave is a program with a transform that does what its settings name.
func withBehave(name string) Input {
	in := bothJSON
	parts.AddTransform(&in.Parts, connectors.TransformPlugin[behaveSettings]{Name: name, New: func(s behaveSettings) (connectors.Transform, error) {
		return connectors.TransformFunc(func(r *connectors.Record) (bool, error) {
			if s.As == "drop" {
				return false, nil
			}
			behaviours[s.As](r)
			return true, nil
		}), nil
	}})
	return in
}

func open(t *testing.T, steps string, in Input) *Runner {
	t.Helper()
	runner, err := compileTree(t, parseYAML(t, steps), in).Open()
	if err != nil {
		t.Fatal(err)
	}
	return runner
}

func TestAProgramsTransform(t *testing.T) {
	for as, want := range map[string]string{
		"overwrite": `{"b":2}`, "spaces": `{"b":3}`, "drop": "dropped",
		"broken":      "error: transforms[1] (behave): it set ValueJSON",
		"raw":         "error: transforms[2] (rename): the value is raw bytes",
		"panic":       "error: transforms[1] (behave): panic: boom",
		"long topic":  "error: at most 255 bytes",
		"bytes topic": "error: must be UTF-8",
		"minus one":   "error: stands for no time",
	} {
		runner := open(t, `[drop_headers: [region], {behave: {as: `+as+`}, unless: value.a == 0}, rename: {a: b}, insert_headers: {z: z}]`, withBehave("behave"))
		rec, skipped := record(`{"a":1}`), record(`{"a":0}`)
		check(t, runner, &skipped, `{"b":0}`)
		check(t, runner, &rec, want)
		if rec.Offset != 42 || as == "overwrite" && (len(rec.Headers) != 3 || string(rec.Headers[0].Value) != "T1") {
			t.Errorf("%s: offset %d, headers %q", as, rec.Offset, rec.Headers)
		}
	}
}

func TestAProgramsTransformHidesABuiltInOne(t *testing.T) {
	rec := record(`{"a":1}`)
	check(t, open(t, `set: {as: spaces}`, withBehave("set")), &rec, `{"a":3}`)
}

func TestProblemsOfAProgramsTransform(t *testing.T) {
	for steps, want := range map[string]string{
		`behave: {}`:                      `0.behave.as: is required`,
		`behav: {as: drop}`:               `0.behav: there is no transform "behav"; did you mean behave?`,
		`{behave: null, as: drop}`:        `0: only when and unless may stand beside behave`,
		`{behave: {as: drop}, hoist: a}`:  `0: this step names hoist and behave`,
		`{behave: {as: drop}, when: nop}`: `0.when: unknown name nop`,
	} {
		if _, problems := Compile(stepsOf(parseYAML(t, steps)), withBehave("behave")); len(problems) != 1 || !strings.HasPrefix(problems[0].String(), want) {
			t.Errorf("%s\n got %q\nwant %s", steps, problems, want)
		}
	}
	in := withBehave("behave")
	in.ExactlyOnce = true
	if _, problems := Compile(stepsOf(parseYAML(t, `behave: {as: drop}`)), in); len(problems) != 1 || !strings.Contains(problems[0].Message, "Deterministic") {
		t.Errorf("under exactly_once: %q", problems)
	}
}

// If the runner went on without it, the fault would make a dead letter of every record.
func TestATransformThatCannotBeMadeAgainStopsTheStart(t *testing.T) {
	var in Input
	var failure error
	parts.AddTransform(&in.Parts, connectors.TransformPlugin[struct{}]{Name: "flaky", New: func(struct{}) (connectors.Transform, error) {
		return connectors.TransformFunc(func(*connectors.Record) (bool, error) { return true, nil }), failure
	}})
	chain := compileTree(t, parseYAML(t, `flaky: {}`), in)
	failure = errors.New("its file is gone")
	if _, err := chain.Open(); err == nil || !strings.Contains(err.Error(), "its file is gone") {
		t.Errorf("got %v", err)
	}
}
