package transform

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

type setSpec struct {
	Set  any    `yaml:"set" doc:"Computes values: a map from each field's path or header's name to an expression, or one expression for the whole key, value or topic."`
	In   string `yaml:"in" default:"value" enum:"key,value,headers,topic" doc:"The part of the record that is set."`
	Type any    `yaml:"type" doc:"The type of every result, or a map from some of the paths to their types."`
	Guard
}

func (s setSpec) build(b *builder) action {
	source, whole := options.Text(s.Set)
	if s.Type != nil && (s.In == "topic" || s.In == "headers") {
		b.fail(fmt.Errorf("what is set in the %s is always text; remove type", s.In))
	}
	switch {
	case s.In == "topic" && whole:
		return settingTopic(b.formula("", source))
	case s.In == "topic":
		b.fail(errors.New(`the topic has no fields; give one expression, as in set: '"orders-" + value.region'`))
	case s.In == "headers" && whole:
		b.fail(errors.New("needs the name of each header, as in set: {tenant: value.tenant}"))
	case s.In == "headers":
		return b.settingHeaders(b.formulas(s.Set))
	case whole:
		formulas := []formula{b.formula("", source)}
		b.stateTypes(formulas, s.Type)
		return b.settingSide(side(s.In), formulas[0], strings.TrimSpace(source) == "nil")
	default:
		formulas := b.formulas(s.Set)
		b.stateTypes(formulas, s.Type)
		return b.settingFields(side(s.In), formulas)
	}
	return nil
}

func (s setSpec) watch(p *prober) {
	if source, whole := options.Text(s.Set); whole {
		p.reads(source)
	}
	entries, _ := s.Set.(map[string]any)
	for _, name := range sortedKeys(entries) {
		source, _ := options.Text(entries[name])
		p.reads(source, name)
	}
}

// settingSide returns the action that replaces a whole key or value.
func (b *builder) settingSide(s side, f formula, meansNull bool) action {
	readsKey, readsValue := f.reads(keySide), f.reads(valueSide)
	schemasOf := b.schemasRead(readsKey, readsValue)
	b.decoded.KeyJSON, b.decoded.ValueJSON = b.decoded.KeyJSON || s == keySide, b.decoded.ValueJSON || s == valueSide
	return func(r *Runner, rec *connectors.Record) error {
		if s == valueSide && isTombstone(rec) {
			return nil
		}
		if meansNull {
			s.write(rec, nil, nil)
			return nil
		}
		// What is made from JSON without a schema has none, unless it is stated.
		schema := f.stated
		if in := schemasOf(rec); (in.key != nil || !readsKey) && (in.value != nil || !readsValue) {
			schema = f.schema(r, in)
		}
		json, err := f.compute(r, rec, schema)
		if err != nil {
			return err
		}
		// A misspelt field is nil too, and a null here could delete or overwrite a row.
		if rawjson.IsNull(json) {
			return fmt.Errorf("the new %s is nil; check the fields' names, skip such records with when, or give them a step with set: nil", s)
		}
		if s == keySide && rawjson.HasNull(json) {
			return errNilInKey
		}
		s.write(rec, json, schema)
		return nil
	}
}

// A misspelt field is nil in every record. They would all get one key, and replace each other
// under latest_per_key or in an upsert.
var errNilInKey = errors.New("a part of the new key is nil; check the fields' names, give it a default with ??, or skip such records with when")

func (b *builder) settingHeaders(formulas []formula) action {
	for _, f := range formulas {
		b.needHeaderName(f.name)
	}
	isSet := func(header connectors.Header) bool {
		return slices.ContainsFunc(formulas, func(f formula) bool { return f.name == header.Key })
	}
	return func(r *Runner, rec *connectors.Record) error {
		r.results = r.results[:0]
		for _, f := range formulas {
			dst, isNull, err := r.evaluator.Text(r.buf, f.expression, rec)
			if err == nil {
				err = r.space.Need(len(dst))
			}
			if err != nil {
				return fmt.Errorf("header %s: %w", f.name, err)
			}
			text := r.claim(dst)
			if isNull {
				text = nil
			}
			r.results = append(r.results, text)
		}
		r.ownHeaders(rec)
		r.headers = slices.DeleteFunc(r.headers, isSet)
		for i, f := range formulas {
			r.addHeader(rec, f.name, r.results[i])
		}
		return nil
	}
}

func settingTopic(f formula) action {
	return func(r *Runner, rec *connectors.Record) error {
		json, err := f.compute(r, rec, nil)
		if err != nil {
			return err
		}
		if kind := rawjson.KindOf(json); kind != rawjson.String && kind != rawjson.Number {
			return fmt.Errorf("the new topic is %s, not a name; check the fields' names, or skip such records with when", kind)
		}
		return route(rec, r.topicNamed(textOf(json)))
	}
}
