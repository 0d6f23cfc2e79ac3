package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

// spoolJob copies a topic to files that only max_records closes.
type spoolJob struct {
	batch       int
	memoryLimit string
	spool       bool
}

func (j spoolJob) holdfast(t *trial) sample {
	out := t.newFolder()
	w := t.startWorker(workerConfig{
		plugin: fileSink, memoryLimit: j.memoryLimit, spool: j.spool, sink: object{"config": object{"dir": out.dir}},
		connector: object{"aggregation": object{"max_records": j.batch, "max_bytes": "256MiB", "max_wait": "1h"}},
	})
	mostSpooled := w.watchSpool()
	s := t.measureFromStart(w.process, out)
	w.finish(t.data.records)
	if s[spooled] = mostSpooled(); j.spool && s[spooled] == 0 {
		check(errors.New("nothing was seen in the spool"))
	}
	s[files] = float64(must(checkFiles(out.dir, verbatim, j.batch, t.expect(t.data, verbatim))))
	var sizes []float64
	for _, entry := range must(os.ReadDir(out.dir)) {
		sizes = append(sizes, mebibytes(must(entry.Info()).Size()))
	}
	s.addSizes(sizes)
	return s
}

func (s sample) addSizes(mebibytes []float64) {
	sizes := spreadOf(mebibytes)
	s[medianFile], s[smallestFile], s[largestFile] = sizes.Median, sizes.Min, sizes.Max
}

// groupsJob sorts a topic into files by the last digits of a random field.
type groupsJob struct{ groups int }

func (j groupsJob) holdfast(t *trial) sample {
	dir := filepath.Join(t.dir, "out")
	w := t.startWorker(workerConfig{
		plugin: fileSink, spool: true, sink: object{"config": object{"dir": dir, "name": "{batch_id}.{ext}"}},
		connector: object{"value": object{"format": "json"}, "aggregation": object{
			"group_by":    []object{{"expr": fmt.Sprintf("value.cents %% %d", j.groups)}},
			"max_records": 1_000_000, "max_bytes": "256MiB", "max_idle": "5s",
		}},
	})
	s := w.measureUntil(w.committedAll)
	var (
		got   tally.Tally
		sizes []float64
	)
	for _, entry := range must(os.ReadDir(dir)) {
		text := must(os.ReadFile(filepath.Join(dir, entry.Name())))
		check(j.checkOneGroup(text))
		got.Merge(tallyLines(text, verbatim))
		sizes = append(sizes, mebibytes(int64(len(text))))
	}
	check(got.Check(t.expect(t.data, verbatim)))
	s[files] = float64(len(sizes))
	s.addSizes(sizes)
	return s
}

func (j groupsJob) checkOneGroup(file []byte) error {
	seen := map[int]bool{}
	for line := range bytes.Lines(file) {
		_, rest, _ := bytes.Cut(line, []byte(`"cents":`))
		digits, _, _ := bytes.Cut(rest, []byte(","))
		cents, err := strconv.Atoi(string(digits))
		if err != nil {
			return fmt.Errorf("a file holds %q", line)
		}
		seen[cents%j.groups] = true
	}
	if len(seen) != 1 {
		return fmt.Errorf("a file holds %d groups", len(seen))
	}
	return nil
}
