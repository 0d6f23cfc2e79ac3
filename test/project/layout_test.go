// Package project tests the repository as a whole: its layout, its docs, and
// the ways to install and extend it.
package project

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const module = "github.com/holdfast-sink/holdfast/"

// run returns a command's standard output, and fails the test if it fails.
func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	command := exec.Command(name, args...)
	var stderr bytes.Buffer
	command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), env...), &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", filepath.Base(name), strings.Join(args, " "), err, output, &stderr)
	}
	return string(output)
}

// packages maps each of the module's packages to a list that go list has for it.
func packages(t *testing.T, list string) map[string][]string {
	all := map[string][]string{}
	for line := range strings.Lines(run(t, testenv.Root(), nil, "go", "list", "-f", `{{.ImportPath}} {{join .`+list+` " "}}`, "./...")) {
		names := strings.Fields(strings.ReplaceAll(line, module, "./"))
		all[names[0]] = names[1:]
	}
	return all
}

func under(name string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return name == prefix || strings.HasPrefix(name, prefix+"/") })
}

func standard(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return !strings.Contains(first, ".")
}

const wire = "./internal/wire"

// importsOnly allows the standard library too, but for its I/O.
func importsOnly(t *testing.T, imports map[string][]string, name string, allowed []string) {
	t.Helper()
	if _, exists := imports[name]; !exists {
		t.Errorf("%s is not in the module", name)
	}
	for _, imported := range imports[name] {
		if !standard(imported) && !slices.Contains(allowed, imported) || under(imported, "os", "net", "io", "log", "syscall") {
			t.Errorf("%s imports %s", name, imported)
		}
	}
}

// The engine's guide lists its parts, each of which may import those before it.
func TestTheEnginesPartsAreLayeredAsItsGuideSays(t *testing.T) {
	imports := packages(t, "Imports")
	_, guide, _ := strings.Cut(read(t, filepath.Join(testenv.Root(), "delivery/doc.go")), "# The parts")
	guide, _, _ = strings.Cut(guide, "# Glossary")
	allowed := []string{"./connectors", "./aggregation", "./dlq", "./internal/status", "./internal/backoff", "./internal/hold", "./internal/pace", "./internal/sizeclass", wire, "github.com/zeebo/xxh3"}
	for _, part := range regexp.MustCompile(`//\t(\w+) `).FindAllStringSubmatch(guide, -1) {
		importsOnly(t, imports, "./delivery/internal/"+part[1], allowed)
		allowed = append(allowed, "./delivery/internal/"+part[1])
	}
	importsOnly(t, imports, "./delivery", allowed)
	importsOnly(t, imports, "./delivery/internal/ledger", nil)
}

func TestEachPackageKnowsOnlyWhatItMay(t *testing.T) {
	imports := packages(t, "Imports")
	for name, allowed := range map[string][]string{
		"./connectors":     {"./internal/meter"},
		"./internal/meter": nil,
		"./aggregation":    {"./connectors", wire, "./internal/sizeclass"},
		"./dlq":            {"./connectors", wire},
	} {
		importsOnly(t, imports, name, allowed)
	}

	if slices.Contains(packages(t, "Deps")["./runtime/internal/deadletters"], "./runtime/internal/pipeline") {
		t.Error("replay depends on the pipeline")
	}

	for library, home := range map[string]string{
		"github.com/segmentio/kafka-go":       "./runtime/internal/kafka",
		"github.com/prometheus/client_golang": "./runtime/internal/metrics",
		"github.com/hashicorp/go-plugin":      "./plugins",
		"github.com/knadh/koanf":              "./config",
	} {
		for name, list := range imports {
			if !under(name, home, "./bench") && slices.ContainsFunc(list, func(imported string) bool { return under(imported, library) }) {
				t.Errorf("%s imports %s, which belongs in %s", name, library, home)
			}
		}
	}
}

func TestEachBinaryLinksOnlyItsOwnDrivers(t *testing.T) {
	linkedBy := map[string][]string{
		"github.com/segmentio/kafka-go":           {"holdfast"},
		"github.com/jackc/pgx":                    {"holdfast-sink-postgres"},
		"github.com/aws":                          {"holdfast", "holdfast-sink-iceberg", "holdfast-sink-s3"},
		"github.com/aws/aws-sdk-go-v2/service/s3": {"holdfast-sink-iceberg", "holdfast-sink-s3"},
		"github.com/jcmturner/gokrb5":             {"holdfast"},
		"github.com/apache/iceberg-go":            {"holdfast-sink-iceberg"},
		"github.com/apache/arrow-go":              {"holdfast-sink-iceberg"},
		"github.com/parquet-go":                   {"holdfast-sink-file", "holdfast-sink-iceberg", "holdfast-sink-s3"},
		"github.com/twmb/franz-go/pkg/kgo":        nil,
		"github.com/twmb/franz-go/pkg/kfake":      nil,
	}
	for name, deps := range packages(t, "Deps") {
		binary, shipped := strings.CutPrefix(name, "./cmd/")
		for driver, binaries := range linkedBy {
			links := slices.ContainsFunc(deps, func(dep string) bool { return under(dep, driver) })
			if shipped && links != slices.Contains(binaries, binary) {
				t.Errorf("%s links %s: %v", binary, driver, links)
			}
		}
	}
}

func TestThePureCoreHasNoGoroutinesOrClocks(t *testing.T) {
	for _, dir := range []string{"aggregation", "delivery", "delivery/internal/*", "dlq"} {
		for _, path := range glob(t, dir+"/*.go") {
			for _, banned := range []string{"\tgo ", "time.Now(", "time.Since(", "time.After", "time.Sleep(", "time.NewT"} {
				if !strings.HasSuffix(path, "_test.go") && strings.Contains(read(t, path), banned) {
					t.Errorf("%s has %q", path, banned)
				}
			}
		}
	}
}

func glob(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, _ := filepath.Glob(filepath.Join(testenv.Root(), pattern))
		if len(found) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		paths = append(paths, found...)
	}
	return paths
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
