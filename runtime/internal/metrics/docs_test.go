package metrics

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	reference  = "../../../docs/metrics.md"
	monitoring = "../../../examples/monitoring"
)

var update = flag.Bool("update", false, "rewrite the reference in docs/metrics.md")

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestReferenceIsCurrent(t *testing.T) {
	const start, end = "<!-- metrics -->\n", "<!-- /metrics -->"
	want := "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"
	for _, m := range catalogue {
		want += fmt.Sprintf("| `%s` | %s | %s | %s |\n", m.name, m.kind, strings.Join(m.labels, ", "), m.help)
	}
	before, rest, _ := strings.Cut(read(t, reference), start)
	switch table, after, found := strings.Cut(rest, end); {
	case !found:
		t.Fatalf("%s has no place for the reference", reference)
	case table == want:
	case *update:
		if err := os.WriteFile(reference, []byte(before+start+want+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Error("docs/metrics.md is stale; run: go test ./runtime/internal/metrics -update")
	}
}

func TestReferenceExplainsEveryLabelValue(t *testing.T) {
	page := read(t, reference)
	for _, label := range regexp.MustCompile(`(?:state|condition|stage|outcome|reason|source)="(\w+)"`).FindAllStringSubmatch(scraped(t), -1) {
		if !strings.Contains(page, "`"+label[1]+"`") {
			t.Errorf("docs/metrics.md does not explain %s", label[0])
		}
	}
}

func TestRulesDashboardAndDocsUseOnlyWhatExists(t *testing.T) {
	served := strings.Split(scraped(t), "\n")
	selector := regexp.MustCompile(`(holdfast_\w*[a-z])\b(?:\{([^}]*)\})?`)
	matcher := regexp.MustCompile(`(\w+)=~?"([^"]*)"`)
	for _, path := range []string{filepath.Join(monitoring, "alerts.yaml"), filepath.Join(monitoring, "dashboard.json"), reference} {
		uses := selector.FindAllStringSubmatch(strings.ReplaceAll(read(t, path), `\"`, `"`), -1)
		if len(uses) == 0 {
			t.Errorf("%s uses no metric", path)
		}
		for _, use := range uses {
			if strings.HasPrefix(use[1], pluginPrefix) {
				continue
			}
			wanted := []string{""}
			for _, match := range matcher.FindAllStringSubmatch(use[2], -1) {
				if match[2] == "$connector" { // any will do
					wanted = append(wanted, match[1]+`="`)
					continue
				}
				for value := range strings.SplitSeq(match[2], "|") {
					wanted = append(wanted, fmt.Sprintf("%s=%q", match[1], value))
				}
			}
			for _, label := range wanted {
				if !slices.ContainsFunc(served, func(line string) bool {
					return (strings.HasPrefix(line, use[1]+"{") || strings.HasPrefix(line, use[1]+" ")) && strings.Contains(line, label) ||
						path == reference && strings.HasPrefix(line, "# TYPE "+use[1]+" ")
				}) {
					t.Errorf("%s uses %s, which matches no series", path, use[0])
				}
			}
		}
	}
}
