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
	churnUntil := func(what string, size int, percent uint64) {
		testenv.Eventually(t, what, func() bool {
			for range 8 << 20 / size {
				garbage = make([]byte, size)
			}
			return percentNow() == percent
		})
	}
	Pace(30, leastHeap/2)
	churnUntil("all the room that is allowed", 128, 50)

	large := make([]byte, 64<<20)
	churnUntil("a large heap to get no more than usual", 128, 30)
	runtime.KeepAlive(large)

	churnUntil("the room to come back", 128, 50)
	churnUntil("large buffers to get no more than usual", 1<<20, 30)
}
