package upgrade

import (
	"fmt"
	"slices"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const partitions = 4

// In a rolling upgrade either version may lead the group, and either may
// inherit the other's seals. Here the first worker leads, and the second dies.
func TestBothVersionsShareAGroup(t *testing.T) {
	t.Parallel()
	t.Run("the release leads", func(t *testing.T) { newScene(t).share(release(t), today(t, "http")) })
	t.Run("today's worker leads", func(t *testing.T) { newScene(t).share(today(t, "http"), release(t)) })
}

func (s *scene) share(leading, joining version) {
	r := newReceiver(s.T)
	c := s.connector("c", partitions, exactlyOnce, timed, decoded, r.sink())
	first, second := s.worker(leading, "", c), s.worker(joining, "", c)
	first.Start()
	awaitShare(first, partitions)

	c.produceEverywhere(good, good)
	second.Start()
	awaitShare(first, partitions/2)
	awaitShare(second, partitions/2)
	c.produceEverywhere(good, good)
	c.awaitTheEnd(first)

	r.setOutage(true)
	c.produceEverywhere(inDoubt)
	testenv.Eventually(s, "a batch in doubt on every partition", func() bool { return len(r.unansweredIDs()) == partitions })
	second.Kill()
	c.produceEverywhere(good, good)
	r.setOutage(false)
	c.awaitTheEnd(first)

	// The other direction, and in order: the leader stops, and hands over.
	second.Start()
	awaitShare(second, partitions/2)
	c.produceEverywhere(slices.Repeat([]string{good}, 20)...)
	s.stopCleanly(first)
	c.produceEverywhere(good, good)
	c.awaitTheEnd(second)

	c.wantEachOnce(r.storedIDs())
	s.want("never sent again under their batch's id", r.unansweredIDs(), nil)
}

func awaitShare(w *harness.Worker, share int) {
	w.Await("c", fmt.Sprint(share, " partitions"), func(c status.Connector) bool { return c.Ready && len(c.Partitions) == share })
}
