package main

import (
	"fmt"
	"html"
	"strings"
)

const (
	panelsAcross = 3
	panelWidth   = 330
	labelWidth   = 110
	barWidth     = 140
	rowHeight    = 20
	margin       = 16
)

// chart draws a panel of bars for each charted column: medians from zero, with
// a line from the least run to the most.
func chart(results []result) string {
	var body strings.Builder
	top, bottom, drawn := margin, margin, 0
	for _, r := range results {
		for _, m := range r.Charted {
			bars, rows := panel(r, m)
			if rows == 0 {
				continue
			}
			if drawn%panelsAcross == 0 {
				top = bottom
			}
			fmt.Fprintf(&body, "<g transform=\"translate(%d %d)\">\n%s</g>\n", margin+drawn%panelsAcross*panelWidth, top, bars)
			bottom, drawn = max(bottom, top+(rows+2)*rowHeight), drawn+1
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="sans-serif" font-size="12" fill="#1f2328" role="img">
<title>Benchmark medians, with the range of the runs</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, 2*margin+panelsAcross*panelWidth, bottom, body.String())
}

func panel(r result, m metric) (svg string, rows int) {
	var most float64
	for _, a := range r.Arms {
		most = max(most, a.Spreads[m].Max)
	}
	x := func(value float64) float64 { return labelWidth + value/most*barWidth }
	var text strings.Builder
	fmt.Fprintf(&text, "<text y=\"12\" font-weight=\"bold\">%s: %s</text>\n", html.EscapeString(r.Name), html.EscapeString(string(m)))
	for _, a := range r.Arms {
		s, measured := a.Spreads[m]
		if !measured || most == 0 {
			continue
		}
		rows++
		y, colour := rows*rowHeight, "#afb8c1"
		if strings.HasPrefix(a.Name, holdfast) {
			colour = "#2f81f7"
		}
		fmt.Fprintf(&text, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-6, y+12, html.EscapeString(a.Name))
		fmt.Fprintf(&text, `<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`, labelWidth, y+1, x(s.Median)-labelWidth, colour)
		fmt.Fprintf(&text, `<path d="M%.1f %dH%.1f" stroke="#1f2328"/>`, x(s.Min), y+8, x(s.Max))
		fmt.Fprintf(&text, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", x(s.Max)+5, y+12, number(s.Median))
	}
	return text.String(), rows
}
