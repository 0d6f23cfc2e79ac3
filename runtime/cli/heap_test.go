package cli

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestHeapLimitStaysAboveTheLiveHeap(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	defer plannedHeap.Store(plannedHeap.Swap(1 << 20))
	live := make([]byte, 64<<20)
	runtime.GC()
	if setHeapLimit(); debug.SetMemoryLimit(-1) < int64(len(live))+leastHeadroom {
		t.Errorf("the limit is %d", debug.SetMemoryLimit(-1))
	}
	runtime.KeepAlive(live)

	plannedHeap.Store(1 << 40)
	if setHeapLimit(); debug.SetMemoryLimit(-1) != 1<<40 {
		t.Errorf("the limit is %d, not the planned one", debug.SetMemoryLimit(-1))
	}
}
