package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

type report struct {
	Machine   string   `json:"machine"`
	Connect   string   `json:"connect"`
	Scale     float64  `json:"scale"`
	Scenarios []result `json:"scenarios"`
}

func (b *bench) newReport(ctx context.Context) *report {
	return &report{Machine: describeMachine(ctx, b.scratch), Connect: b.connect.String(), Scale: b.scale}
}

func (r *report) heading() string {
	return fmt.Sprintf("At scale %g. Each cell is the median (least–most) of an arm's runs. "+
		"CPU and memory are those of an arm's processes together. Memory is the sum of their resident peaks, the programs' own pages included, "+
		"with what a worker shares with its plugins counted once.\n\nKafka Connect: %s.\n", r.Scale, r.Connect)
}

func (r *report) markdown() string {
	var text strings.Builder
	text.WriteString("# Benchmark results\n\n" + r.heading() + r.summary())
	for _, s := range r.Scenarios {
		text.WriteString(s.markdown())
	}
	return text.String()
}

func (r result) markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n## %s\n\n%s Runs of each arm: %d.\n\nMachine: %s.\n\n| Arm |", r.Name, r.Method, r.Runs, r.Machine)
	for _, m := range r.Columns {
		fmt.Fprintf(&text, " %s |", m)
	}
	fmt.Fprintf(&text, "\n|---|%s\n", strings.Repeat("--:|", len(r.Columns)))
	for _, a := range r.Arms {
		fmt.Fprintf(&text, "| %s |", a.Name)
		for _, m := range r.Columns {
			fmt.Fprintf(&text, " %s |", a.cell(m))
		}
		text.WriteString("\n")
	}
	if len(r.Verdicts) > 0 {
		text.WriteString("\n| Figure | Value | Target | Outcome |\n|---|--:|---|---|\n")
	}
	for _, v := range r.Verdicts {
		text.WriteString(v.row())
	}
	return text.String()
}

func (a armResult) cell(m metric) string {
	s, measured := a.Spreads[m]
	switch {
	case a.Error != "":
		return "FAILED"
	case !measured:
		return ""
	case number(s.Min) == number(s.Max):
		return number(s.Median)
	}
	return fmt.Sprintf("%s (%s–%s)", number(s.Median), number(s.Min), number(s.Max))
}

func (v verdict) row() string {
	value := ""
	if v.Value != nil {
		value = number(*v.Value)
	}
	return fmt.Sprintf("| %s | %s | %s | %s |\n", v.What, value, v.Bound, v.Outcome)
}

func (r *report) summary() string {
	var text strings.Builder
	text.WriteString("\n## Targets\n\n| Scenario | Figure | Value | Target | Outcome |\n|---|---|--:|---|---|\n")
	for _, s := range r.Scenarios {
		for _, v := range s.Verdicts {
			if v.Bound != "" {
				fmt.Fprintf(&text, "| %s %s", s.Name, v.row())
			}
		}
	}
	return text.String()
}

func (r *report) failure() error {
	var failures []error
	for _, s := range r.Scenarios {
		for _, a := range s.Arms {
			if a.Error != "" {
				failures = append(failures, fmt.Errorf("%s: %s failed: %s", s.Name, a.Name, a.Error))
			}
		}
	}
	return errors.Join(failures...)
}

func (r *report) save(dir string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(dir, 0o777),
		os.WriteFile(filepath.Join(dir, "results.json"), append(data, '\n'), 0o666),
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(r.markdown()), 0o666),
		os.WriteFile(filepath.Join(dir, "chart.svg"), []byte(chart(r.Scenarios)), 0o666),
	)
}

// number keeps three significant digits, and every digit before the point.
func number(value float64) string {
	if math.Abs(value) >= 100 {
		return commas(int(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func commas(n int) string { return humanize.Comma(int64(n)) }
