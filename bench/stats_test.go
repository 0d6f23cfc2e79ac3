package main

import (
	"encoding/json"
	"encoding/xml"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestSpread(t *testing.T) {
	for want, values := range map[spread][]float64{
		{7, 7, 7}:     {7},
		{2, 1, 900}:   {900, 1, 2},
		{2.5, 1, 900}: {3, 900, 1, 2},
	} {
		if got := spreadOf(values); got != want {
			t.Errorf("spreadOf(%v) = %v, want %v", values, got, want)
		}
	}
}

func TestPercentileShowsAStall(t *testing.T) {
	values := slices.Repeat([]float64{1}, 200)
	values[0], values[1] = 500, 500
	if got := percentile(values, 99); got != 1 {
		t.Errorf("with 1%% slow, p99 = %v", got)
	}
	values[2] = 400
	if got := percentile(values, 99); got != 400 {
		t.Errorf("with 1.5%% slow, p99 = %v", got)
	}
}

func TestBucketPercentile(t *testing.T) {
	buckets := []bucket{{1, 0}, {2, 40}, {4, 60}, {8, 90}, {math.Inf(1), 100}}
	for p, want := range map[int]float64{20: 2, 40: 2, 41: 4, 90: 8, 99: math.Inf(1)} {
		if got := bucketPercentile(buckets, p); got != want {
			t.Errorf("p%d = %v, want %v", p, got, want)
		}
	}
}

func TestTargetsAreJudgedOnMediansOfArmsThatNeverFailed(t *testing.T) {
	r := conclude(scenario{
		name: "a < b", columns: []metric{rate}, charted: []metric{rate},
		targets: []target{
			ratio(rate, "fast", "slow").atLeast(2), ratio(rate, "fast", "slow").atLeast(2.1),
			ratio(rate, "slow", "fast").atMost(0.5), ratio(rate, "slow", "fast").under(0.5),
			ratio(rate, "broken", "slow").atLeast(2), figure(rate, "absent").atMost(1), figure(memory, "fast").under(1),
		},
	}, []armResult{
		{Name: "fast", Runs: []sample{{rate: 9000}, {rate: 200}, {rate: 150}}},
		{Name: "slow", Runs: []sample{{rate: 100}, {rate: 1}, {rate: 101}}},
		{Name: "broken", Runs: []sample{{rate: 1e9}}, Error: "a record is missing"},
	})
	var outcomes []string
	for _, v := range r.Verdicts {
		outcomes = append(outcomes, v.Outcome)
	}
	if want := []string{met, missed, met, missed, notMeasured, notMeasured, notMeasured}; !slices.Equal(outcomes, want) {
		t.Errorf("the outcomes are %q, want %q", outcomes, want)
	}
	for _, row := range []string{"| fast | 200 (150–9,000) |", "| broken | FAILED |"} {
		if !strings.Contains(r.markdown(), row) {
			t.Errorf("there is no row %q in:\n%s", row, r.markdown())
		}
	}
	all := report{Scenarios: []result{r}}
	if all.failure() == nil {
		t.Error("a failed arm does not fail the benchmark")
	}
	if _, err := json.Marshal(all); err != nil {
		t.Error(err)
	}
	var svg struct {
		Bars []struct{} `xml:"g>rect"`
	}
	if err := xml.Unmarshal([]byte(chart(all.Scenarios)), &svg); err != nil || len(svg.Bars) != 2 {
		t.Errorf("the chart has %d bars, want 2; error: %v", len(svg.Bars), err)
	}
}

func TestEveryTargetNamesItsScenariosArms(t *testing.T) {
	b := &bench{options: options{scale: 1}}
	for _, s := range b.allScenarios() {
		for _, target := range s.targets {
			target.value(func(name string, m metric) float64 {
				if !slices.ContainsFunc(s.arms, func(a arm) bool { return a.name == name }) || !slices.Contains(s.columns, m) {
					t.Errorf("%s shows no %q for an arm %q", s.name, m, name)
				}
				return 1
			})
		}
	}
}
