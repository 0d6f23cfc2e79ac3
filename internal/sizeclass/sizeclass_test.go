package sizeclass

import "testing"

func TestABufferFitsAndWastesLittle(t *testing.T) {
	capacityOf := map[int]int{}
	for size := 0; size <= Largest; size += 1 + size/50 {
		class, capacity := classOf(size)
		if capacity < size || capacity > max(size+size/4, smallest) {
			t.Fatalf("%d bytes get %d", size, capacity)
		}
		if again, same := classOf(capacity); class == 0 || again != class || same != capacity {
			t.Fatalf("%d bytes come from class %d and go back to %d", size, class, again)
		}
		if known, seen := capacityOf[class]; seen && known != capacity {
			t.Fatalf("class %d holds both %d and %d bytes", class, known, capacity)
		}
		capacityOf[class] = capacity
	}
}

func TestGetGivesTheWholeCapacityWhateverWasPutBack(t *testing.T) {
	for _, size := range []int{1000, 1024, Largest + 1, Largest + 2} {
		Put(new(make([]byte, 1, size)))
		if got := len(*Get(size + 1)); got != Capacity(size+1) {
			t.Errorf("asked for %d bytes, and got %d", size+1, got)
		}
		if got := len(*Get(size)); got != Capacity(size) {
			t.Errorf("asked for %d bytes, and got %d", size, got)
		}
	}
}
