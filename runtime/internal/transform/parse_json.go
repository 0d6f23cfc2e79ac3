package transform

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/runtime/internal/decode"
)

type parseJSONSpec struct {
	ParseJSON struct {
		Field string `yaml:"field" doc:"The path of the field; the whole key or value if unset."`
	} `yaml:"parse_json" doc:"Replaces a string with the JSON that it holds."`
	Target
}

func (s parseJSONSpec) build(b *builder) action {
	if s.ParseJSON.Field == "" {
		return b.changing(s.In, parsing{})
	}
	root, field := &patch{}, b.path(s.ParseJSON.Field, "field")
	root.descend(field).change = parsing{depth: len(field)}
	return b.patching(s.In, root)
}

func (s parseJSONSpec) watch(p *prober) {
	p.field(s.In, p.path(s.ParseJSON.Field), intoArrays, "field")
}

// parsing is a change from a string to the JSON in it. Any other value stays as it is.
type parsing struct {
	depth int // of the string
}

func mayBeText(schema *connectors.Schema) bool {
	return typeOf(schema) == connectors.TypeString || typeOf(schema) == connectors.TypeAny
}

func (p parsing) retype(old *connectors.Schema) (*connectors.Schema, error) {
	switch {
	case old.Type == connectors.TypeBytes:
		return nil, errors.New("it holds bytes, not text; decode them first with set and fromBase64")
	case !mayBeText(old):
		return old, nil
	case p.depth == 0:
		return nil, nil // as if the format were json
	}
	return anySchema, nil
}

func (p parsing) apply(r *Runner, dst, old []byte, schema *connectors.Schema, _ *connectors.Record) ([]byte, error) {
	if !rawjson.IsString(old) || !mayBeText(schema) {
		return append(dst, old...), nil
	}
	r.text = r.text[:0]
	json, err := rawjson.Unquote(old, &r.text)
	if err == nil {
		json, err = r.scanner.Compact(bytes.TrimPrefix(json, []byte("\uFEFF")), decode.MaxDepth-p.depth)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot parse the string: %w; mend the producer, or skip such records with when", err)
	}
	return append(dst, json...), nil
}
