package ordering

import (
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
)

func TestADomainReleasesOneBatchAtATimeAndIsThenForgotten(t *testing.T) {
	var memory budget.Budget
	domains := New[string](&memory)
	d := domains.Get(xxh3.HashString128("key"))
	d.Count(true, 2)
	for _, name := range []string{"second", "third"} {
		d.Queue.Push(name)
		d.Count(false, 1)
	}
	if domains.Get(xxh3.HashString128("key")) != d {
		t.Fatal("one key has two domains")
	}

	var released []string
	for _, want := range [][]string{nil, {"second"}, {"second", "third"}, {"second", "third"}} {
		d.Count(true, -1)
		domains.Touch(d)
		domains.Release(func(d *Domain[string]) {
			released = append(released, d.Queue.Pop())
			d.Count(false, -1)
			d.Count(true, 1)
		})
		if !slices.Equal(released, want) {
			t.Fatalf("it released %v, want %v", released, want)
		}
	}
	if left := slices.Collect(domains.All()); len(left) > 0 || memory.Used() != 0 {
		t.Errorf("%d domains and %d bytes are left", len(left), memory.Used())
	}
}
