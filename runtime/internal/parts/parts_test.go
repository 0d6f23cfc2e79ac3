package parts

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-sink/holdfast/connectors"
)

type settings struct {
	Token connectors.Secret `yaml:"token"`
	Size  int               `yaml:"size" default:"3" max:"9"`
}

var withToken = map[string]any{"token": "hush-hush"}

func made[T any](t *testing.T, part *Part[T]) T {
	t.Helper()
	instance, problems := part.New(withToken)
	if problems != nil {
		t.Fatal(problems)
	}
	return instance
}

func transformOf(t *testing.T, apply connectors.TransformFunc) connectors.Transform {
	var set Set
	AddTransform(&set, connectors.TransformPlugin[settings]{Name: "own", New: func(settings) (connectors.Transform, error) { return apply, nil }})
	return made(t, set.Step(map[string]any{"own": nil, "when": "true"}))
}

func source(offset int64) connectors.Record {
	return connectors.Record{
		Topic: "routed", SourceTopic: "t", Partition: 2, Offset: offset, Timestamp: time.UnixMilli(offset),
		Key: []byte{}, Value: []byte("value"), Headers: []connectors.Header{{Key: "h", Value: []byte("header")}, {Key: "null"}},
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func scribble(r *connectors.Record) {
	clear(r.Value)
	clear(r.Headers[0].Value)
	r.Headers[1].Key, r.SourceTopic, r.Partition, r.Offset = "other", "other", 9, 99
}

func TestATransformCannotChangeTheOriginalOrItsPlace(t *testing.T) {
	original := source(7)
	record := original
	keep, err := transformOf(t, func(r *connectors.Record) (bool, error) {
		equal(t, *r, source(7))
		scribble(r)
		r.Value, r.ValueJSON = append(r.Value[:0], ` { "longer than" : "the value" } `...), true
		return true, nil
	}).Apply(&record)
	equal(t, fmt.Sprintln(keep, err, record.SourceTopic, record.Partition, record.Offset, string(record.Value)), "true <nil> t 2 7 {\"longer than\":\"the value\"}\n")
	equal(t, original, source(7))
}

func TestAMistakeIsAnErrorWithoutSecrets(t *testing.T) {
	typed := func(schema *connectors.Schema) connectors.TransformFunc {
		return func(r *connectors.Record) (bool, error) {
			r.Value, r.ValueJSON, r.ValueSchema = []byte("[]"), true, schema
			return true, nil
		}
	}
	endless := &connectors.Schema{Type: connectors.TypeArray}
	endless.Items = endless
	for want, apply := range map[string]connectors.TransformFunc{
		"own: its schema holds itself":                typed(endless),
		"own: its schema has a field without":         typed(&connectors.Schema{Type: connectors.TypeStruct, Fields: make([]connectors.Field, 1)}),
		"own: the topic must be":                      func(r *connectors.Record) (bool, error) { r.Topic = strings.Repeat("t", 256); return true, nil },
		"own: refused ********":                       func(*connectors.Record) (bool, error) { return true, errors.New("refused hush-hush") },
		"own: panic: ********":                        func(*connectors.Record) (bool, error) { panic("hush-hush") },
		"own: it set ValueJSON, but the value is not": func(r *connectors.Record) (bool, error) { r.ValueJSON = true; return true, nil },
		"own: it set KeyJSON, but the key is not":     func(r *connectors.Record) (bool, error) { r.KeyJSON = true; return true, nil },
	} {
		record := source(7)
		if keep, err := transformOf(t, apply).Apply(&record); keep || err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, %v, want %s", keep, err, want)
		}
	}
}

func TestAMergedRecordTakesTheLastSourcesPlace(t *testing.T) {
	var set Set
	AddStrategy(&set, connectors.StrategyPlugin[settings]{Name: "own", New: func(s settings) (connectors.Strategy, error) {
		return connectors.StrategyFunc(func(group connectors.Group) (connectors.Record, error) {
			scribble(&group.Records[1])
			return connectors.Record{Offset: 1, Value: fmt.Append(nil, s.Size, group.ClosedBy, group.Partial)}, nil
		}), nil
	}})
	group := connectors.Group{Records: []connectors.Record{source(7), source(8)}, ClosedBy: "drain", Partial: true}
	merged, err := made(t, set.Strategies.Find("OWN")).Merge(group)
	equal(t, err, nil)
	equal(t, merged, connectors.Record{Topic: "routed", SourceTopic: "t", Partition: 2, Offset: 8, Timestamp: time.UnixMilli(8), Value: []byte("3draintrue")})
	equal(t, group.Records, []connectors.Record{source(7), source(8)})
}

func TestAFormatGivesJSONOrAnError(t *testing.T) {
	var set Set
	AddFormat(&set, connectors.FormatPlugin[settings]{Name: "own", New: func(settings) (connectors.Format, error) {
		return connectors.FormatFunc(func(data []byte, _ []connectors.Header) ([]byte, *connectors.Schema, error) {
			if data[0] = ' '; len(data) == 1 {
				return nil, nil, nil
			}
			return data, nil, nil
		}), nil
	}})
	format := made(t, set.Formats.Find("own"))
	for text, want := range map[string]string{"x[1, 2]": "[1,2]<nil>", "x[1,": "own: its result is not", "x": "own: its result is not"} {
		data := []byte(text)
		if json, _, err := format.Decode(data, nil); !strings.HasPrefix(fmt.Sprintf("%s%v", json, err), want) || string(data) != text {
			t.Errorf("%s became %s, and gave %s, %v", text, data, json, err)
		}
	}
	if json, _, err := format.Decode(nil, nil); json != nil || err != nil {
		t.Errorf("a tombstone gave %q, %v", json, err)
	}
}

func TestAPartThatCannotBeMadeIsAProblemOfItsSettings(t *testing.T) {
	type constructor = func(settings) (connectors.Format, error)
	for want, construct := range map[string]constructor{
		"it has no New":        nil,
		"its New returned nil": func(settings) (connectors.Format, error) { return nil, nil },
		"own: bad ********":    func(s settings) (connectors.Format, error) { return nil, errors.New("bad " + string(s.Token)) },
		"own: panic: no":       func(settings) (connectors.Format, error) { panic("no") },
	} {
		var set Set
		AddFormat(&set, connectors.FormatPlugin[settings]{Name: "own", New: construct})
		if _, problems := set.Formats["own"].New(withToken); !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("got %v, want %s", problems, want)
		}
	}
}
