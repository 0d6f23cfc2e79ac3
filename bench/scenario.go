package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// metric is a column's heading, and its key in results.json.
type metric string

const (
	rate           metric = "records/s"
	cpu            metric = "CPU ns/record"
	pluginCPU      metric = "of which plugin"
	compilerCPU    metric = "JIT, not counted"
	memory         metric = "peak MiB"
	sharedMemory   metric = "of which shared, MiB"
	recoveryMemory metric = "peak MiB, recovery included"
	drainTime      metric = "drain ms"
	files          metric = "files"
	firstDelivery  metric = "first delivery ms"
	allocations    metric = "allocations/record"
	workerAllocs   metric = "in the worker"
	pluginAllocs   metric = "in the plugin"
	inFlight       metric = "most in flight"
	batchSize      metric = "mean batch"
	slowShare      metric = "slow instance's %"
	residenceMean  metric = "residence mean ms"
	residenceP99   metric = "residence p99 ms"
	endToEndP50    metric = "end to end p50 ms"
	endToEndP99    metric = "end to end p99 ms"
	destinationP99 metric = "destination p99 ms"
	recordsRead    metric = "records read"
)

// sample is what one run of one arm measured.
type sample map[metric]float64

// scenario is one job, done by several arms.
type scenario struct {
	name, method string
	// The first `charted` columns go into the chart.
	columns []metric
	charted int
	arms    []arm
	targets []target
}

type arm struct {
	name string
	// data is in Kafka before run is called, unless it has no records.
	data dataset
	run  func(*trial) (sample, error)
}

// trial is one run of one arm. Its context ends, with the cause, when its time
// is up or one of its processes dies.
type trial struct {
	*bench
	ctx  context.Context
	fail context.CancelCauseFunc
	data dataset
	// id is unique, and names consumer groups. dir is empty at the start.
	id, dir  string
	cleanups []func()
}

func (t *trial) later(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }

func (b *bench) runScenario(ctx context.Context, s scenario) result {
	arms := make([]armResult, len(s.arms))
	for run := range b.runs {
		for i, a := range s.arms {
			if arms[i].Name = a.name; arms[i].Error != "" || ctx.Err() != nil {
				continue
			}
			log.Printf("%s: %s, run %d of %d", s.name, a.name, run+1, b.runs)
			measured, err := b.runArm(ctx, a)
			if err != nil {
				log.Printf("%s: %s FAILED: %v", s.name, a.name, err)
				arms[i].Error = err.Error()
				continue
			}
			arms[i].Runs = append(arms[i].Runs, measured)
		}
	}
	return conclude(s, arms)
}

func (b *bench) runArm(ctx context.Context, a arm) (sample, error) {
	if a.data.records > 0 {
		if err := b.ensureFilled(ctx, a.data); err != nil {
			return nil, fmt.Errorf("fill %s: %w", a.data.topic(), err)
		}
	}
	t := &trial{bench: b, data: a.data, id: "bench-" + rand.Text()[:10]}
	t.dir = filepath.Join(b.scratch, t.id)
	if err := os.Mkdir(t.dir, 0o700); err != nil {
		return nil, err
	}
	t.ctx, t.fail = context.WithCancelCause(ctx)
	limit := time.AfterFunc(b.timeout, func() { t.fail(fmt.Errorf("not done within -timeout, %v", b.timeout)) })
	defer func() {
		limit.Stop()
		t.fail(nil)
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
		_ = emptyFiles(t.dir)
	}()
	return a.run(t)
}

// settleDisk keeps earlier writes and deletions out of the timed part.
func settleDisk() { syscall.Sync() }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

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
