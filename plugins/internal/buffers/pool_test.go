package buffers

import "testing"

func TestEveryLengthHasAClassThatFitsItClosely(t *testing.T) {
	capacities := map[int]int{}
	for length := 0; length <= MaxPooled; length += 1 + length/1000 {
		class, capacity := classOf(length)
		if again, _ := classOf(capacity); capacity < length || capacity > max(256, length+length/4) || class >= len(classes) || again != class {
			t.Fatalf("length %d has class %d of capacity %d", length, class, capacity)
		}
		if known, seen := capacities[class]; seen && known != capacity {
			t.Fatalf("class %d has capacities %d and %d", class, known, capacity)
		}
		capacities[class] = capacity
	}
	if len(capacities) != len(classes) {
		t.Errorf("%d of %d classes are used", len(capacities), len(classes))
	}
}
