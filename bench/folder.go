package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

// folder is where an arm writes its files. Each channel gives the time at which
// that much of the data had arrived.
type folder struct {
	dir                 string
	first, quarter, all chan time.Time
}

// newFolder follows progress by the offsets in the files' names, without
// opening them.
func (t *trial) newFolder() *folder {
	dir := must(os.MkdirTemp(t.dir, "out"))
	f := &folder{dir, make(chan time.Time, 1), make(chan time.Time, 1), make(chan time.Time, 1)}
	arrived := 0
	check(t.watchRenames(dir, func(name string) {
		count, err := recordsNamed(name)
		if err != nil {
			t.fail(err)
		}
		passes := func(mark int, event chan time.Time) {
			if arrived < mark && arrived+count >= mark {
				event <- time.Now()
			}
		}
		passes(1, f.first)
		passes(t.data.records/4, f.quarter)
		passes(t.data.records, f.all)
		arrived += count
	}))
	return f
}

// recordsNamed reads a name of the form TOPIC-PARTITION-FIRST-LAST-ANYTHING.
func recordsNamed(name string) (int, error) {
	if parts := strings.Split(name, "-"); len(parts) == 5 {
		first, firstErr := strconv.Atoi(parts[2])
		last, lastErr := strconv.Atoi(parts[3])
		if firstErr == nil && lastErr == nil && first <= last {
			return last - first + 1, nil
		}
	}
	return 0, fmt.Errorf("the name %q holds no offsets", name)
}

// checkFiles fails unless dir holds each record once, in the given form, in
// finished and synced files of at most batch records. It returns how many files
// there are.
func checkFiles(dir string, f form, batch int, want tally.Tally) (int, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return 0, err
	}
	var (
		got     tally.Tally
		content bytes.Buffer
	)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			return 0, fmt.Errorf("%s was never finished", entry.Name())
		}
		file, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			return 0, err
		}
		content.Reset()
		_, err = io.Copy(&content, file)
		dirty := dirtyPages(file)
		if file.Close(); err != nil {
			return 0, err
		}
		if dirty > 0 {
			return 0, fmt.Errorf("%s was not synced", entry.Name())
		}
		lines := tallyLines(content.Bytes(), f)
		if lines.Count > batch {
			return 0, fmt.Errorf("%s has %d records, more than a batch of %d", entry.Name(), lines.Count, batch)
		}
		// The timing relies on the offsets in the names, so they must be true. Merged records span more offsets.
		if named, _ := recordsNamed(entry.Name()); named != lines.Count && mergeRules[f] == "" {
			return 0, fmt.Errorf("%s has %d records, which its name does not say", entry.Name(), lines.Count)
		}
		got.Merge(lines)
	}
	return len(entries), got.Check(want)
}

func tallyLines(text []byte, f form) (sum tally.Tally) {
	for line := range bytes.Lines(text) {
		f.add(&sum, bytes.TrimSuffix(line, []byte("\n")))
	}
	return sum
}
