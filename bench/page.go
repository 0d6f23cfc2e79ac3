package main

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	connectLine   = regexp.MustCompile(`(?m)^Kafka Connect: (.*)\.$`)
	sectionHead   = regexp.MustCompile(`^(.*)\n\n(.*) Runs of each arm: (\d+)\.\n\nMachine: (.*)\.\n\n`)
	printedNumber = regexp.MustCompile(`-?\d[\d,.]*(e[-+]\d+)?`)
)

// parsePage undoes [report.markdown], to the precision that the page shows.
func parsePage(page string) (report, error) {
	r := report{Scale: 1}
	if found := connectLine.FindStringSubmatch(page); found != nil {
		r.Connect = found[1]
	}
	for _, section := range strings.Split(page, "\n## ")[1:] {
		if strings.HasPrefix(section, "Targets\n") {
			continue
		}
		s, err := parseSection(section)
		if err != nil {
			return r, fmt.Errorf("%.20q: %w", section, err)
		}
		r.Scenarios = append(r.Scenarios, s)
	}
	return r, nil
}

func parseSection(section string) (result, error) {
	head := sectionHead.FindStringSubmatch(section)
	if head == nil {
		return result{}, errors.New("it lacks its method, runs or machine")
	}
	r := result{Name: head[1], Method: head[2], Machine: head[4]}
	r.Runs, _ = strconv.Atoi(head[3])
	armTable, verdictTable, _ := strings.Cut(section[len(head[0]):], "\n\n")
	arms, armsErr := parseTable(armTable)
	verdicts, verdictsErr := parseTable(verdictTable)
	if len(arms) == 0 || armsErr != nil || verdictsErr != nil || len(verdicts) > 0 && len(verdicts[0]) != 4 {
		return r, errors.New("its tables are not as they were written")
	}
	for _, heading := range arms[0][1:] {
		r.Columns = append(r.Columns, metric(heading))
	}
	for _, row := range arms[1:] {
		a := armResult{Name: row[0], Spreads: map[metric]spread{}}
		for i, cell := range row[1:] {
			if values := parseNumbers(cell); len(values) > 0 {
				a.Spreads[r.Columns[i]] = spreadOf(values) // the median, the least and the most
			}
		}
		r.Arms = append(r.Arms, a)
	}
	for _, row := range verdicts[min(len(verdicts), 1):] {
		v := verdict{What: row[0], Bound: row[2], Outcome: row[3]}
		if values := parseNumbers(row[1]); len(values) > 0 {
			v.Value = &values[0]
		}
		r.Verdicts = append(r.Verdicts, v)
	}
	return r, nil
}

// parseTable returns the headings and then the rows.
func parseTable(table string) (rows [][]string, err error) {
	for line := range strings.Lines(table) {
		inner, isRow := strings.CutPrefix(strings.TrimSuffix(strings.TrimSpace(line), " |"), "| ")
		if !isRow {
			continue
		}
		if rows = append(rows, strings.Split(inner, " | ")); len(rows[len(rows)-1]) != len(rows[0]) {
			return nil, errors.New("uneven rows")
		}
	}
	return rows, nil
}

func parseNumbers(cell string) (values []float64) {
	for _, text := range printedNumber.FindAllString(cell, -1) {
		value, _ := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
		values = append(values, value)
	}
	return values
}
