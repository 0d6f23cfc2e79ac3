package main

import (
	"fmt"
	"math"
)

// medians looks up a result. It is NaN for an arm that failed or did not run.
type medians func(arm string, m metric) float64

// target is a figure that is computed from the medians. One with no bound is
// reported, but neither met nor missed.
type target struct {
	what  string
	value func(medians) float64
	bound string
	holds func(float64) bool
}

func ratio(m metric, arm, baseline string) target {
	return target{
		what:  fmt.Sprintf("%s: %s ÷ %s", m, arm, baseline),
		value: func(of medians) float64 { return of(arm, m) / of(baseline, m) },
	}
}

func figure(m metric, arm string) target {
	return target{what: fmt.Sprintf("%s: %s", m, arm), value: func(of medians) float64 { return of(arm, m) }}
}

func (t target) atMost(limit float64) target {
	t.bound, t.holds = "at most "+number(limit), func(v float64) bool { return v <= limit }
	return t
}

func (t target) atLeast(limit float64) target {
	t.bound, t.holds = "at least "+number(limit), func(v float64) bool { return v >= limit }
	return t
}

func (t target) within(least, most float64) target {
	t.bound, t.holds = number(least)+" to "+number(most), func(v float64) bool { return least <= v && v <= most }
	return t
}

func (t target) under(limit float64) target {
	t.bound, t.holds = "under "+number(limit), func(v float64) bool { return v < limit }
	return t
}

type result struct {
	Name     string      `json:"name"`
	Method   string      `json:"method"`
	Machine  string      `json:"machine"`
	Runs     int         `json:"runs"`
	Arms     []armResult `json:"arms"`
	Verdicts []verdict   `json:"figures"`
	Columns  []metric    `json:"columns"`
	Charted  []metric    `json:"charted,omitempty"`
}

type armResult struct {
	Name    string            `json:"name"`
	Error   string            `json:"error,omitempty"`
	Spreads map[metric]spread `json:"summary,omitempty"`
	Runs    []sample          `json:"runs"`
}

type verdict struct {
	What    string   `json:"what"`
	Value   *float64 `json:"value,omitempty"`
	Bound   string   `json:"target,omitempty"`
	Outcome string   `json:"outcome,omitempty"`
}

const (
	met         = "met"
	missed      = "MISSED"
	notMeasured = "not measured"
)

// conclude sums up the runs. An arm that failed once has no figures at all.
func conclude(s scenario, arms []armResult) result {
	spreads := map[string]map[metric]spread{}
	for i, a := range arms {
		if a.Error != "" {
			continue
		}
		values := map[metric][]float64{}
		for _, run := range a.Runs {
			for m, value := range run {
				values[m] = append(values[m], value)
			}
		}
		arms[i].Spreads = map[metric]spread{}
		for m := range values {
			arms[i].Spreads[m] = spreadOf(values[m])
		}
		spreads[a.Name] = arms[i].Spreads
	}
	of := func(arm string, m metric) float64 {
		if found, ok := spreads[arm][m]; ok {
			return found.Median
		}
		return math.NaN()
	}
	r := result{Name: s.name, Method: s.method, Arms: arms, Columns: s.columns, Charted: s.charted}
	for _, a := range arms {
		r.Runs = max(r.Runs, len(a.Runs))
	}
	for _, t := range s.targets {
		if v := t.judge(of); v.Value != nil || v.Bound != "" {
			r.Verdicts = append(r.Verdicts, v)
		}
	}
	return r
}

func (t target) judge(of medians) verdict {
	value := t.value(of)
	v := verdict{What: t.what, Value: &value, Bound: t.bound}
	switch {
	case math.IsNaN(value) || math.IsInf(value, 0):
		v.Value, v.Outcome = nil, notMeasured
	case t.holds == nil:
	case t.holds(value):
		v.Outcome = met
	default:
		v.Outcome = missed
	}
	return v
}
