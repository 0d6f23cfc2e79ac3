package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// A batch of largeBatch bulky records has three times the memory that these workers have.
const (
	tinyMemory   = "^memory_limit: 1MiB"
	withSpool    = "^spool: {dir: spool, limit: 64MiB}"
	largeBatch   = 750
	largeBatches = "aggregation: {max_records: 750, max_bytes: 2GiB, max_wait: 10m, group_by: [partition]}"
	bulkySize    = 4000
)

// bulky is [values], padded to bulkySize.
func bulky(prefix string, first, end int) []string {
	all := values(prefix, first, end)
	for i, value := range all {
		all[i] += strings.Repeat(" ", bulkySize-len(value))
	}
	return all
}

// files returns the lines of each finished file, by its name.
func (s *scene) files() map[string][]string {
	paths, _ := filepath.Glob(filepath.Join(s.dir, "[^.]*"))
	files := map[string][]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			s.Fatal(err)
		}
		files[filepath.Base(path)] = strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	}
	return files
}

// wantFiles checks that each file is one of these batches, and that each batch is there once.
func (s *scene) wantFiles(batches ...[]string) {
	s.Helper()
	files := s.files()
	for name, lines := range files {
		if !slices.ContainsFunc(batches, func(batch []string) bool { return slices.Equal(batch, lines) }) {
			s.Fatalf("%s has %d lines, which are no batch that was expected", name, len(lines))
		}
	}
	s.wantInAnyOrder("written", s.fileLines(), slices.Concat(batches...))
}

func spoolOf(w *harness.Worker) (spool status.Spool) {
	w.GetJSON("/v1/status", &status.Worker{Spool: &spool})
	return spool
}

func hasSpooled(records int) func(status.Connector) bool {
	return func(c status.Connector) bool {
		return c.Totals.Unsettled() >= int64(records) && c.SpooledBytes > int64(records*bulkySize*2/3)
	}
}

func TestBatchesLargerThanMemoryBecomeWholeFiles(t *testing.T) {
	s := newScene(t, 2)
	a, b := bulky("a", 0, largeBatch), bulky("b", 0, largeBatch)
	s.produce(0, a[1:]...)
	s.produce(1, b[1:]...)
	w := s.start(tinyMemory, withSpool, largeBatches, toFiles)
	if c := w.Await("c", "the records to be spooled", hasSpooled(2*largeBatch-2)); c.BufferedBytes > 2*c.MemoryLimitBytes || spoolOf(w).UsedBytes < c.SpooledBytes {
		t.Errorf("it has %d bytes in memory and %d of %+v in the spool", c.BufferedBytes, c.SpooledBytes, spoolOf(w))
	}
	s.produce(0, a[0])
	s.produce(1, b[0])
	s.awaitCommit(0, largeBatch)
	s.awaitCommit(1, largeBatch)
	s.wantFiles(append(a[1:], a[0]), append(b[1:], b[0]))
	w.Await("c", "the spool to be empty", func(c status.Connector) bool { return c.SpooledBytes == 0 && spoolOf(w).UsedBytes == 0 })
}

func TestASealedSpooledBatchIsRebuiltUnderItsID(t *testing.T) {
	s := newScene(t, 1)
	w := s.start(staticMember, tinyMemory, withSpool, largeBatches, toFiles, exactlyOnce)
	plugin := w.Await("c", "its partition", owns(1)).Instances[0].PID
	_ = syscall.Kill(plugin, syscall.SIGSTOP)
	sealed := bulky("v", 0, largeBatch)
	s.produce(0, sealed...)
	id := w.Await("c", "the write", func(c status.Connector) bool { return c.InFlightBatches == 1 }).Partitions[0].Hold.BatchID
	_, seal := s.kafka.Committed(s.group, s.topic, 0)
	w.Signal(syscall.SIGSTOP)
	_ = syscall.Kill(plugin, syscall.SIGKILL)
	w.Kill()
	if left, err := os.ReadDir(filepath.Join(filepath.Dir(w.Config), "spool")); err != nil || len(left) > 0 {
		t.Errorf("the killed worker left %v, with the error %v", left, err)
	}

	// These limits would cut other batches.
	w.Rewrite(s.config(staticMember, tinyMemory, withSpool, toFiles, exactlyOnce, "aggregation: {max_records: 7}"))
	for range 2 {
		w.Start()
		s.awaitCommit(0, largeBatch)
		s.stopCleanly(w)
		s.wantFiles(sealed)
		s.wantText("the file's name", fmt.Sprint(filepath.Glob(s.dir+"/*")), id)

		// The second time, it is as if the worker had died between the write and the commit.
		var inDoubt kadm.Offsets
		inDoubt.Add(kadm.Offset{Topic: s.topic, LeaderEpoch: -1, Metadata: seal})
		s.leaveGroup()
		if err := s.kafka.Admin().CommitAllOffsets(t.Context(), s.group, inDoubt); err != nil {
			t.Fatal(err)
		}
	}
}

// leaveGroup takes the static member out, which a stop does not.
func (s *scene) leaveGroup() {
	if _, err := s.kafka.Admin().LeaveGroup(s.Context(), kadm.LeaveGroup(s.group).InstanceIDs("one")); err != nil {
		s.Fatal(err)
	}
}
