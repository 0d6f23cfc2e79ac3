package transform

import (
	"flag"
	"reflect"
	"slices"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/transforms.md, and Connect's answers")

var bothJSON = Input{KeyJSON: true, ValueJSON: true}

// treeOf reads YAML as the config loader does.
func treeOf(node *yaml.Node) any {
	switch {
	case node.Kind == yaml.DocumentNode:
		return treeOf(node.Content[0])
	case node.Kind == yaml.AliasNode:
		return treeOf(node.Alias)
	case node.Kind == yaml.MappingNode:
		entries := map[string]any{}
		for pair := range slices.Chunk(node.Content, 2) {
			entries[pair[0].Value] = treeOf(pair[1])
		}
		return entries
	case node.Kind == yaml.SequenceNode:
		list := []any{}
		for _, item := range node.Content {
			list = append(list, treeOf(item))
		}
		return list
	case node.Tag == "!!null":
		return nil
	case node.Style == 0:
		return options.Literal(node.Value)
	}
	return node.Value
}

// stepsOf takes a list of steps, or one alone.
func stepsOf(tree any) (steps []map[string]any) {
	list, ok := tree.([]any)
	if !ok {
		list = []any{tree}
	}
	for _, step := range list {
		steps = append(steps, step.(map[string]any))
	}
	return steps
}

func parseYAML(t testing.TB, text string) any {
	t.Helper()
	var node yaml.Node
	if err := yaml.Unmarshal([]byte(text), &node); err != nil {
		t.Fatal(err)
	}
	return treeOf(&node)
}

func compileTree(t testing.TB, tree any, in Input) *Chain {
	t.Helper()
	chain, problems := Compile(stepsOf(tree), in)
	if len(problems) > 0 {
		t.Fatalf("problems: %v", problems)
	}
	return chain
}

func compile(t testing.TB, steps string) *Chain {
	t.Helper()
	return compileTree(t, parseYAML(t, steps), bothJSON)
}

const testMillis = 1709251199123

// record has spare room after its bytes and headers, where a careless append would land.
func record(value string) connectors.Record {
	return connectors.Record{
		Topic: "orders", SourceTopic: "orders", Partition: 3, Offset: 42, Timestamp: time.UnixMilli(testMillis),
		Key: append(make([]byte, 0, 64), `{"id":7}`...), Value: append(make([]byte, 0, len(value)+64), value...),
		KeyJSON: true, ValueJSON: true,
		Headers: append(make([]connectors.Header, 0, 8),
			connectors.Header{Key: "trace", Value: []byte("t1")}, connectors.Header{Key: "region", Value: []byte("eu")}),
	}
}

// apply also checks that the original, which goes to the DLQ, is untouched.
func apply(t testing.TB, runner *Runner, rec *connectors.Record) (keep bool, err error) {
	t.Helper()
	original := *rec
	memory := func() []any {
		headers := slices.Clone(original.Headers[:cap(original.Headers)])
		for i := range headers {
			headers[i].Value = slices.Clone(headers[i].Value)
		}
		return []any{string(original.Key[:cap(original.Key)]), string(original.Value[:cap(original.Value)]), headers}
	}
	before := memory()
	keep, err = runner.Apply(rec)
	if !reflect.DeepEqual(before, memory()) || rec.SourceTopic != original.SourceTopic {
		t.Fatalf("the original record changed from %q to %q", before, memory())
	}
	return keep, err
}
