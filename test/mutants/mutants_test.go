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
		"settle on buffering", "delivery/internal/sealer/commit.go",
		"held := st.part.Ledger.Held()", "held := st.part.Ledger.Held()\nif st.part.Oldest().State() == batch.Open {\nheld = st.part.Ledger.Position()\n}",
		"the held offset",
	},
	{
		"commit before the DLQ's acknowledgement", "delivery/internal/outcome/letters.go",
		"h.letters.Push(letters)", "h.Totals.DeadLettered += int64(h.Store.Settle(letters))",
		"the held offset|conservation",
	},
	{
		"take a failed DLQ write for an acknowledgement", "delivery/internal/outcome/letters.go",
		"if errs[index] == nil {", "if errs[0] == nil || errs[index] == nil {",
		"the held offset|conservation",
	},
	{
		"accept a doubled result", "delivery/write.go",
		"if w.finished {", "if w.finished && (w.Probe || w.attempt.Batch.State() != batch.Backoff || w.attempt.Batch.ID() != w.ID || w.Seal != nil) {",
		"the held offset|conservation|max_in_flight",
	},
	{
		"accept a stale answer to a commit", "delivery/internal/sealer/commit.go",
		" || c.Serial != st.serial", "",
		"exactly once",
	},
	{
		"keep a lost partition's buffers", "delivery/partition.go",
		"\te.Halt(now, parts...)\n", "",
		"a former owner changes nothing|conservation",
	},
	{
		"release a key early", "delivery/internal/batch/batch.go",
		"return s <= Backoff", "return s < Backoff",
		"order",
	},
	{
		"retry a record without the later ones of its key", "delivery/internal/outcome/outcome.go",
		"(final[i] == nil || again[d])", "final[i] == nil",
		"the held offset|conservation",
	},
	{
		"cut the settled offsets towards loss", "delivery/internal/sealer/commit.go",
		"return settled[:keep]", "if keep > 0 {\nsettled[keep-1].Last = settled.Last()\n}\nreturn settled[:keep]",
		"no loss",
	},
	{
		"remember records beyond a pending dead letter", "delivery/internal/sealer/commit.go",
		"r.In.Batch.State() == batch.DeadLetter &&", "false &&",
		"the final state",
	},
	{
		"write before the seal is acknowledged", "delivery/internal/sealer/commit.go",
		"st.unanswered = true", "st.unanswered = true\nst.confirmSeals()",
		"exactly once",
	},
	{
		"trust that a former owner stored nothing", "delivery/internal/sealer/restore.go",
		"inDoubt: true", "inDoubt: false",
		"exactly once",
	},
	{
		"drain an outage into the DLQ", "dlq/policy.go",
		"p.GiveUpAfter > 0 && f.Failing >= p.GiveUpAfter", "f.Failing > p.GiveUpAfter",
		"only records at fault reach the DLQ",
	},
	{
		"blame a record when the plugin crashes on everything", "delivery/internal/fault/history.go",
		"h.crashesAlone > 0 && answers != h.answers", "h.crashesAlone > 0",
		"only records at fault reach the DLQ|no needless stop",
	},
	{
		"leave half-full buffers to hold the budget", "delivery/write.go",
		"\te.buffers.CloseForMemory()\n", "",
		"no deadlock",
	},
	{
		"read on beyond the budget", "delivery/flow.go",
		"return reason == budget.Running", "return true",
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

func TestTheCostTestsCatchAFullScan(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	scan := mutant{
		file: "delivery/write.go", correct: "\te.fireTimers(now)\n",
		wrong: "\te.fireTimers(now)\nfor _, p := range e.partitions {\nfor r := range p.part.Ledger.Runs() {\n_ = r.In.Batch.State()\n}\n}\n",
	}
	test := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-count=1", "./delivery", "-run", "TestCostDoesNotGrow")
	// The flag must also reach the build that those tests start.
	test.Dir, test.Env = root, append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+scan.plant(t, root))
	if output, _ := test.CombinedOutput(); strings.Count(string(output), "the cost grows") != 3 {
		t.Fatalf("not all three tests saw the cost grow:\n%.2000s", output)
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
