//go:build mutants

package mutants

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

type mutant struct {
	name, file, correct, wrong string
	// breaks matches the promises that the simulator may report.
	breaks string
}

var mutants = []mutant{
	{
		"settle on buffering", "delivery/partition.go",
		"if p.head != nil {\n\t\theld = p.head.first", "if p.head != nil && p.head.parcel.state != stateOpen {\n\t\theld = p.head.first",
		"the held offset",
	},
	{
		"commit before the DLQ's acknowledgement", "delivery/letters.go",
		"e.letters.push(letter)", "e.totals.DeadLettered += e.settle(letter)",
		"the held offset|conservation",
	},
	{
		"take a failed DLQ write for an acknowledgement", "delivery/letters.go",
		"if errs[index] == nil {", "if errs[0] == nil || errs[index] == nil {",
		"the held offset|conservation",
	},
	{
		"accept a doubled result", "delivery/outcome.go",
		"if w.finished {\n\t\treturn\n\t}", "if w.finished && (w.Probe || w.parcel.state != stateBackoff || w.parcel.packed == nil || w.Seal != nil) {\n\t\treturn\n\t}",
		"the held offset|conservation|max_in_flight",
	},
	{
		"accept a stale answer to a commit", "delivery/checkpoint.go",
		"p.dropped || c.serial != p.serial", "p.dropped",
		"exactly once",
	},
	{
		"keep a lost partition's buffers", "delivery/partition.go",
		"\te.Halt(now, parts...)\n", "",
		"a former owner changes nothing|conservation",
	},
	{
		"release a key early", "delivery/parcel.go",
		"return s <= stateBackoff", "return s < stateBackoff",
		"order",
	},
	{
		"retry a record without the later ones of its key", "delivery/outcome.go",
		"(outcomes[i] == nil || again[d])", "outcomes[i] == nil",
		"the held offset|conservation",
	},
	{
		"cut the map towards loss", "delivery/checkpoint.go",
		"stored.settled = stored.settled[:keep]", "if keep > 0 {\nstored.settled[keep-1].last = stored.settled.last()\n}\nstored.settled = stored.settled[:keep]",
		"no loss",
	},
	{
		"remember records beyond a pending dead letter", "delivery/checkpoint.go",
		"r.parcel.state == stateLetter &&", "false &&",
		"the final state",
	},
	{
		"write before the seal is acknowledged", "delivery/checkpoint.go",
		"p.inDoubt = true", "p.inDoubt = true\ne.confirmSeals(p)",
		"exactly once",
	},
	{
		"trust that a former owner stored nothing", "delivery/rebuild.go",
		"inDoubt: true", "inDoubt: false",
		"exactly once",
	},
	{
		"drain an outage into the DLQ", "dlq/policy.go",
		"p.GiveUpAfter > 0 && f.Failing >= p.GiveUpAfter", "f.Failing > p.GiveUpAfter",
		"only records at fault reach the DLQ",
	},
	{
		"blame a record when the plugin crashes on everything", "delivery/crash.go",
		"pc.soloCrashes > 0 && answers != pc.answersSeen", "pc.soloCrashes > 0",
		"only records at fault reach the DLQ|no needless stop",
	},
	{
		"leave half-full buffers to hold the budget", "delivery/dispatch.go",
		"\te.flushForMemory()\n", "",
		"no deadlock",
	},
	{
		"read on beyond the budget", "delivery/flow.go",
		"return p.pause == notPaused", "return true",
		"the memory budget",
	},
}

func TestTheSimulatorCatches(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			simulate := exec.CommandContext(t.Context(), "go", "test", "-overlay", m.plant(t, root), "-vet=off", "-count=1",
				"./test/sim", "-run", "TestSimulation", "-seeds", "50000")
			simulate.Dir = root
			output, err := simulate.CombinedOutput()
			caught := regexp.MustCompile(`seed \d+ at \S+ broken promise "(` + m.breaks + `)".*`).Find(output)
			if err == nil || caught == nil {
				t.Fatalf("the simulator did not report %s:\n%.2000s", m.breaks, output)
			}
			t.Logf("%.200s", caught)
		})
	}
}

// plant returns an overlay that has the bug. The tree itself is not touched.
func (m mutant) plant(t *testing.T, root string) string {
	path := filepath.Join(root, m.file)
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if count := strings.Count(string(source), m.correct); count != 1 {
		t.Fatalf("%s has %q %d times, not once; move the mutant to where that logic is now", m.file, m.correct, count)
	}
	write := func(name string, content []byte) string {
		name = filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	mutated := write("mutant.go", []byte(strings.Replace(string(source), m.correct, m.wrong, 1)))
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {path: mutated}})
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", overlay)
}
