package ordering

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/zeebo/xxh3"
)

func TestTheTableAgreesWithAMap(t *testing.T) {
	random, got, want := rand.New(rand.NewPCG(1, 1)), newTable[string](), map[xxh3.Uint128]*Domain[string]{}
	for range 50_000 {
		// Ids whose halves differ by the same bits share a bucket, so the chains are long.
		id := xxh3.Uint128{Hi: random.Uint64N(8)}
		id.Lo = id.Hi ^ random.Uint64N(200)
		switch link := got.link(id); {
		case *link != want[id]:
			t.Fatalf("for %v it found %v, want %v", id, *link, want[id])
		case *link == nil:
			want[id] = &Domain[string]{id: id}
			got.add(link, want[id])
		case random.IntN(2) == 0:
			got.remove(*link)
			delete(want, id)
		}
	}
	listed := map[xxh3.Uint128]*Domain[string]{}
	for d := range got.all() {
		listed[d.id] = d
	}
	if !maps.Equal(listed, want) || got.count != len(want) {
		t.Errorf("it lists %d domains and counts %d, want %d", len(listed), got.count, len(want))
	}
}
