package transform

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/runtime/internal/parts"
)

const maxSteps = 1000

// Input is what a chain must know of its connector.
type Input struct {
	// KeyJSON and ValueJSON say which sides are decoded before the chain.
	KeyJSON, ValueJSON bool
	// LatestPerKey says that a key's later record may replace its earlier ones.
	LatestPerKey bool
	// KeySchema is that of every key, if the format fixes it. It types what is computed from a null key.
	KeySchema *connectors.Schema
	// ExactlyOnce says that the program's transforms, which are in Parts, must be deterministic.
	ExactlyOnce bool
	Parts       parts.Set
}

// spec is one step as it is typed: a tagged struct whose first field is the
// transform's own key.
type spec interface {
	build(b *builder) action
	guard() Guard
}

// specTypes lists the transforms in the order of the manual.
var specTypes = []spec{
	setSpec{}, renameSpec{}, dropFieldsSpec{}, keepFieldsSpec{}, insertSpec{}, insertMetadataSpec{},
	maskSpec{}, castSpec{}, extractSpec{}, hoistSpec{}, flattenSpec{}, valueToKeySpec{},
	setSchemaNameSpec{}, parseJSONSpec{}, convertTimestampSpec{}, setTimestampSpec{}, baseTypesSpec{},
	insertHeadersSpec{}, dropHeadersSpec{}, copyToHeadersSpec{}, moveToHeadersSpec{},
	routeByRegexSpec{}, routeByTimeSpec{}, keepIfSpec{}, dropIfSpec{}, unwrapDebeziumSpec{},
}

func nameOf(s spec) string { return reflect.TypeOf(s).Field(0).Tag.Get("yaml") }

// Options describes each transform as the object that is one step of the list.
// The first field has the transform's name; the others may stand beside it.
func Options() []options.Option {
	described := make([]options.Option, len(specTypes))
	for i, s := range specTypes {
		fields := describe(s)
		fields[0].Required = true
		for j := range fields {
			fields[j].OneOf = formsOf(fields[j].Name)
		}
		described[i] = options.Option{Name: nameOf(s), Kind: options.Object, Doc: fields[0].Doc, Fields: fields}
	}
	return described
}

// formsOf describes the settings that can be written in more than one way.
func formsOf(key string) []options.Option {
	text, castType := options.Option{Kind: options.String}, options.Option{Kind: options.String, Enum: castTypes}
	switch key {
	case "mask":
		return []options.Option{{Kind: options.List, Items: &text}, {Kind: options.Map, Items: &text}}
	case "set", "type":
		return []options.Option{{Kind: options.Map, Items: &text}, text}
	case "cast":
		return []options.Option{{Kind: options.Map, Items: &castType}, castType}
	case "when", "unless", "keep_if", "drop_if":
		return []options.Option{text, {Kind: options.Object, Fields: describe(conditionSpec{})}}
	}
	return nil
}

func describe(tagged any) []options.Option {
	fields, err := options.Describe(reflect.TypeOf(tagged))
	if err != nil {
		panic(err) // a wrong tag in this package
	}
	return fields
}

// Compile checks a connector's transforms. The path of each problem starts at
// the step's index. The chain is nil if there are problems, or no steps.
func Compile(specs []map[string]any, in Input) (*Chain, []options.Problem) {
	if len(specs) == 0 {
		return nil, nil
	}
	if len(specs) > maxSteps {
		return nil, []options.Problem{{Message: fmt.Sprintf("a connector may have at most %d transforms; one step can name many fields", maxSteps)}}
	}
	b := &builder{chain: &Chain{}, decoded: in}
	for index, tree := range specs {
		b.addStep(index, tree)
	}
	if len(b.problems) > 0 {
		return nil, b.problems
	}
	b.chain.decoded = b.decoded
	return b.chain, nil
}

// builder gathers a chain and its problems.
type builder struct {
	chain    *Chain
	problems []options.Problem
	decoded  Input // what may be JSON after the steps so far
	// nilIsFalse lets a condition give nil, as an absent field does.
	nilIsFalse bool

	index string // of the step being built
	key   string // the key of that step that problems are placed under
	// onlyPatches and evaluates say what that step does with a record.
	onlyPatches, evaluates bool
}

func (b *builder) addStep(index int, tree map[string]any) {
	b.index, b.key, b.onlyPatches, b.evaluates = strconv.Itoa(index), "", false, false
	if reason, blocks := tree["not_imported"]; blocks {
		// holdfast import writes this step for a setting that it could not carry over.
		b.fail(fmt.Errorf("not imported from Kafka Connect: %v; then remove this step", reason))
		return
	}
	name, decoded := b.specOf(tree)
	if decoded == nil {
		return
	}
	built := step{label: fmt.Sprintf("transforms[%d] (%s)", index, name), name: name, spec: decoded}
	// A `when:` with nothing after it is a problem, not a step that always runs.
	if _, given := tree["when"]; given {
		b.key = "when"
		built.when = b.condition(decoded.guard().When)
	}
	if _, given := tree["unless"]; given {
		b.key = "unless"
		built.unless = b.condition(decoded.guard().Unless)
	}
	b.key = name
	built.action = decoded.build(b)
	built.readsText = !b.onlyPatches || b.evaluates
	b.chain.steps = append(b.chain.steps, built)
}

// specOf reads a step. The program's own transform hides a built-in one of the same name.
func (b *builder) specOf(tree map[string]any) (name string, decoded spec) {
	if custom := b.customSpecOf(tree); custom != nil {
		return custom.part.Name, custom
	}
	kind := b.kindOf(tree)
	if kind == nil {
		return "", nil
	}
	if decoded = reflect.New(reflect.TypeOf(kind)).Interface().(spec); !b.decode(tree, decoded) {
		return "", nil
	}
	return nameOf(kind), decoded
}

// kindOf finds the one built-in transform that a step names.
func (b *builder) kindOf(tree map[string]any) spec {
	kinds, known := map[string]spec{}, []string(nil)
	for _, s := range specTypes {
		if b.decoded.Parts.Transforms[nameOf(s)] == nil {
			kinds[nameOf(s)], known = s, append(known, nameOf(s))
		}
	}
	known = append(known, b.decoded.Parts.Transforms.Names()...)
	named := slices.DeleteFunc(slices.Clone(known), func(name string) bool { _, given := tree[name]; return !given })
	if len(named) == 1 {
		if kinds[named[0]] == nil {
			b.fail(fmt.Errorf("only when and unless may stand beside %s; indent its settings under it", named[0]))
		}
		return kinds[named[0]]
	}
	if len(named) > 1 {
		b.fail(fmt.Errorf("this step names %s; start each with its own dash, so that their order is clear", strings.Join(named, " and ")))
		return nil
	}
	choices := "the transforms are " + strings.Join(known, ", ")
	for _, key := range sortedKeys(tree) {
		if key == "in" || key == "type" && len(tree) > 1 || key == "when" || key == "unless" {
			continue
		}
		if key == "filter" {
			choices = "use keep_if or drop_if"
		} else if near := options.Suggest(key, known); near != "" {
			choices = "did you mean " + near + "?"
		}
		b.fail(fmt.Errorf("there is no transform %q; %s", key, choices), key)
		return nil
	}
	b.fail(fmt.Errorf("this step names no transform; %s", choices))
	return nil
}

// fail records a problem under the current key. It ignores a nil error.
func (b *builder) fail(err error, below ...string) {
	if err == nil {
		return
	}
	at := []string{b.index}
	if b.key != "" {
		at = append(at, b.key)
	}
	b.problems = append(b.problems, options.Problem{Path: append(at, below...), Message: err.Error()})
}

func (b *builder) decode(tree, into any) bool {
	problems := options.Decode(tree, into)
	for _, problem := range problems {
		b.fail(errors.New(problem.Message), problem.Path...)
	}
	return len(problems) == 0
}

// needSome refuses an empty list or map, which is more likely a slip than meant.
func (b *builder) needSome(count int, example string) {
	if count == 0 {
		b.fail(fmt.Errorf("is empty; write it as in %s: %s", b.key, example))
	}
}

func (b *builder) cache(derive deriver) *schemaCache {
	return b.pairCache(func(in schemaPair) (*connectors.Schema, error) { return derive(in.value) })
}

func (b *builder) pairCache(derive func(schemaPair) (*connectors.Schema, error)) *schemaCache {
	b.chain.caches++
	return &schemaCache{derive: derive, slot: b.chain.caches - 1}
}

// sortedKeys gives a config's maps the same order on every worker.
func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
