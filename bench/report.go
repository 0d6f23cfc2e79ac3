package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

type report struct {
	Machine   string   `json:"machine"`
	Connect   string   `json:"connect"`
	Runs      int      `json:"runs"`
	Scale     float64  `json:"scale"`
	Scenarios []result `json:"scenarios"`
}

func newReport(o options) *report {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo")
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); found != nil {
		processor = string(found[1])
	}
	return &report{
		Machine: fmt.Sprintf("%d cores of %s, %s", runtime.NumCPU(), processor, runtime.Version()),
		Connect: o.connect.String(), Runs: o.runs, Scale: o.scale,
	}
}

func (r *report) heading() string {
	return fmt.Sprintf("# Benchmark\n\n%s, at scale %g. Each cell is the median (least–most) of %d runs. "+
		"CPU and memory are those of an arm's processes together.\n\nKafka Connect: %s.\n", r.Machine, r.Scale, r.Runs, r.Connect)
}

func (r result) markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n## %s\n\n%s\n\n| Arm |", r.Name, r.Method)
	for _, m := range r.columns {
		fmt.Fprintf(&text, " %s |", m)
	}
	fmt.Fprintf(&text, "\n|---|%s\n", strings.Repeat("--:|", len(r.columns)))
	for _, a := range r.Arms {
		fmt.Fprintf(&text, "| %s |", a.Name)
		for _, m := range r.columns {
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
	var page strings.Builder
	page.WriteString(r.heading())
	for _, s := range r.Scenarios {
		page.WriteString(s.markdown())
	}
	return errors.Join(
		os.MkdirAll(dir, 0o777),
		os.WriteFile(filepath.Join(dir, "results.json"), append(data, '\n'), 0o666),
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(page.String()+r.summary()), 0o666),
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
