package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// publish puts the results in folders into the repository's tables and chart.
// A scenario that none of them has keeps its published results.
func publish(root string, folders []string, all []scenario) error {
	path := filepath.Join(root, "bench", "results.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	published, err := parsePage(string(page))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	reports := []report{published}
	for _, folder := range folders {
		r, err := load(folder)
		if err != nil {
			return err
		}
		reports = append(reports, r)
	}
	whole, err := gather(reports, all)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(path, []byte(whole.markdown()), 0o666),
		os.WriteFile(filepath.Join(root, "docs", "performance.svg"), []byte(chart(whole.Scenarios)), 0o666),
	)
}

func load(folder string) (r report, err error) {
	text, err := os.ReadFile(filepath.Join(folder, "results.json"))
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(text, &r); err != nil {
		return r, fmt.Errorf("%s: %w", folder, err)
	}
	if r.Scale != 1 {
		return r, fmt.Errorf("%s was measured at scale %g, and the targets are meant for 1", folder, r.Scale)
	}
	return r, nil
}

// gather takes each scenario from the last report that has it. It fails unless
// every arm has run well, and Connect had the same settings throughout.
func gather(reports []report, all []scenario) (report, error) {
	whole := report{Scale: 1, Connect: reports[len(reports)-1].Connect}
	latest, connectOf := map[string]result{}, map[string]string{}
	for _, r := range reports {
		for _, s := range r.Scenarios {
			s.Machine = cmp.Or(s.Machine, r.Machine)
			latest[s.Name], connectOf[s.Name] = s, r.Connect
		}
	}
	var missing []string
	for _, s := range all {
		found := latest[s.name]
		if connectOf[s.name] != whole.Connect || !slices.EqualFunc(s.arms, found.Arms, func(a arm, ran armResult) bool { return a.name == ran.Name }) {
			missing = append(missing, s.name)
		}
		found.Charted = s.charted
		whole.Scenarios = append(whole.Scenarios, found)
	}
	if len(missing) > 0 {
		return whole, fmt.Errorf("some arms have no results, or none with these settings of Connect; run -scenarios %s with another -out, and add that folder", strings.Join(missing, ","))
	}
	return whole, whole.failure()
}
