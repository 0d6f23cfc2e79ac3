package preview

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// runtimeHeaders starts the names of the headers that a merged record always has.
const runtimeHeaders = "holdfast."

// Difference is one way in which a result is not what a case expects. Its texts may hold any character.
type Difference struct {
	Line int    `json:"line"`
	What string `json:"what"`
	Want string `json:"want"`
	Got  string `json:"got"`
}

// Check compares a case with the result of its inputs.
func (c *Case) Check(result Result) (found []Difference) {
	for _, p := range result.Passages {
		want := cmp.Or(p.expect, Sent)
		if p.Output != nil && want == Sent || p.Fate == want && strings.Contains(p.Cause.Message, p.expectError) {
			continue
		}
		d := Difference{Line: p.Line, What: "the record", Want: want.words(), Got: p.Fate.words()}
		if p.expectError != "" {
			d.Want += fmt.Sprintf(", with %q in its error", p.expectError)
		}
		switch {
		case p.Fate == DeadLetter:
			d.Got += ": " + p.Cause.Message
		case p.Fate == Dropped:
			d.Got += " by " + p.Journey.Steps[len(p.Journey.Steps)-1].Label
		case p.RepeatOf != nil:
			d.Got += fmt.Sprintf(" of the one on line %d", p.RepeatOf.Line)
		}
		found = append(found, d)
	}
	return append(found, c.checkOutputs(inInputOrder(result))...)
}

func (f Fate) words() string {
	switch f {
	case Dropped:
		return "dropped"
	case Repeat:
		return "a repeat"
	case DeadLetter:
		return "a dead letter"
	default:
		return "delivered"
	}
}

// numbered is an output, and its write's place among those of the outputs in input order.
type numbered struct {
	*Output
	write int
}

// inInputOrder puts each output where its last source is. A worker promises no order between groups, so a case relies on none.
func inInputOrder(result Result) (outputs []numbered) {
	sources, writes := map[*Output]int{}, map[*Write]int{}
	for _, p := range result.Passages {
		if p.Output == nil {
			continue
		}
		if sources[p.Output]++; sources[p.Output] < len(p.Output.Sources) {
			continue
		}
		if writes[p.Output.Write] == 0 {
			writes[p.Output.Write] = len(writes) + 1
		}
		outputs = append(outputs, numbered{p.Output, writes[p.Output.Write]})
	}
	return outputs
}

// checkOutputs first sets aside the records that match at the end, so that one
// missing or extra record does not make all that follow it differ.
func (c *Case) checkOutputs(got []numbered) (found []Difference) {
	want := c.outputs
	for len(want) > 0 && len(got) > 0 && want[len(want)-1].compare(got[len(got)-1]) == nil {
		want, got = want[:len(want)-1], got[:len(got)-1]
	}
	for i := range max(len(want), len(got)) {
		switch {
		case i >= len(want):
			what := fmt.Sprintf("output %d, from line %d", i+1, got[i].Sources[len(got[i].Sources)-1].Line)
			found = append(found, Difference{c.outputLine, what, "no such record", Show(got[i].Record.Value, got[i].Record.ValueJSON)})
		case i >= len(got):
			found = append(found, Difference{want[i].line, fmt.Sprint("output ", i+1), "this record", "no such record"})
		default:
			for _, change := range want[i].compare(got[i]) {
				found = append(found, Difference{want[i].line, fmt.Sprintf("output %d: %s", i+1, change.What), change.Before, change.After})
			}
		}
	}
	return found
}

func (e *expected) compare(out numbered) []Change {
	d, got := differ{byValue: true}, &out.Record
	for _, field := range []Change{
		{"topic", e.Topic, got.Topic},
		{"partition", fmt.Sprint(e.Partition), fmt.Sprint(got.Partition)},
		{"offset", fmt.Sprint(e.Offset), fmt.Sprint(got.Offset)},
		{"timestamp", ShowTime(e.timestamp), ShowTime(got.Timestamp)},
		{"write", strconv.Itoa(e.Write), strconv.Itoa(out.write)},
		{"closed_by", e.ClosedBy, out.ClosedBy},
	} {
		if e.has(field.What) {
			d.text(field.What, field.Before, field.After)
		}
	}
	if e.has("headers") {
		d.headers(&connectors.Record{Headers: e.headers}, got, func(name string) bool {
			return !strings.HasPrefix(name, runtimeHeaders) || slices.ContainsFunc(e.headers, func(h connectors.Header) bool { return h.Key == name })
		})
	}
	d.payload("key", e.key, got.Key, got.KeyJSON)
	d.payload("value", e.value, got.Value, got.ValueJSON)
	return d.changes
}

func (d *differ) payload(what string, want *payload, got []byte, isJSON bool) {
	if want == nil {
		return
	}
	// Raw bytes are compared as JSON only with a mapping or a list.
	if structured := rawjson.IsObject(want.json) || rawjson.IsArray(want.json); structured && !isJSON {
		if compact, err := new(rawjson.Scanner).Compact(got, maxDepth); err == nil {
			got, isJSON = compact, true
		}
	}
	switch {
	case want.json != nil && got != nil && isJSON:
		d.json(what, want.json, got)
	case !bytes.Equal(want.bytes, got) || (want.bytes == nil) != (got == nil):
		d.text(what, Show(want.bytes, false), Show(got, false))
	}
}
