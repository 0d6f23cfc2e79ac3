package cli

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/collector"
)

const (
	// What the worker and each connector need beside their records.
	workerAllowance    = 32 << 20
	connectorAllowance = 512 << 10
	// leastHeadroom is the garbage that may always gather between two collections.
	leastHeadroom = 16 << 20
	// gcPercent is low because the heap is mostly plain bytes, which cost nothing to mark.
	gcPercent = 30
)

var (
	plannedHeap       atomic.Int64
	pacing, following sync.Once
)

// boundHeap tunes the garbage collector. By default the heap would grow to twice its live data,
// which is twice memory_limit when the buffers are full.
func boundHeap(cfg *config.Config) {
	if os.Getenv("GOGC") == "" {
		pacing.Do(func() { collector.Pace(gcPercent, leastHeadroom) })
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		plannedHeap.Store(int64(cfg.MemoryLimit+cfg.MemoryLimit/4) + workerAllowance + connectorAllowance*int64(len(cfg.Connectors)))
		setHeapLimit()
		following.Do(func() { collector.AfterEach(setHeapLimit) })
	}
}

// setHeapLimit keeps the limit above the memory in use. Below that, the collector would run
// without a pause and free nothing.
func setHeapLimit() {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	live, overhead := bytes(0), bytes(1)-bytes(2)-bytes(3)-bytes(4)
	// The collector aims 3% below its limit.
	debug.SetMemoryLimit(max(plannedHeap.Load(), overhead+live+live/16+leastHeadroom))
}
