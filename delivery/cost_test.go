package delivery_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// These tests need no clock, and do not take the engine's word for its cost. Each
// runs again in a copy of this test binary that counts every statement executed.

const sizeVariable = "HOLDFAST_TEST_COST_SIZE"

// expectFlatCost requires that a workload, which handles a number of records in
// proportion to size, runs as many statements for each whatever the size.
func expectFlatCost(t *testing.T, workload func(size int) *rig) {
	if size, err := strconv.Atoi(os.Getenv(sizeVariable)); err == nil {
		equal(t, "unsettled", workload(size).totals.Unsettled(), 0)
		return
	}
	t.Parallel()
	binary, profile := filepath.Join(t.TempDir(), "counted"), filepath.Join(t.TempDir(), "profile")
	run := func(command *exec.Cmd) {
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
	run(exec.Command("go", "test", "-c", "-vet=off", "-o", binary, "-covermode=count", "-coverpkg=./...,../aggregation,../dlq"))

	var costs []int
	sizes := []int{10, 300, 3000}
	for _, size := range sizes {
		command := exec.Command(binary, "-test.run=^"+t.Name()+"$", "-test.coverprofile="+profile)
		command.Env = append(os.Environ(), fmt.Sprint(sizeVariable, "=", size))
		run(command)
		costs = append(costs, statementsIn(t, profile)/size)
	}
	t.Logf("statements for each of %v: %v", sizes, costs)
	if atLeast(t, "statements", slices.Min(costs), 100); slices.Max(costs) > costs[0]*11/10 {
		t.Error("the cost grows")
	}
}

func statementsIn(t *testing.T, profile string) (sum int) {
	text, err := os.ReadFile(profile)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		var block string
		var statements, times int
		if n, _ := fmt.Sscan(line, &block, &statements, &times); n == 3 {
			sum += statements * times
		}
	}
	return sum
}

func TestCostDoesNotGrowWithWritesInFlight(t *testing.T) {
	expectFlatCost(t, func(slots int) *rig {
		r := newRig(t, ordered(delivery.ByKey), batchesOf(1), inFlight(slots))
		r.admitMany(r.assign(0, 0), 2*slots)
		writing, random := r.writes(), rand.New(rand.NewPCG(4, 4))
		equal(t, "in flight", len(writing), slots)
		for len(writing) > 0 {
			at, last := random.IntN(len(writing)), len(writing)-1
			r.answer(writing[at], wire.Delivered)
			writing[at] = writing[last]
			writing = append(writing[:last], r.writes()...)
		}
		return r
	})
}

func TestCostDoesNotGrowWithPartitions(t *testing.T) {
	expectFlatCost(t, func(partitions int) *rig {
		r := newRig(t, func(c *delivery.Config) { c.SinglePartition = true })
		for partition := range partitions {
			r.assign(int32(partition), 0)
		}
		for range 4 {
			for _, p := range r.parts {
				r.admitMany(p, 3)
				r.wait(time.Microsecond)
			}
		}
		r.run(time.Hour, takesAll)
		return r
	})
}

func TestCostDoesNotGrowWithOpenGroups(t *testing.T) {
	expectFlatCost(t, func(groups int) *rig {
		r := newRig(t, groupedByKey)
		p := r.assign(0, 0)
		for n := range 2 * groups {
			r.admit(p, fmt.Sprint(n%groups))
			r.wait(time.Microsecond)
		}
		r.expect("")
		r.run(time.Hour, takesAll)
		return r
	})
}
