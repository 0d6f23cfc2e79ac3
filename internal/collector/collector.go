// Package collector tunes Go's garbage collector, for the worker and its plugins.
package collector

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// interval is how long a collection should wait for the one before it.
	interval = 250 * time.Millisecond
	// The rate of allocation is counted in objects of a usual size, so that a few large buffers earn no more room.
	objectSize = 80
	// leastHeap is what the runtime takes a smaller heap to be, when it applies the percentage.
	leastHeap = 4 << 20
)

// AfterEach calls do soon after each collection, and never twice at once.
func AfterEach(do func()) {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		do()
		AfterEach(do)
	}, struct{}{})
}

// Pace sets GOGC to percent, and raises it while small objects would cause many collections a
// second. The argument most bounds the garbage, in bytes, for which it is raised.
//
// A low percentage suits large batches, which are plain bytes and cost nothing to mark. But many
// small writes have a small heap of pointers and stacks, and fill it again in milliseconds.
func Pace(percent int, most uint64) {
	debug.SetGCPercent(percent)
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:objects"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"},
	}
	metrics.Read(samples)
	current, since, before := percent, time.Now(), samples[0].Value.Uint64()
	AfterEach(func() {
		// A shorter look would take a burst, such as the start's, for the rate.
		elapsed := time.Since(since)
		metrics.Read(samples)
		allocated, heap := samples[0].Value.Uint64(), samples[1].Value.Uint64()+samples[2].Value.Uint64()+samples[3].Value.Uint64()
		next := min(current, percentFor(most, heap, percent))
		if elapsed >= interval {
			wanted := float64(allocated-before) * objectSize * interval.Seconds() / elapsed.Seconds()
			next, since, before = percentFor(min(uint64(wanted), most), heap, percent), time.Now(), allocated
		}
		if next != current {
			current = next
			debug.SetGCPercent(next)
		}
	})
}

// percentFor returns the GOGC under which that much garbage gathers beside a heap.
func percentFor(garbage, heap uint64, least int) int {
	return max(int(100*garbage/max(heap, leastHeap)), least)
}
