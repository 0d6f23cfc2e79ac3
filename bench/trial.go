package main

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// trial is one run of one arm, or the series of all its runs. It works like a
// test: the first step that fails ends it, through check or must. Other
// goroutines call fail, which ends its context with the cause.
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

// failure is what check panics with, and runArm recovers.
type failure struct{ error }

// check ends the trial if err is not nil. Only the arm's goroutine may call it.
func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// poll asks until the answer is yes.
func (t *trial) poll(every time.Duration, done func() bool) {
	for !done() {
		await(t, time.After(every))
	}
}

func await[T any](t *trial, event <-chan T) T {
	select {
	case value := <-event:
		return value
	case <-t.ctx.Done():
		panic(failure{context.Cause(t.ctx)})
	}
}

// sleep returns false if the trial ends first.
func (t *trial) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-t.ctx.Done():
		return false
	}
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
