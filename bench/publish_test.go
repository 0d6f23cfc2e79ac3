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

// repository returns a root at which nothing is published yet.
func repository(t *testing.T) string {
	root := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(root, "bench"), 0o700), os.Mkdir(filepath.Join(root, "docs"), 0o700),
		os.WriteFile(filepath.Join(root, "bench", "results.md"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestPublishKeepsEachScenariosLatestResultsAndMachine(t *testing.T) {
	root := repository(t)
	if err := errors.Join(
		publish(root, []string{saved(t, 111, twoScenarios, nil), saved(t, 7777, twoScenarios[:1], nil)}, twoScenarios),
		publish(root, []string{saved(t, 222, twoScenarios[1:], func(r *report) { r.Machine = "there" })}, twoScenarios),
	); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(filepath.Join(root, "bench", "results.md"))
	first, second, _ := strings.Cut(string(page), "## second")
	if !strings.Contains(first, "| a | 7,777 |") || !strings.Contains(first, "Machine: here.") ||
		!strings.Contains(second, "| a | 222 |") || !strings.Contains(second, "Machine: there.") {
		t.Errorf("the page is:\n%s", page)
	}
	if svg, _ := os.ReadFile(filepath.Join(root, "docs", "performance.svg")); !strings.Contains(string(svg), ">7,777<") {
		t.Errorf("the chart is:\n%s", svg)
	}
}

func TestThePublishedPageIsReadBackWhole(t *testing.T) {
	page, _ := os.ReadFile("results.md")
	if r, err := parsePage(string(page)); err != nil || r.markdown() != string(page) {
		t.Errorf("results.md was read with error %v, as:\n%s", err, r.markdown())
	}
}

func TestOnlyWholeResultsArePublished(t *testing.T) {
	for want, change := range map[string]func(*report){
		"at scale 0.1":      func(r *report) { r.Scale = 0.1 },
		"-scenarios first":  func(r *report) { r.Connect = "one task" },
		"-scenarios second": func(r *report) { r.Scenarios[0].Arms = nil },
		"a failed":          func(r *report) { r.Scenarios[0].Arms[0].Error = "a record is missing" },
	} {
		err := publish(repository(t), []string{saved(t, 1, twoScenarios[:1], nil), saved(t, 1, twoScenarios[1:], change)}, twoScenarios)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
