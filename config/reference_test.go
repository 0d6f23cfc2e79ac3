package config

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the reference in docs/configuration.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path, start, end = "../docs/configuration.md", "<!-- options:worker -->\n", "<!-- /options -->"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(page), start)
	table, after, found := strings.Cut(rest, end)
	if !found {
		t.Fatalf("%s has no place for the reference", path)
	}
	// A connector's kafka has the worker's keys, which are listed once.
	described := options.MustDescribe[Config]()
	list, _ := options.Find(described, "connectors")
	list.Items.Fields[slices.Index(options.Names(list.Items.Fields), "kafka")].Fields = nil
	switch want := testenv.ReferenceTable(described); {
	case table == want:
	case *update:
		if err := os.WriteFile(path, []byte(before+start+want+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("%s is stale; run: go test ./config -update", path)
	}
}
