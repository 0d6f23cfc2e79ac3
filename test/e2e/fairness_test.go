package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func TestHealthyPartitionsFlowWhenStuckOnesHaveFilledTheMemory(t *testing.T) {
	const partitions, stuck = 12, 5
	s, padding := newScene(t, partitions), strings.Repeat("x", 8<<10)
	s.http.Refuse("stuck", http.StatusServiceUnavailable)
	for partition := range int32(stuck) {
		s.produce(partition, slices.Repeat([]string{"stuck" + padding}, 600)...)
	}
	w := s.start("^memory_limit: 16MiB", "delivery: {retry: {initial: 10ms, max: 200ms}}")
	w.Await("c", "the stuck partitions to stop reading", func(c status.Connector) bool {
		return len(c.Partitions) == partitions && !slices.ContainsFunc(c.Partitions[:stuck], func(p status.Partition) bool { return p.Paused == "" })
	})

	for partition := int32(stuck); partition < partitions; partition++ {
		s.produce(partition, slices.Repeat([]string{"sound" + padding}, 140)...)
	}
	for partition := int32(stuck); partition < partitions; partition++ {
		s.awaitCommit(partition, 140)
	}
	s.wantCommit(0, 0)
}
