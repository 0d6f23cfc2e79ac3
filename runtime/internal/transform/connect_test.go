package transform

import (
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
)

// answersFile is what Connect said; TestRealConnectAnswers checks and rewrites it.
const answersFile = "testdata/connect_answers.json"

// connectRecord is a record, or what became of one, as ConnectAnswers.java spells it.
type connectRecord struct {
	Error     string       `json:"error,omitempty"`
	Dropped   bool         `json:"dropped,omitempty"`
	Topic     string       `json:"topic,omitempty"`
	Timestamp int64        `json:"timestamp,omitempty"`
	Key       *string      `json:"key,omitempty"`
	Value     *string      `json:"value,omitempty"`
	Headers   [][2]*string `json:"headers,omitempty"`
}

type question struct {
	Name    string           `json:"name"`
	Connect []map[string]any `json:"connect"`
	Record  connectRecord    `json:"record"`

	steps   any
	differs bool
	ours    string // if it differs
}

func readFile(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func toJSON(t testing.TB, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func fromJSON[T any](t testing.TB, data []byte) (value T) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil || !json.Valid(data) {
		t.Fatalf("not JSON (%v): %s", err, data)
	}
	return value
}

func loadQuestions(t *testing.T) (questions []question) {
	file := parseYAML(t, string(readFile(t, "testdata/connect_cases.yaml"))).(map[string]any)
	recordNamed := func(name string) connectRecord {
		rec := connectRecord{Value: &name}
		if given, ok := file["records"].(map[string]any)[name].(map[string]any); ok {
			rec = fromJSON[connectRecord](t, toJSON(t, given))
			if given["schema"] != nil {
				rec.Value = new(fmt.Sprintf(`{"schema":%s,"payload":%s}`, toJSON(t, given["schema"]), *rec.Value))
			}
		}
		if rec.Topic == "" {
			rec.Topic = "orders"
		}
		if rec.Timestamp == 0 {
			rec.Timestamp = testMillis
		}
		return rec
	}
	cases := file["cases"].(map[string]any)
	for _, title := range sortedKeys(cases) {
		c := cases[title].(map[string]any)
		names, _ := c["records"].([]any)
		differs, _ := c["differs"].(map[string]any)
		for _, name := range sortedKeys(differs) {
			names = append(names, name)
		}
		for _, name := range names {
			q := question{Name: title + ": " + name.(string), Connect: stepsOf(c["connect"]), Record: recordNamed(name.(string)), steps: c["steps"]}
			_, q.differs = differs[name.(string)]
			q.ours, _ = options.Text(differs[name.(string)])
			questions = append(questions, q)
		}
	}
	return questions
}

// decoded reads a record as the worker would, with the real decoder.
func (c connectRecord) decoded(t *testing.T) connectors.Record {
	side := func(text *string) ([]byte, *connectors.Schema) {
		if text == nil {
			return nil, nil
		}
		format := "json"
		if strings.HasPrefix(*text, `{"schema"`) {
			format = "connect_json"
		}
		decoder, err := decode.New(format, nil)
		if err != nil {
			t.Fatal(err)
		}
		data, schema, err := decoder.Decode(t.Context(), []byte(*text), nil, false)
		if err != nil {
			t.Fatalf("decode %s: %v", *text, err)
		}
		return data, schema
	}
	rec := connectors.Record{Topic: c.Topic, SourceTopic: c.Topic, Partition: 3, Offset: 42, Timestamp: wire.Time(c.Timestamp), KeyJSON: true, ValueJSON: true}
	rec.Key, rec.KeySchema = side(c.Key)
	rec.Value, rec.ValueSchema = side(c.Value)
	for _, pair := range c.Headers {
		header := connectors.Header{Key: *pair[0]}
		if pair[1] != nil {
			header.Value = []byte(*pair[1])
		}
		rec.Headers = append(rec.Headers, header)
	}
	return rec
}

// outcome leaves out the order of an object's fields, which Java's maps shuffle.
type outcome struct {
	Refused, Dropped       bool
	Topic                  string
	Key, Value             any
	KeySchema, ValueSchema *connectors.Schema
	Headers                []connectors.Header
}

func outcomeOf(t *testing.T, rec connectors.Record) outcome {
	o := outcome{Topic: rec.Topic, Headers: rec.Headers}
	if rec.Key != nil {
		o.Key, o.KeySchema = fromJSON[any](t, rec.Key), rec.KeySchema
	}
	if rec.Value != nil {
		o.Value, o.ValueSchema = fromJSON[any](t, rec.Value), rec.ValueSchema
	}
	return o
}

type plainSchema connectors.Schema

var sameOutcome = cmp.Options{
	cmp.Comparer(func(a, b json.Number) bool {
		x, _ := new(big.Rat).SetString(string(a))
		y, _ := new(big.Rat).SetString(string(b))
		return x.Cmp(y) == 0
	}),
	cmp.Transformer("unnamed", func(s connectors.Schema) plainSchema {
		if isTemporal(s.Type) {
			s.Name = "" // Connect's class name for the type
		}
		return plainSchema(s)
	}),
	cmpopts.AcyclicTransformer("clone", func(h []connectors.Header) []connectors.Header { return append([]connectors.Header{}, h...) }),
}

func TestSameAsConnect(t *testing.T) {
	answers := fromJSON[map[string]connectRecord](t, readFile(t, answersFile))
	for _, q := range loadQuestions(t) {
		t.Run(q.Name, func(t *testing.T) {
			answer, ok := answers[q.Name]
			if !ok {
				t.Fatal("Connect has not answered this; run TestRealConnectAnswers with -update")
			}
			theirs := outcome{Refused: answer.Error != "", Dropped: answer.Dropped}
			if answer.Topic != "" {
				theirs = outcomeOf(t, answer.decoded(t))
			}
			rec := q.Record.decoded(t)
			keep, err := apply(t, compileTree(t, q.steps, bothJSON).NewRunner(), &rec)
			ours := outcome{Refused: err != nil, Dropped: !keep && err == nil}
			if keep {
				ours = outcomeOf(t, rec)
			}
			diff := cmp.Diff(theirs, ours, sameOutcome)
			switch message, refused := strings.CutPrefix(q.ours, "error: "); {
			case !q.differs && diff != "":
				t.Errorf("error %v; -Connect +ours:\n%s", err, diff)
			case !q.differs:
			case diff == "":
				t.Error("this is listed as a difference, but Connect does the same")
			case refused && (err == nil || !strings.Contains(err.Error(), message)):
				t.Errorf("got %s, %v; want an error with %q", rec.Value, err, message)
			case !refused && (!keep || string(rec.Value) != q.ours):
				t.Errorf("got %s, %v; want %s", rec.Value, err, q.ours)
			}
		})
	}
}
