package connectimport

import (
	"bytes"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors/file"
	"github.com/holdfast-sink/holdfast/connectors/http"
	"github.com/holdfast-sink/holdfast/connectors/opensearch"
	"github.com/holdfast-sink/holdfast/connectors/postgres"
	"github.com/holdfast-sink/holdfast/connectors/s3"
	"github.com/holdfast-sink/holdfast/internal/options"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// Every secret in a test's input holds this word.
const secretWord = "hush"

func samples(t testing.TB) map[string][]byte {
	t.Helper()
	paths, err := filepath.Glob("testdata/*")
	if err != nil || len(paths) == 0 {
		t.Fatal("no samples", err)
	}
	inputs := map[string][]byte{}
	for _, path := range paths {
		if filepath.Ext(path) == ".yaml" {
			continue
		}
		if inputs[path], err = os.ReadFile(path); err != nil {
			t.Fatal(err)
		}
	}
	return inputs
}

func convert(name string, data []byte) (Result, error) {
	source, err := Read(name, data)
	if err != nil {
		return Result{}, err
	}
	return source.Single()
}

// load converts the input, and checks the result as a worker and its sink do.
func load(t *testing.T, input string) (Result, *config.Config) {
	t.Helper()
	result, err := convert("in.properties", []byte(input))
	if err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(result.YAML, []byte(secretWord)) {
		t.Errorf("a secret was written:\n%s", result.YAML)
	}
	for _, variable := range result.Variables {
		t.Setenv(variable, "from-"+variable)
	}
	loaded, err := config.Parse("out.yaml", result.YAML)
	if err != nil {
		t.Fatalf("%v\n%s", err, result.YAML)
	}
	sink := loaded.Connectors[0].Sink
	settings := map[string]any{
		"file": new(file.Config), "http": new(http.Config), "postgres": new(postgres.Config), "s3": new(s3.Config),
		"opensearch": new(opensearch.Config),
	}
	if into := settings[sink.Plugin]; into != nil && len(blocked(result)) == 0 {
		if problems := options.Decode(sink.Config, into); problems != nil {
			t.Errorf("%v\n%s", problems, result.YAML)
		}
	}
	return result, loaded
}

func noted(result Result, key string) bool {
	return slices.ContainsFunc(result.Notes, func(note Note) bool { return note.Key == key })
}

func blocked(result Result) (keys []string) {
	for _, note := range result.Notes {
		if note.Blocks {
			keys = append(keys, note.Key)
		}
	}
	return keys
}

func TestSamples(t *testing.T) {
	for path, input := range samples(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			result, _ := load(t, string(input))
			golden := strings.TrimSuffix(path, filepath.Ext(path)) + ".yaml"
			if *update {
				if err := os.WriteFile(golden, result.YAML, 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(golden)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), string(result.YAML)); diff != "" {
				t.Errorf("run go test -update if this is meant:\n%s", diff)
			}
		})
	}
}

// A setting is carried over if another value of it changes the result.
func TestEverySettingIsCarriedOrListed(t *testing.T) {
	for path, input := range samples(t) {
		source, err := Read(path, input)
		if err != nil {
			t.Fatal(err)
		}
		settings := source.definitions[0].settings
		original, _ := convert(path, asJSON(t, settings))
		for key, value := range settings {
			// Secrets are carried as references, and the list of predicates by their use.
			if noted(original, key) || strings.Contains(value, secretWord) || key == "predicates" {
				continue
			}
			changed := maps.Clone(settings)
			changed[key] = "other"
			if result, err := convert(path, asJSON(t, changed)); err == nil && bytes.Equal(result.YAML, original.YAML) {
				t.Errorf("%s: %s has no effect, and is not listed", path, key)
			}
		}
	}
}

func TestAnUnknownSettingBlocksEverySink(t *testing.T) {
	for path, input := range samples(t) {
		source, err := Read(path, input)
		if err != nil {
			t.Fatal(err)
		}
		for _, key := range []string{"new.setting", "consumer.override.new", "errors.new"} {
			settings := maps.Clone(source.definitions[0].settings)
			settings[key] = secretWord
			result, err := convert(path, asJSON(t, settings))
			if err != nil || !slices.Contains(blocked(result), key) || !bytes.Contains(result.YAML, []byte("not_imported: '"+key+": ")) || bytes.Contains(result.YAML, []byte(secretWord)) {
				t.Errorf("%s with %s: %v\n%s", path, key, err, result.YAML)
			}
		}
	}
}
