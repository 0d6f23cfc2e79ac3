//go:build chaos

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// What is tallied, besides faults and late writes, which go by their names.
const (
	midWriteSuffix       = ", mid-write"
	pluginsChecked       = "plugins checked"
	costliestSpellSuffix = ", costliest spell"
	workerStarts         = "worker starts"
	orphans              = "orphans"
	abortedRecords       = "aborted records"
	delayedChunks        = "delayed chunks"
	lostAnswers          = "lost answers"
	scrapes              = "scrapes"
	fullSpools           = "full spools"
	spooledSuffix        = ", seen spooled"
)

type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) { t.addMany(what, 1) }

func (t *tally) addMany(what string, count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what] += count
}

func (t *tally) of(what string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[what]
}

type markdown struct{ strings.Builder }

func (m *markdown) row(cells ...any) {
	for _, cell := range cells {
		fmt.Fprint(m, "| ", cell, " ")
	}
	m.WriteString("|\n")
}

func (m *markdown) table(headings ...any) {
	m.WriteString("\n")
	m.row(headings...)
	m.WriteString("|---" + strings.Repeat("|--:", len(headings)-1) + "|\n")
}

// report is Markdown, for the docs.
func (r *run) report(took time.Duration, records int, results []findings, commits []commit) string {
	var out markdown
	total := 0
	for _, kind := range faultKinds {
		total += r.tally.of(kind.name)
	}
	fmt.Fprintf(&out, "One run on %d cores, with seed %d, had %d faults in %v.\nKafka held %d committed records and %d aborted ones, in %d partitions.\n",
		runtime.NumCPU(), *seed, total, took.Round(time.Second), records, r.tally.of(abortedRecords), r.partitions.Load())

	out.table("Fault", "Times", "Seen to cut into a write")
	for _, kind := range faultKinds {
		var midWrite any = r.tally.of(kind.name + midWriteSuffix)
		if kind.target&(aBroker|aLink|theDestinations|theCatalog) != 0 {
			midWrite = ""
		}
		out.row(kind.name, r.tally.of(kind.name), midWrite)
	}

	out.table("Connector", "Delivered", "Filtered", "Dead letters", "Lost", "Repeated", "Out of order", "Repeated dead letters")
	for i, c := range connectors {
		f := results[i]
		var reordered any = len(f.reordered)
		if c.domain == nil {
			reordered = "not checked"
		}
		out.row(c.summary, f.delivered, f.dropped, f.deadLetters, len(f.lost), len(f.repeated), reordered, f.repeatedLetters)
	}

	out.table("Connector", "Failures", "Good records that spells made letters", "Most in one spell", "Also delivered")
	failures := r.failures()
	for i, c := range connectors {
		if slices.Contains(spellbound, c.name) {
			out.row(c.summary, failures[c.name], results[i].spellLetters, r.tally.of(c.name+costliestSpellSuffix), results[i].alsoDelivered)
		}
	}

	out.table("A worker that had lost its partitions woke and sent", "Times")
	for _, m := range lateMoments {
		out.row(m.name, r.tally.of(m.name))
	}

	fmt.Fprintf(&out, "\nOf %d scrapes of a worker's metrics, %d showed records of the compressed files in the spool, %d of the table, and %d a full spool.\n",
		r.tally.of(scrapes), r.tally.of("spooled"+spooledSuffix), r.tally.of("iceberg"+spooledSuffix), r.tally.of(fullSpools))
	fmt.Fprintf(&out, "The catalog made %d commits whose answers were lost.\n", r.tally.of(lostAnswers))
	fmt.Fprintf(&out, "Of %d commits, %d moved back. Of %d plugins whose worker ended, %d outlived it.\n",
		len(commits), len(retreats(commits)), r.tally.of(pluginsChecked), r.tally.of(orphans))
	return out.String()
}

// publish prints the report and, with -update, puts it in the docs.
func (r *run) publish(report string) {
	fmt.Printf("\n%s\n", report)
	if !*update || r.Failed() {
		return
	}
	const start, end = "<!-- chaos -->\n", "<!-- /chaos -->"
	path := filepath.Join(testenv.Root(), "docs", "testing.md")
	page, err := os.ReadFile(path)
	r.must(err)
	before, rest, _ := strings.Cut(string(page), start)
	_, after, found := strings.Cut(rest, end)
	if !found {
		r.Fatalf("%s has no %q and %q to put the results between", path, start, end)
	}
	r.must(os.WriteFile(path, []byte(before+start+report+end+after), 0o600))
}
