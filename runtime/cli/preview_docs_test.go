package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// blocksOf returns the code blocks of a page, by their language.
func blocksOf(t *testing.T, name string) map[string][]string {
	page, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	blocks := map[string][]string{}
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks[block[1]] = append(blocks[block[1]], block[2])
	}
	return blocks
}

func TestThePreviewManualShowsRealOutput(t *testing.T) {
	blocks := blocksOf(t, "preview.md")
	p := newProject(t)
	p.write("holdfast.yaml", blocks["yaml"][0])
	stdout, stderr := p.run(0, "preview", "--samples", p.write("lines.jsonl", blocks["json"][0]))
	if diff := cmp.Diff(blocks["text"][0], stdout+stderr); diff != "" {
		t.Error(diff)
	}

	p.write("orders.test.yaml", blocks["yml"][0])
	p.run(0, "test")
	p.write("orders.test.yaml", strings.Replace(blocks["yml"][0], "0.3", "0.4", 1))
	stdout, _ = p.run(exitFailed, "test")
	if diff := cmp.Diff(blocks["text"][1], stdout); diff != "" {
		t.Error(diff)
	}
}
