package transform

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// maxNamesSeen bounds the names that a probe keeps for its "did you mean".
const maxNamesSeen = 1000

// probe looks, in the records that reach a step, for one thing that the step names.
type probe struct {
	at      []string // in the step's settings
	missing string   // what to say if no record matches
	matches func(r *Runner, rec *connectors.Record) bool

	tried, matched bool
	// wanted is the name at which the search got furthest, and seen is the names that stood there.
	wanted string
	seen   []string
}

func (p *probe) isOfGuard() bool { return p.at[0] == "when" || p.at[0] == "unless" }

func (p *probe) complaint() string {
	if near := options.Suggest(p.wanted, p.seen); near != "" {
		return fmt.Sprintf("%s; did you mean %s?", p.missing, near)
	}
	return p.missing
}

func (p *probe) note(name string) {
	if len(p.seen) < maxNamesSeen && !slices.Contains(p.seen, name) {
		p.seen = append(p.seen, name)
	}
}

// prober gathers the probes of a step that has compiled.
type prober struct {
	builder
	probes []*probe
}

// watched is a spec that names things which a record may lack.
type watched interface{ watch(p *prober) }

func probesOf(s step) []*probe {
	p := &prober{builder: builder{chain: &Chain{}, decoded: Input{KeyJSON: true, ValueJSON: true}}}
	if p.key = "when"; s.when != nil {
		p.condition(s.spec.guard().When)
	}
	if p.key = "unless"; s.unless != nil {
		p.condition(s.spec.guard().Unless)
	}
	if spec, ok := s.spec.(watched); ok {
		p.key = s.name
		spec.watch(p)
	}
	return p.probes
}

func (p *prober) add(missing string, at ...string) *probe {
	added := &probe{at: append([]string{p.key}, at...), missing: missing}
	p.probes = append(p.probes, added)
	return added
}

// Whether a step follows a path into the elements of an array.
const (
	intoArrays    = true
	notIntoArrays = false
)

// fields watches the paths in a list, or those that are the keys of a map.
func (p *prober) fields(s side, paths any, arrays bool) {
	var list []string
	var entries map[string]any
	switch typed := paths.(type) {
	case []string:
		list = typed
	case map[string]string:
		for _, text := range sortedKeys(typed) {
			p.field(s, p.path(text), arrays, text)
		}
	case map[string]any:
		entries = typed
	case []any:
		p.decode(typed, &list)
	}
	for i, text := range list {
		p.field(s, p.path(text), arrays, strconv.Itoa(i))
	}
	for _, text := range sortedKeys(entries) {
		p.field(s, p.path(text), arrays, text)
	}
}

func (p *prober) field(s side, field path, arrays bool, at ...string) {
	if field == nil {
		return
	}
	search := fieldSearch{probe: p.add(fmt.Sprintf("no record's %s has the field %s", s, field), at...), field: field, arrays: arrays}
	search.matches = func(_ *Runner, rec *connectors.Record) bool {
		json, schema, err := s.read(rec)
		return err == nil && (search.finds(json, 0) || search.isDeclared(schema))
	}
}

// fieldSearch is a probe for a field.
type fieldSearch struct {
	*probe
	field    path
	arrays   bool
	furthest int
}

func (f *fieldSearch) finds(json []byte, depth int) bool {
	if depth == len(f.field) {
		return true
	}
	isObject := rawjson.IsObject(json)
	if !isObject && (!f.arrays || !rawjson.IsArray(json)) {
		return false
	}
	if depth > f.furthest || f.wanted == "" {
		f.furthest, f.wanted, f.seen = depth, f.field[depth], nil
	}
	for m := rawjson.Iterate(json); m.Next(); {
		switch {
		case !isObject:
			if f.finds(m.Value(), depth) {
				return true
			}
		case string(m.Name()) == f.field[depth]:
			return f.finds(m.Value(), depth+1)
		case depth == f.furthest:
			f.note(string(m.Name()))
		}
	}
	return false
}

// isDeclared reports whether a schema has the field. Then its name is no slip, though these records lack it.
func (f *fieldSearch) isDeclared(schema *connectors.Schema) bool {
	for _, name := range f.field {
		for f.arrays && typeOf(schema) == connectors.TypeArray {
			schema = schema.Items
		}
		if typeOf(schema) != connectors.TypeStruct {
			return false
		}
		schema = fieldSchema(schema, name)
	}
	return schema != nil
}

func (p *prober) header(name string, at ...string) {
	added := p.add(fmt.Sprintf("no record has the header %q", name), at...)
	added.wanted = name
	added.matches = func(_ *Runner, rec *connectors.Record) bool {
		for _, header := range rec.Headers {
			added.note(header.Key)
		}
		return slices.ContainsFunc(rec.Headers, func(h connectors.Header) bool { return h.Key == name })
	}
}

func (p *prober) topic(pattern string, at ...string) {
	compiled := p.wholePattern(pattern, "")
	p.add("no record's whole topic matches "+pattern, at...).matches = func(_ *Runner, rec *connectors.Record) bool {
		return compiled.MatchString(rec.Topic)
	}
}

// condition watches what a condition names, and whether it ever holds.
func (p *prober) condition(tree any) {
	var given conditionSpec
	if source, ok := options.Text(tree); ok {
		p.reads(source)
	} else if p.decode(tree, &given) {
		if given.HasHeader != nil {
			p.header(*given.HasHeader, "has_header")
		}
		if given.TopicMatches != nil {
			p.topic(*given.TopicMatches, "topic_matches")
		}
		if given.Expr != nil {
			p.reads(*given.Expr, "expr")
		}
	}
	// Most samples have no tombstone, and a test for one cannot be misspelt.
	if given.Tombstone != nil && *given.Tombstone && given == (conditionSpec{Tombstone: given.Tombstone}) {
		return
	}
	test := p.builder.condition(tree)
	p.add(fmt.Sprintf("the condition in %s held for no record", p.key)).matches = func(r *Runner, rec *connectors.Record) bool {
		holds, _ := test(r, rec) // the step itself reports an error
		return holds
	}
}

func (s renameSpec) watch(p *prober)        { p.fields(s.In, s.Rename, intoArrays) }
func (s dropFieldsSpec) watch(p *prober)    { p.fields(s.In, s.DropFields, intoArrays) }
func (s keepFieldsSpec) watch(p *prober)    { p.fields(s.In, s.KeepFields, intoArrays) }
func (s maskSpec) watch(p *prober)          { p.fields(s.In, s.Mask, intoArrays) }
func (s castSpec) watch(p *prober)          { p.fields(s.In, s.Cast, intoArrays) }
func (s extractSpec) watch(p *prober)       { p.field(s.In, p.path(s.Extract), notIntoArrays) }
func (s valueToKeySpec) watch(p *prober)    { p.fields(valueSide, s.ValueToKey, notIntoArrays) }
func (s copyToHeadersSpec) watch(p *prober) { p.fields(s.In, s.CopyToHeaders, notIntoArrays) }
func (s moveToHeadersSpec) watch(p *prober) { p.fields(s.In, s.MoveToHeaders, notIntoArrays) }
func (s routeByRegexSpec) watch(p *prober)  { p.topic(s.RouteByRegex.Pattern, "pattern") }
func (s keepIfSpec) watch(p *prober)        { p.condition(s.KeepIf) }
func (s dropIfSpec) watch(p *prober)        { p.condition(s.DropIf) }

func (s convertTimestampSpec) watch(p *prober) {
	p.field(s.In, p.path(s.ConvertTimestamp.Field), intoArrays, "field")
}

func (s dropHeadersSpec) watch(p *prober) {
	for i, name := range s.DropHeaders {
		p.header(name, strconv.Itoa(i))
	}
}

func (s unwrapDebeziumSpec) watch(p *prober) {
	p.add("no record is a change event").matches = func(_ *Runner, rec *connectors.Record) bool {
		return readEvent(rec.Value).isChange()
	}
	for i, part := range p.eventParts(s.UnwrapDebezium.AddFields, "", "") {
		p.field(valueSide, part.from, notIntoArrays, "add_fields", strconv.Itoa(i))
	}
	for i, part := range p.eventParts(s.UnwrapDebezium.AddHeaders, "", "") {
		p.field(valueSide, part.from, notIntoArrays, "add_headers", strconv.Itoa(i))
	}
}
