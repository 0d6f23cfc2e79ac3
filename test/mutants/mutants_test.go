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

	"github.com/holdfast-sink/holdfast/internal/testenv"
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
		"h.letters.fresh.Push(part)", "h.Totals.DeadLettered += int64(h.Store.Settle(part))",
		"the held offset|conservation",
	},
	{
		"take a failed DLQ write for an acknowledgement", "delivery/internal/outcome/letters.go",
		"errs[index] == nil {", "errs[0] == nil || errs[index] == nil {",
		"the held offset|conservation",
	},
	{
		"accept a doubled result", "delivery/write.go",
		"if w.finished {", "if w.finished && (w.Probe || w.attempt.Batch.State() != batch.Backoff || w.attempt.Batch.ID() != w.ID || w.Seal != nil) {",
		"the held offset|conservation|max_in_flight",
	},
	{
		"leave retries out of the rate limit", "delivery/internal/dispatch/pacing.go",
		"if d.cfg.RatePer > 0 {", "if d.cfg.RatePer > 0 && (b == nil || b.History.Failures() == 0) {",
		"rate_limit",
	},
	{
		"forget to wake for the pace", "delivery/internal/dispatch/pacing.go",
		"p.deadline = due", "_ = due",
		"lag reaches zero|no starvation|no deadlock",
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
		"let a record follow its neighbour past its own key", "delivery/internal/buffering/followers.go",
		"d != nil && d.Buffer != b", "false",
		"order",
	},
	{
		"leave keys behind when a batch is sorted", "delivery/internal/batch/keys.go",
		"append(b.keys, keysOf[r]...)", "append(keysOf[r], b.keys...)",
		"order|lag reaches zero",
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
		"&& st.part.Has(batch.Repeat, batch.DeadLetter) {", "&& false {",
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
		"leave half-full buffers to hold the budget", "delivery/flow.go",
		"e.buffers.CloseForMemory(e.sealer.StuckBytes(), reason)", "reason == \"\"",
		"no deadlock|no starvation",
	},
	{
		"read on beyond the budget", "delivery/internal/budget/budget.go",
		"if b.Exhausted() {\n\t\treturn 0", "if b.Tight() {\n\t\treturn b.limit",
		"the memory budget",
	},
	{
		"take a rejected witness for a success", "delivery/internal/outcome/hold.go",
		"case isRejection(&outcome):", "case false:",
		"an outage is not drained",
	},
	{
		"never ask the witness", "delivery/internal/outcome/hold.go",
		"h.Dispatcher.AskWitness()", "",
		"bad records are not held",
	},
	{
		"let any partition take the reserve", "delivery/internal/budget/budget.go",
		"reserve/(2*b.partitions)-holds", "reserve",
		"no starvation",
	},
	{
		"keep healthy partitions in a stuck batch", "delivery/internal/batch/regroup.go",
		"if !partable(chain) {", "if true {",
		"no starvation",
	},
	{
		"seal two results of a group that the next owner cannot tell apart", "delivery/internal/merging/merging.go",
		" && !g.endless[group.Group]", "",
		"no needless stop",
	},
	{
		"send the rest of a group as whole", "delivery/internal/merging/partial.go",
		" || before == cutShort", "",
		"a partial result is marked",
	},
	{
		"settle a record that failed the merge", "delivery/internal/outcome/outcome.go",
		" && a.Payload.HasFaults():", " && false:",
		"the held offset|conservation",
	},
	{
		"count an id as seen once it is a dead letter", "delivery/internal/dedupe/dedupe.go",
		"if d.fate == batch.Done {\n\t\tids.seen.add", "if d.fate != batch.Abandoned {\n\t\tids.seen.add",
		"no loss",
	},
	{
		"trust what the spool gives back", "delivery/internal/spill/read.go",
		"xxh3.Hash(to[start:]) != at.sums[half]", "xxh3.Hash(to[start:]) == 0",
		"exactly once|no needless stop|exact bytes|panic",
	},
	{
		"list what lies within a loose run as settled", "delivery/internal/ledger/loose.go",
		"if !l.HasLoose() {", "if true {",
		"no loss",
	},
	{
		"leave a partition's spool to an owner that will repeat records", "delivery/spool.go",
		"} else if p.stream.CommitsAll() {", "} else {",
		"a hand-over repeats nothing",
	},
}

func TestTheSimulatorCatches(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			simulate := exec.CommandContext(t.Context(), "go", "test", "-overlay", m.plant(t), "-vet=off", "-count=1",
				"./test/sim", "-run", "TestSimulation", "-seeds", "50000")
			simulate.Dir = testenv.Root()
			output, err := simulate.CombinedOutput()
			caught := regexp.MustCompile(`seed \d+ at \S+ (broken promise ")?(` + m.breaks + `)[":].*`).Find(output)
			if err == nil || caught == nil {
				t.Fatalf("the simulator did not report %s:\n%.2000s", m.breaks, output)
			}
			t.Logf("%.200s", caught)
		})
	}
}

func TestTheCostTestsCatchAFullScan(t *testing.T) {
	t.Parallel()
	scan := mutant{
		file: "delivery/write.go", correct: "\te.fireTimers(now)\n",
		wrong: "\te.fireTimers(now)\nfor _, p := range e.partitions {\nfor r := range p.part.Ledger.Runs() {\n_ = r.In.Batch.State()\n}\n}\n",
	}
	// Those tests build with coverage, which ignores overlays, so this bug goes into a copy of the engine.
	root, tree := testenv.Root(), t.TempDir()
	for _, name := range []string{"go.mod", "go.sum", "aggregation", "connectors", "dlq", "internal"} {
		must(t, os.Symlink(filepath.Join(root, name), filepath.Join(tree, name)))
	}
	must(t, os.CopyFS(filepath.Join(tree, "delivery"), os.DirFS(filepath.Join(root, "delivery"))))
	must(t, os.WriteFile(filepath.Join(tree, scan.file), scan.source(t), 0o600))

	test := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-count=1", "./delivery", "-run", "TestCostDoesNotGrow")
	test.Dir = tree
	if output, _ := test.CombinedOutput(); strings.Count(string(output), "the cost grows") != 3 {
		t.Fatalf("not all three tests saw the cost grow:\n%.2000s", output)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// source returns the mutant's file with the bug in it.
func (m mutant) source(t *testing.T) []byte {
	source, err := os.ReadFile(filepath.Join(testenv.Root(), m.file))
	must(t, err)
	if count := strings.Count(string(source), m.correct); count != 1 {
		t.Fatalf("%s has %q %d times, not once; move the mutant to where that logic is now", m.file, m.correct, count)
	}
	return []byte(strings.Replace(string(source), m.correct, m.wrong, 1))
}

// plant returns an overlay that has the bug. The tree itself is not touched.
func (m mutant) plant(t *testing.T) string {
	mutated, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
	must(t, os.WriteFile(mutated, m.source(t), 0o600))
	text, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(testenv.Root(), m.file): mutated}})
	must(t, err)
	must(t, os.WriteFile(overlay, text, 0o600))
	return overlay
}
