package transform

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const manual = "../../../docs/transforms.md"

var (
	tableBlock = regexp.MustCompile(`(?s)<!-- transform:(\S+) -->\n.*?<!-- /transform -->`)
	yamlBlock  = regexp.MustCompile("(?s)```yaml\n(.*?)```")
)

func TestManualTablesAreCurrent(t *testing.T) {
	rows := map[string][]options.Option{"step": describe(Target{}), "condition": describe(conditionSpec{})}
	for _, option := range Options() {
		own := option.Fields[0]
		own.Required = false // true of the step, but it would read as true of the config
		rows[option.Name] = []options.Option{own}
	}
	page := string(readFile(t, manual))
	current := tableBlock.ReplaceAllStringFunc(page, func(block string) string {
		names := tableBlock.FindStringSubmatch(block)[1]
		var table []options.Option
		for name := range strings.SplitSeq(names, ",") {
			table = append(table, rows[name]...)
			delete(rows, name)
		}
		return fmt.Sprintf("<!-- transform:%s -->\n%s<!-- /transform -->", names, testenv.ReferenceTable(table))
	})
	if len(rows) > 0 {
		t.Errorf("the manual has no table for %v", sortedKeys(rows))
	}
	if *update {
		if err := os.WriteFile(manual, []byte(current), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if current != page {
		t.Error("docs/transforms.md is stale; run go test ./runtime/internal/transform -run Manual -update")
	}
}

func TestManualExamplesCompile(t *testing.T) {
	examples := yamlBlock.FindAllStringSubmatch(string(readFile(t, manual)), -1)
	if len(examples) == 0 {
		t.Fatal("no examples found")
	}
	for _, example := range examples {
		connector := parseYAML(t, example[1]).(map[string]any)
		compileTree(t, connector["transforms"], Input{KeyJSON: connector["key"] != nil, ValueJSON: connector["value"] != nil})
	}
}
