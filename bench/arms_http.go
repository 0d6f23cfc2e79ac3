package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/status"
)

const (
	httpSink   = "./cmd/holdfast-sink-http"
	serialSink = "./bench/internal/holdfast-sink-serial"

	httpMaxWait  = 100 * time.Millisecond
	httpDelay    = 50 * time.Millisecond
	serialDelay  = 10 * time.Millisecond
	serialCount  = 4
	sendInterval = time.Millisecond
)

// httpJob is the work of sending one partition to a slow destination.
type httpJob struct {
	ordering        string
	batch, inFlight int
	times           responseTimes
	// balance, if set, asks for four instances that each write one batch at a time.
	balance string
	// fillsSlots says that the job must reach its limit of requests in flight.
	fillsSlots bool
}

func (j httpJob) destination(t *trial) *destination {
	d := newDestination(t.data.records, httpDelay, j.times, t.fail)
	if d.inKeyOrder = j.balance == ""; !d.inKeyOrder {
		d.mean = serialDelay
	}
	// Each run has its own seed, so that the range of the runs shows the effect of chance.
	d.random = rand.New(rand.NewPCG(1, uint64(t.run)))
	return d
}

func (j httpJob) startWorker(t *trial, d *destination, topic string) *worker {
	c := workerConfig{
		plugin: httpSink, topic: topic, sink: object{"config": object{"url": t.serve(d)}},
		connector: object{
			"aggregation": object{"max_records": j.batch, "max_wait": httpMaxWait.String()},
			"delivery":    object{"ordering": j.ordering, "max_in_flight": j.inFlight},
		},
	}
	if j.balance != "" {
		c.plugin, c.sink["instances"], c.sink["balance"] = serialSink, serialCount, j.balance
	}
	return t.startWorker(c)
}

// finish waits for the last record, checks how they all came, and measures.
func (j httpJob) finish(t *trial, w *worker, d *destination) sample {
	await(t, d.done)
	used := must(w.usage())
	w.awaitDelivered(d.records)
	metrics := w.scrape()
	w.finish(d.records)
	check(context.Cause(t.ctx))
	s := j.measure(t, d, used)
	maps.Copy(s, metrics.residence)
	return s
}

// measure takes the figures of a destination that has every record.
func (j httpJob) measure(t *trial, d *destination, used usage) sample {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := cost(d.records, d.last.Sub(d.first), used)
	s[inFlight], s[batchSize] = float64(d.mostInFlight), float64(d.records)/float64(d.requests)
	s[recordsSent], s[destinationP99] = float64(d.records), percentile(d.delays, 99)
	if d.slowed != nil {
		s[slowShare] = 100 * float64(d.slowed.records) / float64(d.records)
	}
	check(errors.Join(d.got.Check(t.expect(t.data, verbatim)), j.checkMode(d)))
	return s
}

func (j httpJob) checkMode(d *destination) error {
	switch {
	case d.largest > j.batch:
		return fmt.Errorf("a request had %d records, more than a batch of %d", d.largest, j.batch)
	case d.mostInFlight > j.inFlight, j.ordering == "partition" && d.mostInFlight > 1:
		return fmt.Errorf("%d requests were in flight at once, which is too many", d.mostInFlight)
	case j.ordering != "partition" && d.mostInFlight == 1, j.fillsSlots && d.mostInFlight < j.inFlight*9/10:
		return fmt.Errorf("only %d requests of %d were ever in flight at once", d.mostInFlight, j.inFlight)
	case j.balance != "" && len(d.instances) != serialCount:
		return fmt.Errorf("%d instances were used in place of %d", len(d.instances), serialCount)
	case j.balance == "round_robin" && d.slowed.records*5 < d.records:
		return fmt.Errorf("round robin gave the slow instance only %d of %d records", d.slowed.records, d.records)
	}
	return nil
}

// drain is timed from the first request to the last answer.
func (j httpJob) drain(t *trial) sample {
	d := j.destination(t)
	return j.finish(t, j.startWorker(t, d, t.data.topic()), d)
}

// atRate sends the trial's data to a new topic at a fixed rate. A record's time
// counts from when it was due, so that a delay in sending is measured too.
func (j httpJob) atRate(t *trial, perSecond float64) sample {
	t.createTopic(t.id, 1)
	t.later(func() { _, _ = t.admin.DeleteTopic(context.WithoutCancel(t.ctx), t.id) })
	producer := must(t.newClient(kgo.DefaultProduceTopic(t.id), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.Lz4Compression())))
	defer producer.Close()
	send := func(id int) {
		key, value := t.data.record(make([]byte, 0, 256), id)
		producer.Produce(t.ctx, &kgo.Record{Key: []byte(key), Value: value}, func(_ *kgo.Record, err error) {
			if err != nil {
				t.fail(err)
			}
		})
	}
	d := j.destination(t)
	d.answered = make([]time.Time, d.records)
	w := j.startWorker(t, d, t.id)
	// Record 0 is not timed: its answer shows that the worker is ready.
	send(0)
	await(t, d.started)
	began := time.Now()
	due := func(id int) time.Time {
		return began.Add(time.Duration(float64(id) / perSecond * float64(time.Second)))
	}
	for id := 1; id < d.records && t.ctx.Err() == nil; id++ {
		if early := time.Until(due(id)); early > 0 {
			time.Sleep(max(early, sendInterval))
		}
		send(id)
	}
	s := j.finish(t, w, d)
	var latencies []float64
	for id := 1; id < d.records; id++ {
		latencies = append(latencies, milliseconds(d.answered[id].Sub(due(id))))
	}
	s[offeredRate], s[drainTime] = perSecond, milliseconds(d.last.Sub(due(d.records-1)))
	delete(s, rate)
	s[endToEndP50], s[endToEndP99] = percentile(latencies, 50), percentile(latencies, 99)
	return s
}

// deadSink holds a worker against a destination that refuses everything, and
// then lets it deliver.
func deadSink(t *trial) sample {
	const quietPolls = 8
	d := newDestination(t.data.records, 0, steady, t.fail)
	d.dead.Store(true)
	w := t.startWorker(workerConfig{
		plugin: httpSink, memoryLimit: "64MiB", sink: object{"config": object{"url": t.serve(d)}},
		// Frequent retries are harder on memory, and end the outage sooner.
		connector: object{"delivery": object{"retry": object{"max": "1s"}}},
	})
	var read, quiet int64
	c := w.awaitStatus(500*time.Millisecond, func(c status.Connector) bool {
		if quiet++; c.Totals.Read != read || c.Totals.Retries == 0 {
			read, quiet = c.Totals.Read, 0
		}
		return quiet >= quietPolls
	})
	if c.Totals.Settled() > 0 || c.MemoryLimitBytes != 64<<20 || len(c.Partitions) != t.data.partitions {
		check(fmt.Errorf("%d records settled, under a limit of %d bytes, on %d partitions", c.Totals.Settled(), c.MemoryLimitBytes, len(c.Partitions)))
	}
	during := must(w.usage())
	t.checkCommitted(t.id, 0)
	d.dead.Store(false)
	await(t, d.done)
	after := must(w.usage())
	w.finish(d.records)
	d.mu.Lock()
	defer d.mu.Unlock()
	check(d.got.Check(t.expect(t.data, verbatim)))
	return sample{memory: during.peakMiB, recoveryMemory: after.peakMiB, recordsRead: float64(read)}
}
