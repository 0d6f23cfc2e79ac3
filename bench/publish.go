package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// publish rewrites the repository's tables and chart from the results in
// folders. A later folder's scenario replaces an earlier one's.
func publish(root string, folders []string, all []scenario) error {
	whole, err := gather(folders, all)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(root, "bench", "results.md"), []byte(whole.markdown()), 0o666),
		os.WriteFile(filepath.Join(root, "docs", "performance.svg"), []byte(chart(whole.Scenarios)), 0o666),
	)
}

// gather fails unless every arm of every scenario has run well, at full scale
// and on one machine.
func gather(folders []string, all []scenario) (whole report, err error) {
	latest := map[string]result{}
	for i, folder := range folders {
		var r report
		text, err := os.ReadFile(filepath.Join(folder, "results.json"))
		if err != nil {
			return whole, err
		}
		if err := json.Unmarshal(text, &r); err != nil {
			return whole, fmt.Errorf("%s: %w", folder, err)
		}
		if r.Scale != 1 {
			return whole, fmt.Errorf("%s was measured at scale %g, and the targets are meant for 1", folder, r.Scale)
		}
		if i > 0 && (r.Machine != whole.Machine || r.Connect != whole.Connect) {
			return whole, fmt.Errorf("%s and %s differ in their machine or in Connect's settings", folders[0], folder)
		}
		whole = report{Machine: r.Machine, Connect: r.Connect, Scale: r.Scale}
		for _, s := range r.Scenarios {
			latest[s.Name] = s
		}
	}
	var missing []string
	for _, s := range all {
		if !slices.EqualFunc(s.arms, latest[s.name].Arms, func(a arm, ran armResult) bool { return a.name == ran.Name }) {
			missing = append(missing, s.name)
		}
		whole.Scenarios = append(whole.Scenarios, latest[s.name])
	}
	if len(missing) > 0 {
		return whole, fmt.Errorf("some arms have no results; run -scenarios %s with another -out, and add that folder", strings.Join(missing, ","))
	}
	return whole, whole.failure()
}
