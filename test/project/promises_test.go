package project

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestPromisesAreKept(t *testing.T) {
	t.Parallel()
	holdfast := withPlugins(t)
	offered := slices.Concat(
		exportedNames(t),
		configKeys("config ", parseJSON(t, run(t, t.TempDir(), nil, holdfast, "schema"))),
		commandsAndFlags(t, holdfast),
		routes(t), statusFields(t), metricNames(t),
	)
	offered = slices.Compact(slices.Sorted(slices.Values(offered)))

	path := filepath.Join(testenv.Root(), "test/project/testdata/promises.txt")
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(offered, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	promised := strings.Split(strings.TrimSpace(read(t, path)), "\n")
	if gone := missing(promised, offered); gone != "" {
		t.Errorf("users rely on these, and they were removed or changed; restore them, and add new names beside them:%s", gone)
	}
	if added := missing(offered, promised); added != "" {
		t.Errorf("these would be promises for good; keep them internal, or run go test ./test/project -update:%s", added)
	}
}

func missing(lines, from []string) (text string) {
	for _, line := range lines {
		if !slices.Contains(from, line) {
			text += "\n" + line
		}
	}
	return text
}

// configKeys lists the keys under a JSON Schema, and the values that they allow.
func configKeys(path string, schema any) (keys []string) {
	node, _ := schema.(map[string]any)
	if node == nil {
		return nil
	}
	properties, _ := node["properties"].(map[string]any)
	for name, property := range properties {
		key := strings.Replace(path+"."+name, " .", " ", 1)
		keys = append(append(keys, key), configKeys(key, property)...)
	}
	values, _ := node["enum"].([]any)
	for _, value := range values {
		keys = append(keys, fmt.Sprint(path, " = ", value))
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		branches, _ := node[keyword].([]any)
		for _, branch := range branches {
			keys = append(keys, configKeys(path, branch)...)
		}
	}
	if plugin := at(node, "if", "properties", "plugin", "const"); plugin != nil {
		keys = append(keys, configKeys(fmt.Sprintf("config (%s sink) ", plugin), at(node, "then", "properties", "config"))...)
	}
	return append(keys, configKeys(path+"[]", node["items"])...)
}

func at(node any, path ...string) any {
	for _, key := range path {
		object, _ := node.(map[string]any)
		node = object[key]
	}
	return node
}

var (
	subcommands = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	flagInHelp  = regexp.MustCompile(`(?m)^  (?:(-\w),|   ) (--[\w-]+)`)
)

func commandsAndFlags(t *testing.T, holdfast string, command ...string) []string {
	name := strings.Join(append([]string{"command holdfast"}, command...), " ")
	help, found := run(t, "", nil, holdfast, append(slices.Clip(command), "--help")...), []string{name}
	for _, flag := range flagInHelp.FindAllStringSubmatch(help, -1) {
		if flag[2] != "--help" {
			found = append(found, strings.TrimSpace(name+" "+flag[2]+" "+flag[1]))
		}
	}
	if list := subcommands.FindStringSubmatch(help); list != nil {
		for line := range strings.Lines(list[1]) {
			found = append(found, commandsAndFlags(t, holdfast, append(slices.Clip(command), strings.Fields(line)[0])...)...)
		}
	}
	return found
}

// routes reads the admin server's source, as its package is closed to this one.
func routes(t *testing.T) (found []string) {
	source := ""
	for _, path := range glob(t, "runtime/internal/admin/routes*.go") {
		if !strings.HasSuffix(path, "_test.go") {
			source += read(t, path)
		}
	}
	for _, open := range regexp.MustCompile(`Handle\w*\("([A-Z]+ /[^"]*)"`).FindAllStringSubmatch(source, -1) {
		found = append(found, "route "+open[1])
	}
	method := regexp.MustCompile(`"([A-Z]+)": (nil)?`)
	for _, guarded := range regexp.MustCompile(`"(/[^"]*)": +\{(.*)\}`).FindAllStringSubmatch(source, -1) {
		for _, action := range method.FindAllStringSubmatch(guarded[2], -1) {
			if action[2] == "" {
				found = append(found, "route "+action[1]+" "+strings.TrimSuffix(guarded[1], "{$}"))
			}
		}
	}
	return found
}

func statusFields(t *testing.T) (found []string) {
	field := regexp.MustCompile(`json:"(\w+)`)
	for _, path := range glob(t, "internal/status/*.go") {
		for _, object := range regexp.MustCompile(`(?s)\ntype (\w+) struct \{\n(.*?)\n\}`).FindAllStringSubmatch(read(t, path), -1) {
			for _, name := range field.FindAllStringSubmatch(object[2], -1) {
				found = append(found, "status "+object[1]+"."+name[1])
			}
		}
	}
	return found
}

// metricNames reads the reference, which another test holds to the code.
func metricNames(t *testing.T) (found []string) {
	row := regexp.MustCompile("(?m)^\\| `(holdfast_\\w+)` \\| (\\w+) \\| (.*?) \\|")
	for _, metric := range row.FindAllStringSubmatch(read(t, glob(t, "docs/metrics.md")[0]), -1) {
		found = append(found, fmt.Sprintf("metric %s{%s} %s", metric[1], metric[3], metric[2]))
	}
	return found
}
