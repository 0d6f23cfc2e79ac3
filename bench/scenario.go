package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"
)

// metric is a column's heading, and its key in results.json.
type metric string

const (
	rate           metric = "records/s"
	offeredRate    metric = "offered records/s"
	recordsSent    metric = "records"
	cpu            metric = "CPU ns/record"
	pluginCPU      metric = "of which plugin, ns"
	compilerCPU    metric = "JIT ns, not counted"
	memory         metric = "peak MiB"
	sharedMemory   metric = "of which shared, MiB"
	recoveryMemory metric = "peak MiB, recovery included"
	drainTime      metric = "drain ms"
	files          metric = "files"
	firstDelivery  metric = "first delivery ms"
	allocations    metric = "allocations/record"
	workerAllocs   metric = "of which worker"
	pluginAllocs   metric = "of which plugin"
	inFlight       metric = "most in flight"
	batchSize      metric = "mean batch"
	slowShare      metric = "% to the slow instance"
	residenceMean  metric = "residence mean ms"
	residenceP99   metric = "residence p99 ms, at most"
	endToEndP50    metric = "end to end p50 ms"
	endToEndP99    metric = "end to end p99 ms"
	destinationP99 metric = "destination p99 ms"
	recordsRead    metric = "records read"
	spooled        metric = "most seen in the spool, MiB"
	medianFile     metric = "median file MiB"
	smallestFile   metric = "smallest MiB"
	largestFile    metric = "largest MiB"
	nearSize       metric = "within 10% of file_size"
	lastFiles      metric = "last files"
	compression    metric = "JSON ÷ stored"
	storedSize     metric = "stored MiB"
	snapshots      metric = "snapshots"
)

// sample is what one run of one arm measured.
type sample map[metric]float64

// scenario is one job, done by several arms.
type scenario struct {
	name, method string
	columns      []metric
	// charted are the columns that also go into the chart.
	charted []metric
	arms    []arm
	targets []target
	// once runs each arm only once. It is for a long job whose targets do not depend on the machine's speed.
	once bool
}

// arm is one of the programs or settings that a scenario compares.
type arm struct {
	name string
	// data is in Kafka before run is called, unless it has no records.
	data dataset
	run  func(*trial) sample
}

func (b *bench) allScenarios() []scenario {
	return slices.Concat(b.fileScenarios(), b.httpScenarios(), []scenario{b.singleScenario(), b.lockScenario()}, b.postgresScenarios(), b.lakeScenarios())
}

func (b *bench) runScenario(ctx context.Context, s scenario) (result, error) {
	arms, series, order := make([]armResult, len(s.arms)), make([]*trial, len(s.arms)), make([]int, len(s.arms))
	for i, a := range s.arms {
		t, err := b.newTrial(ctx, a.data)
		if err != nil {
			return result{}, err
		}
		defer t.end()
		arms[i].Name, series[i], order[i] = a.name, t, i
	}
	runs := b.runs
	if s.once {
		runs = 1
	}
	for run := range runs {
		for _, i := range order {
			a := s.arms[i]
			if arms[i].Error != "" {
				continue
			}
			log.Printf("%s: %s, run %d of %d", s.name, a.name, run+1, runs)
			measured, err := b.runArm(series[i], a, run)
			if ctx.Err() != nil {
				return result{}, errors.New("interrupted")
			}
			if err != nil {
				log.Printf("%s: %s FAILED: %v", s.name, a.name, err)
				arms[i].Error = err.Error()
				series[i].end()
				continue
			}
			arms[i].Runs = append(arms[i].Runs, measured)
		}
		// An arm can leave the disk slow, so no arm always follows the same one.
		slices.Reverse(order)
	}
	return conclude(s, arms), nil
}

func (b *bench) runArm(series *trial, a arm, run int) (_ sample, err error) {
	defer func() {
		switch stopped := recover().(type) {
		case nil:
		case failure:
			err = stopped.error
		default:
			panic(stopped)
		}
	}()
	if a.data.records > 0 {
		series.ensureFilled()
	}
	t := must(b.newTrial(series.ctx, a.data))
	defer t.end()
	t.series, t.run = series, run
	limit := time.AfterFunc(b.timeout, func() { t.fail(fmt.Errorf("not done within -timeout, %v", b.timeout)) })
	defer limit.Stop()
	return a.run(t), nil
}

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
