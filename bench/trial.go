package main

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// trial is one run of one arm, or the series of all its runs. Its context ends,
// with the cause, when its time is up or one of its processes dies.
type trial struct {
	*bench
	ctx  context.Context
	fail context.CancelCauseFunc
	data dataset
	// id is unique, and names consumer groups. dir is empty at the start.
	id, dir  string
	cleanups []func()

	// A run has a number, from 0, and belongs to a series.
	run    int
	series *trial
	// A series keeps one Connect for all its runs.
	warmConnect *connectWorker
}

func (b *bench) newTrial(ctx context.Context, data dataset) (*trial, error) {
	t := &trial{bench: b, data: data, id: "bench-" + rand.Text()[:10]}
	t.dir = filepath.Join(b.scratch, t.id)
	if err := os.Mkdir(t.dir, 0o700); err != nil {
		return nil, err
	}
	t.ctx, t.fail = context.WithCancelCause(ctx)
	return t, nil
}

func (t *trial) later(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }

// end may be called twice.
func (t *trial) end() {
	t.fail(nil)
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	t.cleanups = nil
	_ = emptyFiles(t.dir)
}

// settleDisk keeps earlier writes and deletions out of the timed part.
func settleDisk() { syscall.Sync() }

// emptyFiles frees a run's disk space, and leaves its files to be deleted when
// the benchmark ends. For a minute after a deletion, ext4 with no journal steps
// over each freed inode at every creation, which would tax the next run.
func emptyFiles(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return os.Truncate(path, 0)
	})
}
