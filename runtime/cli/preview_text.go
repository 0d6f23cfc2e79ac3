package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/runtime/internal/preview"
	"github.com/holdfast-sink/holdfast/runtime/internal/transform"
)

const (
	// previewedBytes is how much of a key, value or header a preview shows without --full.
	previewedBytes = 500
	shownSources   = 8
)

// previewPage prints a preview. All its text goes through line, which escapes it.
type previewPage struct {
	out       *bufio.Writer
	connector *config.Connector
	full      bool
}

func printPreview(out io.Writer, c *config.Connector, result preview.Result, full bool) error {
	page := previewPage{bufio.NewWriter(out), c, full}
	for _, p := range result.Passages {
		page.passage(p)
	}
	for _, w := range result.Writes {
		page.write(w)
	}
	page.summary(result)
	return page.out.Flush()
}

func (pg previewPage) line(format string, args ...any) { printTerminalLine(pg.out, format, args...) }

// rows prints texts under one another, with a label beside the first.
func (pg previewPage) rows(label string, texts ...string) {
	for _, text := range texts {
		pg.line("  %-20s %s", label, text)
		label = ""
	}
}

func (pg previewPage) clip(text string) string { return shorten(text, pg.full) }

func shorten(text string, full bool) string {
	if full || len(text) <= previewedBytes {
		return text
	}
	end := previewedBytes
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + " … see --full"
}

// contents words a record's key and headers, if it has them, and its value.
func (pg previewPage) contents(r *connectors.Record) (texts []string) {
	if r.Key != nil {
		texts = append(texts, "key "+pg.clip(preview.Show(r.Key, r.KeyJSON)))
	}
	var headers []string
	for _, header := range r.Headers {
		headers = append(headers, header.Key+": "+preview.Show(header.Value, false))
	}
	if headers != nil {
		texts = append(texts, "headers "+pg.clip(strings.Join(headers, ", ")))
	}
	if r.Value == nil {
		return append(texts, "no value: a tombstone")
	}
	return append(texts, "value "+pg.clip(preview.Show(r.Value, r.ValueJSON)))
}

func (pg previewPage) passage(p *preview.Passage) {
	if p.Line > 0 {
		pg.line("%s, from line %d", p.Origin(), p.Line)
	} else {
		pg.line("%s, at %s", p.Origin(), preview.ShowTime(p.Record.Timestamp))
	}
	if p.Journey == nil {
		pg.rows("read", pg.contents(&p.Record)...)
	} else {
		pg.journey(p.Journey)
	}
	if p.ID != "" {
		pg.rows("dedupe", "id "+pg.clip(p.ID))
	}
	if group := fmt.Sprint("group ", p.Group); p.GroupBy != nil {
		pg.rows("group_by", group+": "+pg.clip(strings.Join(p.GroupBy, ", ")))
	}
	if p.Closes {
		pg.rows("close_when", "holds, so the record is the last of its group")
	}
	pg.line("  => %s", pg.fate(p))
	pg.line("")
}

func (pg previewPage) journey(j *transform.Journey) {
	before := &j.Input
	if before.KeyJSON || before.ValueJSON {
		pg.rows("decoded", pg.contents(before)...)
	} else {
		pg.rows("read", pg.contents(before)...)
	}
	for i := range j.Steps {
		step := &j.Steps[i]
		_, name, _ := strings.Cut(strings.TrimSuffix(step.Label, ")"), "(")
		label := fmt.Sprintf("[%d] %s", i, name)
		switch step.Outcome {
		case transform.Ran:
			pg.rows(label, pg.changes(preview.Changes(before, &step.Record))...)
		case transform.Skipped:
			pg.rows(label, "skipped by its condition")
		default:
			pg.rows(label, string(step.Outcome))
		}
		before = &step.Record
	}
}

func (pg previewPage) changes(changes []preview.Change) (texts []string) {
	for _, c := range changes {
		switch what := pg.clip(c.What); {
		case c.Before == preview.Absent:
			texts = append(texts, "+ "+what+": "+pg.clip(c.After))
		case c.After == preview.Absent:
			texts = append(texts, "- "+what)
		case c.What == "value": // the rows above have it as it was
			texts = append(texts, "value -> "+pg.clip(c.After))
		default:
			texts = append(texts, what+": "+pg.clip(c.Before)+" -> "+pg.clip(c.After))
		}
	}
	if texts == nil {
		return []string{"no change"}
	}
	return texts
}

func (pg previewPage) fate(p *preview.Passage) string {
	switch p.Fate {
	case preview.Dropped:
		return "dropped"
	case preview.Repeat:
		return "dropped as a repeat of " + p.RepeatOf.Origin()
	case preview.DeadLetter:
		return "dead letter: " + p.Cause.Message
	case preview.Replaced:
		return fmt.Sprintf("replaced by %s, in write %d", originOf(&p.Output.Record), p.Output.Write.Number)
	case preview.Merged:
		return fmt.Sprintf("merged into %s, in write %d", originOf(&p.Output.Record), p.Output.Write.Number)
	default:
		return fmt.Sprint("sent in write ", p.Output.Write.Number)
	}
}

func originOf(r *connectors.Record) string {
	return fmt.Sprintf("%s/%d@%d", r.SourceTopic, r.Partition, r.Offset)
}

func (pg previewPage) write(w *preview.Write) {
	heading := fmt.Sprintf("write %d to the %s sink, after %s: %s", w.Number, pg.connector.Sink.Plugin, options.FormatDuration(w.After), countOf(len(w.Outputs), "record"))
	merged := w.Outputs[0].Sources[0].Fate == preview.Merged
	if !merged {
		heading += ", closed by " + w.Outputs[0].ClosedBy
	}
	pg.line("%s", heading)
	for _, out := range w.Outputs {
		var texts []string
		if merged {
			texts = append(texts, "merged from "+listSources(out.Sources))
		}
		if out.Record.Topic != out.Record.SourceTopic {
			texts = append(texts, "topic "+out.Record.Topic)
		}
		pg.rows(originOf(&out.Record), append(texts, pg.contents(&out.Record)...)...)
	}
	pg.line("")
}

func listSources(sources []*preview.Passage) string {
	var origins []string
	for _, p := range sources[:min(len(sources), shownSources)] {
		origins = append(origins, p.Origin())
	}
	if more := len(sources) - len(origins); more > 0 {
		origins = append(origins, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(origins, ", ")
}

func (pg previewPage) summary(result preview.Result) {
	if len(result.Passages) == 0 {
		pg.line("%s: its topics have no records; try it on a file, with --samples", pg.connector.Name)
		return
	}
	fates, outputs := map[preview.Fate]int{}, 0
	for _, p := range result.Passages {
		fates[p.Fate]++
	}
	for _, w := range result.Writes {
		outputs += len(w.Outputs)
	}
	counts := []string{
		fmt.Sprint(fates[preview.Sent], " sent"), fmt.Sprint(fates[preview.Merged], " merged"), fmt.Sprint(fates[preview.Replaced], " replaced"),
		fmt.Sprint(fates[preview.Dropped], " dropped"), countOf(fates[preview.Repeat], "repeat"), countOf(fates[preview.DeadLetter], "dead letter"),
	}
	counts = slices.DeleteFunc(counts, func(count string) bool { return strings.HasPrefix(count, "0 ") })
	pg.line("%s: %s: %s. The sink would get %s in %s.", pg.connector.Name, countOf(len(result.Passages), "record"),
		strings.Join(counts, ", "), countOf(outputs, "record"), countOf(len(result.Writes), "write"))
}

func countOf(count int, noun string) string { return english.Plural(count, noun, "") }
