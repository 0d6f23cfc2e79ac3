package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var twoScenarios = []scenario{
	{name: "first", columns: []metric{rate}, charted: []metric{rate}, arms: []arm{{name: "a"}}},
	{name: "second", columns: []metric{rate}, arms: []arm{{name: "a"}}},
}

// saved returns a folder with results of the scenarios, all at one rate.
func saved(t *testing.T, perSecond float64, scenarios []scenario, change func(*report)) string {
	t.Helper()
	r, dir := report{Machine: "here", Scale: 1}, t.TempDir()
	for _, s := range scenarios {
		r.Scenarios = append(r.Scenarios, conclude(s, []armResult{{Name: "a", Runs: []sample{{rate: perSecond}}}}))
	}
	if change != nil {
		change(&r)
	}
	if err := r.save(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestPublishWritesEachScenariosLatestResults(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(root, "bench"), 0o700), os.Mkdir(filepath.Join(root, "docs"), 0o700)); err != nil {
		t.Fatal(err)
	}
	if err := publish(root, []string{saved(t, 111, twoScenarios, nil), saved(t, 777, twoScenarios[:1], nil)}, twoScenarios); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(filepath.Join(root, "bench", "results.md"))
	if first, second, _ := strings.Cut(string(page), "## second"); !strings.Contains(first, "| a | 777 |") || !strings.Contains(second, "| a | 111 |") {
		t.Errorf("the page is:\n%s", page)
	}
	if svg, _ := os.ReadFile(filepath.Join(root, "docs", "performance.svg")); !strings.Contains(string(svg), ">777<") {
		t.Errorf("the chart is:\n%s", svg)
	}
}

func TestOnlyAWholeRunIsPublished(t *testing.T) {
	for want, change := range map[string]func(*report){
		"at scale 0.1":      func(r *report) { r.Scale = 0.1 },
		"their machine":     func(r *report) { r.Machine = "there" },
		"-scenarios second": func(r *report) { r.Scenarios[0].Arms = nil },
		"a failed":          func(r *report) { r.Scenarios[0].Arms[0].Error = "a record is missing" },
	} {
		_, err := gather([]string{saved(t, 1, twoScenarios[:1], nil), saved(t, 1, twoScenarios[1:], change)}, twoScenarios)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
