package e2e

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/status"
)

func TestABacklogAtASlowSinkShutsNoPartitionOut(t *testing.T) {
	s := newScene(t, 3)
	answer := make(chan struct{})
	s.http.Answer(func([]string) int { <-answer; return 200 })
	t.Cleanup(func() { close(answer) })
	s.produce(0, values("busy", 0, 100)...)
	w := s.start("delivery: {ordering: none, max_in_flight: 1, timeout: 1h}", "aggregation: {max_records: 1}")
	w.Await("c", "the backlog to be read", hasRead(100))

	var incompressible strings.Builder
	for incompressible.Len() < 200<<10 {
		incompressible.WriteString(rand.Text())
	}
	s.produce(1, "small")
	s.produce(2, incompressible.String())
	w.Await("c", "both newcomers to hold their offsets, and say why", func(c status.Connector) bool {
		return len(c.Partitions) == 3 && c.Partitions[1].Hold != nil && c.Partitions[2].Hold != nil
	})
	w.Kill()
}
