package collector

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

var garbage []byte

func percentNow() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestOnlyASmallAndBusyHeapGetsMoreRoom(t *testing.T) {
	churnUntil := func(what string, percent uint64) {
		testenv.Eventually(t, what, func() bool {
			for range 64 {
				garbage = make([]byte, 64<<10)
			}
			return percentNow() == percent
		})
	}
	Pace(30, 2*leastHeap)
	churnUntil("all the room that is allowed", 200)

	large := make([]byte, 64<<20)
	churnUntil("a large heap to get no more than usual", 30)
	runtime.KeepAlive(large)

	churnUntil("the room to come back", 200)
	testenv.Eventually(t, "a quiet heap to get no more than usual", func() bool {
		runtime.GC()
		return percentNow() == 30
	})
}
