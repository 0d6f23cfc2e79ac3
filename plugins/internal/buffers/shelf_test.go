package buffers

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAShelfIsBoundedInSizeAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shelf Shelf[int]
		for size := 1 << 20; size <= 32<<20; size += 1 << 20 {
			shelf.Put(&size, size)
		}
		if shelf.bytes > maxShelvedBytes || shelf.Take(MaxPooled+1, 1<<30) != nil {
			t.Errorf("%d bytes are kept", shelf.bytes)
		}
		for _, size := range []int{300, 100, 200} {
			shelf.Put(&size, size)
		}
		if got := shelf.Take(101, 1000); got == nil || *got != 200 || shelf.Take(101, 299) != nil {
			t.Error("the closest fit was not taken, once")
		}
		time.Sleep(2 * shelfLife)
		if shelf.Take(0, 1<<30) != nil {
			t.Error("an idle item was kept")
		}
	})
}
