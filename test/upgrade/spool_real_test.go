//go:build real

package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// A batch of these records has three times the memory of a worker with a spool.
const (
	spooling     = "memory_limit: 1MiB\nspool: {dir: spool}\n"
	largeBatch   = 750
	largeBatches = "aggregation: {max_records: 750, max_bytes: 1GiB, max_wait: 10m}"
)

func (s *scene) bulkyConnector(dir string) *connector {
	c := s.connector("c", 1, exactlyOnce, decoded, largeBatches, fmt.Sprintf("sink: {plugin: file, config: {dir: %q}}", dir))
	c.encode = func(id string) []byte {
		return fmt.Appendf(nil, `{"id": %q, "pad": %q}`, id, strings.Repeat("x", 4000))
	}
	return c
}

func (s *scene) idsInFiles(dir string) (names, ids []string) {
	names, _ = filepath.Glob(filepath.Join(dir, "[^.]*"))
	for _, name := range names {
		text, err := os.ReadFile(name)
		s.must(err)
		ids = append(ids, idsIn(string(text))...)
	}
	return names, ids
}

// killWithASeal leaves a large batch sealed and unwritten, and returns its id.
func (c *connector) killWithASeal(w *harness.Worker) string {
	plugin := w.Await("c", "its partition", func(c status.Connector) bool { return c.Ready && len(c.Partitions) == 1 }).Instances[0].PID
	c.must(syscall.Kill(plugin, syscall.SIGSTOP))
	c.produce(0, slices.Repeat([]string{good}, largeBatch)...)
	id := w.Await("c", "the write", func(c status.Connector) bool { return c.InFlightBatches == 1 }).Partitions[0].Hold.BatchID
	w.Signal(syscall.SIGSTOP)
	c.must(syscall.Kill(plugin, syscall.SIGKILL))
	w.Kill()
	return id
}

func TestRealLargeSealsPassBetweenTheReleaseAndASpool(t *testing.T) {
	t.Parallel()
	pass := func(s *scene, from version, fromKeys string, to version, toKeys string) {
		dir := s.TempDir()
		c := s.bulkyConnector(dir)
		first, second := s.worker(from, fromKeys, c), s.worker(to, toKeys, c)
		first.Start()
		id := c.killWithASeal(first)
		second.Start()
		c.awaitTheEnd(second)
		names, ids := s.idsInFiles(dir)
		if c.wantEachOnce(ids); len(names) != 1 || !strings.Contains(names[0], id) {
			s.Errorf("the batch %s became %v", id, names)
		}
	}
	t.Run("to the release", func(t *testing.T) {
		pass(newScene(t), today(t, "file"), staticMember+spooling, release(t), staticMember)
	})
	t.Run("from the release", func(t *testing.T) {
		upgrades(t, []string{"file"}, func(s *scene, next version) { pass(s, release(s.T), staticMember, next, staticMember+spooling) })
	})
}

func TestRealTheReleasesPluginGetsWholeBatchesFromASpool(t *testing.T) {
	s, dir := newScene(t), t.TempDir()
	c := s.bulkyConnector(dir)
	c.produce(0, slices.Repeat([]string{good}, largeBatch)...)
	w := s.worker(version{today(t).holdfast, release(t).plugins}, spooling, c)
	w.Start()
	w.Await("c", "the records read", func(c status.Connector) bool { return c.Totals.Read == largeBatch })
	s.stopCleanly(w)
	names, ids := s.idsInFiles(dir)
	if c.wantEachOnce(ids); len(names) < 4 {
		t.Errorf("3 MB went through 1 MiB of memory in %d batches", len(names))
	}
}
