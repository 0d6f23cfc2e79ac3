package sim

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seedCount = flag.Uint64("seeds", 2000, "how many seeds to run")
	firstSeed = flag.Uint64("from", 1, "the first seed")
	seedStep  = flag.Uint64("step", 1, "the distance between seeds; -from 2 -step 4 runs only those that close by content, merge or dedupe, and -from 4 -step 4 those with a spool")
	oneSeed   = flag.Uint64("seed", 0, "replay this seed alone, with a trace")
	failures  = flag.Int64("failures", 1, "stop after this many seeds have failed")
)

// seedsForCoverage is enough for the rarest event to occur many times.
const seedsForCoverage = 2000

// These reach cases that are too rare for a short run: a group whose middle an earlier owner
// delivered, a held offset that only a skip beyond it moves, and order across a hand-over in the midst of a rejection.
func TestSeedsThatFoundBugs(t *testing.T) {
	for _, seed := range []uint64{8658, 64499, 249975, 466381, 625157} {
		if err := simulate(seed, coverage{}, nil); err != nil {
			t.Error(err)
		}
	}
}

func TestSimulation(t *testing.T) {
	if *oneSeed != 0 {
		if err := simulate(*oneSeed, coverage{}, os.Stdout); err != nil {
			t.Fatal(err)
		}
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // the live heap is tiny

	var (
		next    atomic.Uint64
		failed  atomic.Int64
		running sync.WaitGroup
		seen    = make([]coverage, runtime.GOMAXPROCS(0))
	)
	for i := range seen {
		seen[i] = coverage{}
		running.Go(func() {
			for n := next.Add(1); n <= *seedCount && failed.Load() < *failures; n = next.Add(1) {
				seed := *firstSeed + (n-1)**seedStep
				if err := simulate(seed, seen[i], nil); err != nil {
					failed.Add(1)
					t.Errorf("%v\nreplay: go test ./test/sim -run TestSimulation -seed %d", err, seed)
				}
			}
		})
	}
	running.Wait()
	if !t.Failed() && *seedCount >= seedsForCoverage {
		checkCoverage(t, seen)
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(20) {
		var first, second digestWriter
		if simulate(seed, coverage{}, &first) != nil || simulate(seed, coverage{}, &second) != nil || first != second {
			t.Fatalf("seed %d failed, or gave two traces", seed)
		}
	}
}

type digestWriter uint64

func (d *digestWriter) Write(text []byte) (int, error) {
	for _, b := range text {
		*d = *d*1099511628211 + digestWriter(b)
	}
	return len(text), nil
}

// coverage counts events, so that a simulator that does nothing cannot pass.
type coverage map[string]int

const rareStop = "stopped for a metadata limit that has room for a seal"

var requiredEvents = []string{
	"revoked", "halted with records left", "lost", "worker crashed", "worker frozen", "former owner wrote", "former owner fenced",
	"result for a dropped partition", "doubled result", "doubled DLQ answer", "doubled commit answer",
	"commit failed", "commit landed unanswered", "metadata too large", "map cut", "map as bitmap", "record remembered",
	"outage", "crash on everything", "fatal", "failed after writing", "marked for retry", "rejected with some written", "went again for order",
	"batch split", "record replaced", "probe", "compacted", "DLQ failed", "DLQ failed in part", "stopped without a DLQ",
	"holdfast.Undecodable", "holdfast.Rejected", "holdfast.CrashedPlugin", "holdfast.GaveUp", "holdfast.Skipped", "replaced record in the DLQ", "skip pending",
	"paused for memory", "paused for read_ahead", "paused for metadata", "read to the end without max_wait", "every slot in use",
	"rejected in a spell", "spell began in mid-batch", "outage proved", "held without a witness", "hold released", "drained by a spell", "healthy beside stuck", "read from the reserve",
	"seal restored", "repeat known by id", "repeat known by floor",
	"closed by content", "closed by close_when", "closed by max_idle", "closed by memory", "closed by metadata", "closed by drain",
	"groups shared a write", "partial result", "merged group restored", "holdfast.MergeFailed",
	"repeat dropped", "repeat settled with its first", "repeat in the DLQ", "repeat took its first's place", "id forgotten",
	"written in pieces", "batch larger than memory", "seal rebuilt in the spool", "probe from the spool", "shed",
	"spool full", "spool failed", "spool damaged", "paused for spool",
	"rate limit reached", "limit for growing", "limit for refusals", "limit for ceiling",
}

func checkCoverage(t *testing.T, parts []coverage) {
	total := coverage{}
	for _, part := range parts {
		for event, count := range part {
			total[event] += count
		}
	}
	for _, event := range requiredEvents {
		if total[event] == 0 {
			t.Errorf("no seed met %q", event)
		}
	}
	if stops := total[rareStop]; uint64(stops) > *seedCount/500 {
		t.Errorf("%d seeds %s", stops, rareStop)
	}
	t.Log(fmt.Sprint(total))
}
