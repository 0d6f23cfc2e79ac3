package project

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the generated parts of the docs, and the list of promises")

var shippedSinks = []string{"file", "http", "iceberg", "opensearch", "postgres", "s3"}

func pages(t *testing.T) []string { return glob(t, "README.md", "docs/*.md", "docs/sinks/*.md") }

// withPlugins returns a folder with the worker and every shipped sink.
func withPlugins(t *testing.T) (holdfast string) {
	dir := t.TempDir()
	for _, name := range shippedSinks {
		if err := os.Symlink(testenv.Binary(t, "./cmd/holdfast-sink-"+name), filepath.Join(dir, "holdfast-sink-"+name)); err != nil {
			t.Fatal(err)
		}
	}
	holdfast = filepath.Join(dir, "holdfast")
	if err := testenv.WriteExecutable(holdfast, read(t, testenv.Binary(t, "./cmd/holdfast"))); err != nil {
		t.Fatal(err)
	}
	return holdfast
}

var (
	yamlBlock     = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	fileReference = regexp.MustCompile(`\$\{file:[^}]*\}`)
	pemFile       = regexp.MustCompile(`\b(ca|cert|key)_file: [^\s,}]+`)
	variable      = regexp.MustCompile(`\$\{([A-Z][A-Z0-9_]*)\}`)
)

// samples returns every config that a reader might copy, by where it stands.
func samples(t *testing.T, holdfast string) map[string]string {
	all := map[string]string{"holdfast init": run(t, "", nil, holdfast, "init", "-c", "-")}
	for _, page := range pages(t) {
		for i, block := range yamlBlock.FindAllStringSubmatch(read(t, page), -1) {
			all[fmt.Sprintf("%s block %d", filepath.Base(page), i+1)] = block[1]
		}
	}
	for _, path := range glob(t, "examples/*.yaml", "examples/demo/*.yaml", "examples/orders/holdfast.yaml", "internal/connectimport/testdata/*.yaml") {
		all[filepath.Base(filepath.Dir(path))+" "+filepath.Base(path)] = read(t, path)
	}
	// An import that could not carry a step over is meant to be refused.
	maps.DeleteFunc(all, func(_, sample string) bool { return strings.Contains(sample, "- not_imported:") })
	var configMap struct{ Data map[string]string }
	if err := yaml.Unmarshal([]byte(read(t, glob(t, "examples/deploy/kubernetes.yaml")[0])), &configMap); err != nil {
		t.Fatal(err)
	}
	all["kubernetes.yaml"] = configMap.Data["holdfast.yaml"]
	return all
}

// whole makes a config of a sample, which may be a few keys of the file or of
// one connector.
func whole(t *testing.T, sample string) map[string]any {
	var given map[string]any
	sample = fileReference.ReplaceAllStringFunc(sample, func(reference string) string { return fmt.Sprintf("secret%x", reference) })
	if err := yaml.Unmarshal([]byte(sample), &given); err != nil {
		t.Fatal(err)
	}
	if given["connectors"] != nil {
		return given
	}
	config := map[string]any{"kafka": map[string]any{"schema_registry": map[string]any{"url": "http://127.0.0.1:8081"}}}
	connector := map[string]any{"name": "sample", "sink": map[string]any{"plugin": "file", "config": map[string]any{"dir": "out"}}}
	if given["topics_regex"] == nil {
		connector["topics"] = []any{"sample"}
	}
	for key, value := range given {
		if slices.Contains([]string{"kafka", "plugins", "admin", "log", "memory_limit", "spool", "shutdown_timeout", "include", "fleet"}, key) {
			config[key] = value
		} else {
			connector[key] = value
		}
	}
	config["connectors"] = []any{connector}
	return config
}

func TestEveryYAMLSampleIsValidAndFitsTheSchema(t *testing.T) {
	t.Parallel()
	holdfast := withPlugins(t)
	schema := compileSchema(t, run(t, t.TempDir(), nil, holdfast, "schema"))
	if schema.Validate(asJSON(t, whole(t, "sink: {plugin: file, config: {dri: out}}"))) == nil {
		t.Error("the schema takes a misspelt option of a plugin")
	}

	all, pemPath, kerberos := samples(t, holdfast), writePEM(t), writeKerberos(t)
	scaffoldPlugin(t, holdfast, filepath.Join(filepath.Dir(holdfast), "holdfast-sink-mydb"))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		t.Run(name, func(t *testing.T) {
			config := whole(t, pemFile.ReplaceAllString(kerberos.Replace(all[name]), "${1}_file: "+pemPath))
			if err := schema.Validate(asJSON(t, config)); err != nil {
				t.Error(err)
			}
			var env []string
			for _, reference := range variable.FindAllStringSubmatch(all[name], -1) {
				env = append(env, reference[1]+"=text")
			}
			text, err := yaml.Marshal(config)
			if err != nil {
				t.Fatal(err)
			}
			dir := t.TempDir()
			if err := os.Mkdir(filepath.Join(dir, "connectors.d"), 0o700); err != nil { // for a sample with include
				t.Fatal(err)
			}
			run(t, dir, env, holdfast, "validate", "-c", write(t, filepath.Join(dir, "sample.yaml"), string(text)))
		})
	}
}

// writeKerberos makes the files that the Kerberos sample names, and returns their paths in place of its own.
func writeKerberos(t *testing.T) *strings.Replacer {
	const aes256 = 18
	dir, keys := t.TempDir(), keytab.New()
	if err := keys.AddEntry("holdfast", "EXAMPLE.COM", "password", time.Now(), 1, aes256); err != nil {
		t.Fatal(err)
	}
	encoded, err := keys.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer(
		"/etc/holdfast/holdfast.keytab", write(t, filepath.Join(dir, "keytab"), string(encoded)),
		"/etc/krb5.conf", write(t, filepath.Join(dir, "krb5.conf"), "[realms]\nEXAMPLE.COM = {\nkdc = 127.0.0.1:88\n}\n"),
	)
}

// writePEM returns a file with a certificate and its key.
func writePEM(t *testing.T) string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	return write(t, filepath.Join(t.TempDir(), "sample.pem"),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))+
			string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func asJSON(t *testing.T, value any) any {
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return parseJSON(t, string(text))
}

func parseJSON(t *testing.T, text string) any {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func compileSchema(t *testing.T, text string) *jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("holdfast.json", parseJSON(t, text)); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile("holdfast.json")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestEachSinksOptionsAreDocumented(t *testing.T) {
	t.Parallel()
	var plugins []struct {
		Name    string
		Options []options.Option
	}
	if err := json.Unmarshal([]byte(run(t, t.TempDir(), nil, withPlugins(t), "plugins", "--json")), &plugins); err != nil || len(plugins) != len(shippedSinks) {
		t.Fatalf("holdfast plugins lists %d: %v", len(plugins), err)
	}
	for _, plugin := range plugins {
		path, start := glob(t, "docs/sinks/"+plugin.Name+".md")[0], "<!-- options:"+plugin.Name+" -->\n"
		before, rest, _ := strings.Cut(read(t, path), start)
		table, after, found := strings.Cut(rest, "<!-- /options -->")
		switch want := testenv.ReferenceTable(plugin.Options); {
		case table == want:
		case *update && found:
			write(t, path, before+start+want+"<!-- /options -->"+after)
		default:
			t.Errorf("%s is stale; run: go test ./test/project -update", path)
		}
	}
}

func TestTheDocsShowThePythonExampleAsItIs(t *testing.T) {
	if example := read(t, glob(t, "examples/python-sink/holdfast-sink-lines")[0]); !strings.Contains(read(t, glob(t, "docs/python.md")[0]), example) {
		t.Error("docs/python.md does not show examples/python-sink/holdfast-sink-lines")
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		if name, inDocs := strings.CutPrefix(page, testenv.Root()+"/docs/"); inDocs && !strings.Contains(read(t, pages(t)[0]), "docs/"+name) {
			t.Errorf("the README does not link to %s", name)
		}
	}
}
