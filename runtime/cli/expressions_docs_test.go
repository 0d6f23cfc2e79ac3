package cli

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Each line of an example is an expression, and a comment with its JSON or the word fails.
func TestTheExpressionsManualShowsRealResults(t *testing.T) {
	blocks := blocksOf(t, "expressions.md")
	sample := `[{"timestamp": "2024-02-29T23:59:59.12Z", "headers": {"x-tenant": "shop"}, "value": ` + blocks["json"][0] + "}]"
	for line := range strings.SplitSeq(strings.TrimSpace(strings.Join(blocks["expr"], "")), "\n") {
		source, result, _ := strings.Cut(line, " // ")
		want := []string{"[" + result + "]"} // in a list, as set refuses a bare nil
		if result == "fails" {
			want = nil
		}
		p := newProject(t, asJSON, "transforms: [{set: "+strconv.Quote("[("+source+")]")+"}]")
		if got := p.preview("--samples", p.write("s.yaml", sample)).values(t); !slices.Equal(got, want) {
			t.Errorf("%s\ngot %s", line, got)
		}
	}
}

// Each example is some keys of a connector, and a comment with the merged value.
func TestTheMergeManualShowsRealResults(t *testing.T) {
	blocks := blocksOf(t, "merge.md")
	for _, block := range blocks["yaml"] {
		keys, want, _ := strings.Cut(strings.TrimSpace(block), "\n# ")
		p := newProject(t, strings.Split(keys, "\n")...)
		if got := p.preview("--samples", p.write("s.jsonl", blocks["json"][0])).values(t); !slices.Equal(got, []string{want}) {
			t.Errorf("%sgot %s", block, got)
		}
	}
}
