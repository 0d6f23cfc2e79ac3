//go:build real

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
)

func underBothGuarantees(t *testing.T, partitions int, test func(s *scene, delivery string)) {
	t.Parallel()
	t.Run("at least once", func(t *testing.T) { test(newScene(t, partitions), quickRetries) })
	t.Run("exactly once", func(t *testing.T) { test(newScene(t, partitions), exactlyOnce) })
}

func hasTrouble(words string) func(status.Connector) bool {
	return func(c status.Connector) bool { return strings.Contains(strings.Join(c.Troubles, "\n"), words) }
}

func TestRealBadRecordsInASpooledBatchAreLettersAsTheyWereFetched(t *testing.T) {
	underBothGuarantees(t, 1, func(s *scene, delivery string) {
		var produced, stored, letters []string
		for n, pad := range bulky("", 0, largeBatch+1) {
			value := fmt.Sprintf(`{"n": %d,  "pad": %q}`, n, pad)
			switch n {
			case 100: // It cannot be decoded, and so never joins the batch.
				value = "{" + pad
				letters = append(letters, value)
			case 3, 400: // The sink can make no name of it.
				value = strings.Replace(value, `"n"`, `"bad"`, 1)
				letters = append(letters, value)
			default:
				stored = append(stored, fmt.Sprint(n))
			}
			produced = append(produced, value)
		}
		for _, value := range produced {
			s.kafka.Produce(&kgo.Record{Topic: s.topic, Value: []byte(value)})
		}
		w := s.start(tinyMemory, withSpool, largeBatches, delivery, withDLQ, "value: {format: json}",
			`sink: {plugin: file, config: {dir: "$DIR", format: parquet, parquet: {columns: [{name: n, type: int64, required: true}, {name: pad, type: string}]}}}`)
		s.awaitCommit(0, largeBatch+1)
		s.wantInAnyOrder("dead letters", s.deadLetters(), letters)
		if c := w.Connector("c"); c.Totals.Delivered != int64(len(stored)) || len(s.files()) != 1 {
			s.Errorf("it delivered %d records in %d files, want %d in one", c.Totals.Delivered, len(s.files()), len(stored))
		}
	})
}

func TestRealLatestPerKeyFoldsASpooledBatch(t *testing.T) {
	underBothGuarantees(t, 1, func(s *scene, delivery string) {
		var all []string
		for n, value := range bulky("v", 0, largeBatch) {
			all = append(all, fmt.Sprintf("k%d:%s", n%400, value))
		}
		s.produce(0, all...)
		s.start(tinyMemory, withSpool, toFiles, delivery, strings.Replace(largeBatches, "{", "{strategy: latest_per_key, ", 1))
		s.awaitCommit(0, largeBatch)
		s.wantFiles(all[largeBatch-400:])
	})
}

func TestRealASinkWithoutPiecesGetsBatchesThatFitInMemory(t *testing.T) {
	underBothGuarantees(t, 2, func(s *scene, delivery string) {
		a, b := bulky("a", 0, largeBatch), bulky("b", 0, largeBatch)
		a[500] = "bad"
		s.http.Refuse("bad", http.StatusBadRequest)
		s.produce(0, a...)
		s.produce(1, b...)
		w := s.start(tinyMemory, withSpool, largeBatches, delivery, withDLQ)
		c := w.Await("c", "the records read", hasRead(2*largeBatch))
		s.wantText("the notices", strings.Join(c.Notices, "\n"), "takes each batch whole")
		output, _ := w.Command("validate")
		s.wantText("validate", output, "unless the sink takes batches in pieces")
		s.stopCleanly(w)
		s.wantInAnyOrder("delivered", s.http.Lines(), slices.Concat(a[:500], a[501:], b))
		s.want("dead letters", s.deadLetters(), []string{"bad"})
		for _, batch := range s.http.Batches() {
			if len(batch)*bulkySize > 1<<20 {
				s.Errorf("a batch had %d records", len(batch))
			}
		}
	})
}

func TestRealAFullSpoolMakesSmallerFilesUntilAReloadRaisesItsLimit(t *testing.T) {
	underBothGuarantees(t, 1, func(s *scene, delivery string) {
		first, second := bulky("a", 0, largeBatch), bulky("b", 0, largeBatch)
		s.produce(0, first...)
		w := s.start(tinyMemory, "^spool: {dir: spool, limit: 1MiB}", largeBatches, toFiles, delivery)
		c := w.Await("c", "the records read", hasRead(largeBatch))
		if c.Totals.BatchesClosed[status.ClosedSpool] == 0 || c.Totals.SpoolFailures == 0 || spoolOf(w).UsedBytes > 1<<20 {
			s.Errorf("batches closed by %v, after %d failures of %+v", c.Totals.BatchesClosed, c.Totals.SpoolFailures, spoolOf(w))
		}
		w.AwaitLog("spool.limit (1.0 MiB) is reached")
		output, _ := w.Command("why")
		s.wantText("why", output, "closing early as the spool is full or failing", "raise spool.limit")

		w.Rewrite(s.config(tinyMemory, withSpool, largeBatches, toFiles, delivery))
		if output, code := w.Command("reload"); code != 0 {
			s.Fatal(output)
		}
		rest := int(s.committed(0))
		s.produce(0, second[:rest]...)
		s.awaitCommit(0, int64(rest+largeBatch))
		s.wantInAnyOrder("written", s.fileLines(), slices.Concat(first, second[:rest]))
		s.wantAFileOf(largeBatch)
	})
}

func (s *scene) wantAFileOf(records int) {
	s.Helper()
	for _, lines := range s.files() {
		if len(lines) == records {
			return
		}
	}
	s.Errorf("no file has %d records", records)
}

func TestRealAFolderThatCannotBeMadeIsAnOutage(t *testing.T) {
	s := newScene(t, 1)
	w := harness.NewWorker(t, s.kafka, s.config(tinyMemory, "^spool: {dir: obstacle/spool}", largeBatches, toFiles))
	obstacle := filepath.Join(filepath.Dir(w.Config), "obstacle")
	if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	output, _ := w.Command("validate")
	s.wantText("validate", output, "spool.dir: warning: cannot write to spool.dir ("+obstacle+"/spool): not a directory", "is valid")
	w.Start()
	s.recovers(w, "not a directory", func() error { return os.Remove(obstacle) })
}

// recovers checks that records move while the spool fails, and that files are large again once it is mended.
func (s *scene) recovers(w *harness.Worker, cause string, mend func() error) {
	all := bulky("v", 0, 4*largeBatch)
	s.produce(0, all[:largeBatch]...)
	w.Await("c", "records to move without the spool", func(c status.Connector) bool {
		return c.Totals.Read == largeBatch && c.Totals.BatchesClosed[status.ClosedSpool] > 0
	})
	w.AwaitLog(cause)
	if err := mend(); err != nil {
		s.Fatal(err)
	}
	w.Await("c", "the trouble to end", func(c status.Connector) bool { return !hasTrouble("spool")(c) })
	s.produce(0, all[largeBatch:]...)
	c := w.Await("c", "large batches", func(c status.Connector) bool {
		return c.Totals.Read == int64(len(all)) && c.Totals.Unsettled() < largeBatch
	})
	s.wantAFileOf(largeBatch)
	s.awaitCommit(0, c.Totals.Delivered)
	s.wantInAnyOrder("written", s.fileLines(), all[:c.Totals.Delivered])
	if c.Totals.Restarts > 0 {
		s.Errorf("the connector restarted %d times", c.Totals.Restarts)
	}
}

func TestRealARebalanceAndAStopDoNotFlushTheSpool(t *testing.T) {
	underBothGuarantees(t, 2, func(s *scene, delivery string) {
		a, b := bulky("a", 0, largeBatch), bulky("b", 0, largeBatch)
		s.produce(0, a[:700]...)
		s.produce(1, b[:700]...)
		keys := []string{tinyMemory, "^spool: {dir: " + s.TempDir() + "}", largeBatches, toFiles, delivery}
		first := s.start(keys...)
		first.Await("c", "both partitions to be spooled", hasSpooled(1400))
		second := s.start(keys...)
		second.Await("c", "one partition to be spooled again", hasSpooled(700))
		s.wantText("the log", first.Log(), "spooled records are not flushed")
		s.stopCleanly(first)
		second.Await("c", "both partitions to be spooled again", hasSpooled(1400))
		s.wantFiles()

		s.produce(0, a[700:]...)
		s.produce(1, b[700:]...)
		s.awaitCommit(0, largeBatch)
		s.awaitCommit(1, largeBatch)
		s.wantFiles(a, b)
	})
}

func TestRealAStopFlushesTheSpoolIfItHasTheOnlyCopy(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*scene){
		"the topic is deleted": (*scene).deleteTopic,
		"retention passes": func(s *scene) {
			var start kadm.Offsets
			start.AddOffset(s.topic, 0, 10, -1)
			if deleted, err := s.kafka.Admin().DeleteRecords(s.Context(), start); err != nil || deleted.Error() != nil {
				s.Fatal(err, deleted.Error())
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1)
			all := bulky("v", 0, 700)
			s.produce(0, all...)
			w := harness.NewWorker(t, s.kafka, s.config(tinyMemory, withSpool, largeBatches, toFiles, exactlyOnce))
			w.Env = []string{"HOLDFAST_KAFKA_METADATA_REFRESH=1h"}
			w.Start()
			w.Await("c", "the records to be spooled", hasSpooled(700))
			lose(s)
			w.Stop()
			s.wantFiles(all)
		})
	}
}

func TestRealFilesComeOutNearFileSize(t *testing.T) {
	underBothGuarantees(t, 1, func(s *scene, delivery string) {
		const fileSize = 512 << 10
		random, all := rand.New(rand.NewPCG(1, 2)), bulky("", 0, 6000)
		for n := range all {
			var noise strings.Builder
			for range 50 {
				fmt.Fprintf(&noise, "%016x", random.Uint64())
			}
			all[n] = all[n][:bulkySize-noise.Len()] + noise.String()
		}
		s.produce(0, all...)
		w := s.start(tinyMemory, withSpool, delivery, "aggregation: {file_size: 512KiB, max_wait: 10m}", `sink: {plugin: file, config: {dir: "$DIR", compression: gzip}}`)
		w.Await("c", "all but the last batch", func(c status.Connector) bool {
			return c.Totals.Read == 6000 && c.InFlightBatches == 0 && c.Totals.Unsettled() < 1300
		})
		var sizes []int64
		near := 0
		paths, _ := filepath.Glob(s.dir + "/[^.]*")
		for _, path := range paths {
			info, _ := os.Stat(path)
			if sizes = append(sizes, info.Size()); info.Size() > fileSize*9/10 {
				near++
			}
		}
		// The first few are cut before the ratio is known.
		if near < 4 || len(sizes)-near > 4 || slices.Max(sizes) > fileSize*11/10 {
			s.Errorf("the files have %v bytes", sizes)
		}
	})
}

func TestRealFileSizeIsRefusedWhereItHasNoEffect(t *testing.T) {
	s := newScene(t, 0)
	for want, keys := range map[string][]string{
		"the plugin does not report the size of files": {"aggregation: {file_size: 1MiB}"},
		"a strategy that merges":                       {"aggregation: {file_size: 1MiB, merge: 'len(records)'}", toFiles},
	} {
		output, code := harness.NewWorker(t, s.kafka, s.config(keys...)).Command("validate")
		if s.wantText("validate", output, "aggregation.file_size: has no effect", want); code != 2 {
			t.Errorf("validate exited with %d", code)
		}
	}
}

func TestRealPreviewAndReplayUseNoSpool(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "not JSON", "1")
	keys := []string{tinyMemory, withSpool, toFiles, withDLQ, "aggregation: {file_size: 16GiB, max_wait: 50ms}"}
	w := s.start(append(slices.Clone(keys), "value: {format: json}")...)
	s.awaitCommit(0, 2)
	s.stopCleanly(w)
	folder := filepath.Join(filepath.Dir(w.Config), "spool")
	if err := os.Remove(folder); err != nil {
		t.Fatal(err)
	}
	w.Rewrite(s.config(keys...))
	for _, command := range [][]string{{"preview", "c"}, {"dlq", "replay", "c"}, {"validate"}} {
		if output, code := w.Command(command...); code != 0 {
			t.Errorf("%v exited with %d: %s", command, code, output)
		}
	}
	s.wantInAnyOrder("written", s.fileLines(), []string{"not JSON", "1"})
	if _, err := os.Stat(folder); err == nil {
		t.Error("the spool's folder was made again")
	}
}
