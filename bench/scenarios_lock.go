package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const (
	lockTime metric = "ns/record under the lock"
	// A worker admits about this many of these records at once, and fetches about a megabyte for a partition.
	slabRecords, slabsInFetch = 250, 16
	lockRounds                = 3
)

func (b *bench) lockScenario() scenario {
	const atOnce, distinct, lag = "by key, distinct, answered at once", "by key, distinct", 10_000
	data := b.sized(dataset{smallJSON, uniform, 500_000, 8}, slabRecords)
	skewed := data
	skewed.keys = zipf
	byKey := delivery.Config{Ordering: delivery.ByKey}
	byCountry := delivery.Config{GroupBy: []aggregation.Dimension{aggregation.ByField(rawjson.Path{"country"}.Find)}}
	return scenario{
		name: "lock", columns: []metric{lockTime, batchSize},
		method: commas(lockRounds*data.records) + " records as in bytes go through the engine alone, in default batches. " +
			"The time is that of the calls which a worker makes under the connector's lock, so it bounds one connector's rate however many cores it has. " +
			"Unless an arm says otherwise, a write is answered once 10,000 more records have been read, as by a sink that takes 1 ms at the target's rate. " +
			"A slow sink answers only when nothing more may be read.",
		arms: []arm{
			{name: "by partition", run: lockJob{data: data, lag: lag}.run},
			{name: atOnce, run: lockJob{config: byKey, data: data, distinctKeys: true}.run},
			{name: distinct, run: lockJob{config: byKey, data: data, distinctKeys: true, lag: lag}.run},
			{name: "by key, 100,000 uniform", run: lockJob{config: byKey, data: data, lag: lag}.run},
			{name: "by key, 100,000 uniform, slow sink", run: lockJob{config: byKey, data: data, lag: data.records}.run},
			{name: "by key, Zipf", run: lockJob{config: byKey, data: skewed, lag: lag}.run},
			{name: "12 groups by a field", run: lockJob{config: byCountry, data: data, lag: lag}.run},
			{name: "latest_per_key, Zipf", run: lockJob{config: delivery.Config{Strategy: aggregation.LatestPerKey{}}, data: skewed, lag: lag}.run},
		},
		targets: []target{figure(lockTime, atOnce).atMost(100), figure(lockTime, distinct).atMost(100)},
	}
}

type lockJob struct {
	config       delivery.Config
	data         dataset
	distinctKeys bool
	// lag is how many records are read between a write and its answer.
	lag int
}

// slabs returns a partition's records, packed as a reader packs them.
func (j lockJob) slabs(partition int) (slabs [][]byte) {
	var frame []byte
	record := connectors.Record{Topic: j.data.topic(), SourceTopic: j.data.topic(), Partition: int32(partition)}
	for id := partition; id < j.data.records; id += j.data.partitions {
		var key string
		if key, record.Value = j.data.record(record.Value[:0], id); j.distinctKeys {
			key = "c" + strconv.Itoa(id)
		}
		record.Key = []byte(key)
		frame = delivery.AppendRecord(frame, &record)
		if record.Offset++; record.Offset%slabRecords == 0 {
			slabs, frame = append(slabs, slices.Clone(frame)), frame[:0]
		}
	}
	return slabs
}

// run sends the same records several times over, as making them takes longest.
func (j lockJob) run(t *trial) sample {
	slabs := make([][][]byte, j.data.partitions)
	for i := range slabs {
		slabs[i] = j.slabs(i)
	}
	j.config.Totals, j.config.Limits.MaxWait, j.config.LazyIDs = delivery.NewTotals(), 100*time.Millisecond, true
	e := &timedEngine{Engine: delivery.New(j.config, time.Now()), totals: j.config.Totals}
	for range lockRounds {
		j.round(t, e, slabs)
	}
	records := lockRounds * j.data.records
	if check(e.Err()); e.totals.Delivered+e.totals.Replaced != int64(records) {
		check(fmt.Errorf("%d records were delivered or replaced, of %d", e.totals.Delivered+e.totals.Replaced, records))
	}
	return sample{lockTime: float64(e.held.Nanoseconds()) / float64(records), batchSize: float64(records) / float64(e.writes)}
}

func (j lockJob) round(t *trial, e *timedEngine, slabs [][][]byte) {
	parts, read := make([]*delivery.Partition, len(slabs)), make([]int, len(slabs))
	for i := range parts {
		parts[i] = e.Assign(time.Now(), delivery.Assignment{TopicPartition: connectors.TopicPartition{Topic: j.data.topic(), Partition: int32(i)}})
		defer func() { e.Drop(time.Now(), parts[i]) }()
	}
	var in delivery.Intake
	for end := e.totals.Read + int64(j.data.records); (e.totals.Read < end || e.totals.Unsettled() > 0) && t.ctx.Err() == nil; {
		before := e.totals.Read
		for i, p := range parts {
			for fetched := min(read[i]+slabsInFetch, len(slabs[i])); read[i] < fetched && e.Wants(p); {
				in.Frame, in.Fetched = append(in.Frame[:0], slabs[i][read[i]]...), time.Now()
				read[i]++
				in.Position = int64(read[i] * slabRecords)
				e.Hash(&in)
				e.locked(func(now time.Time) { e.Admit(now, p, &in); e.Wants(p) })
				for len(e.writing) > 0 && e.writing[0].readBefore+int64(j.lag) <= e.totals.Read {
					e.answerOldest()
				}
			}
		}
		if e.totals.Read == before {
			e.answerOldest()
		}
	}
}

// timedEngine makes a worker's calls, and sums the time of those that would hold its lock.
type timedEngine struct {
	*delivery.Engine
	totals  *delivery.Totals
	held    time.Duration
	writing []startedWrite
	writes  int
}

type startedWrite struct {
	*delivery.Write
	readBefore int64
}

func (e *timedEngine) locked(change func(now time.Time)) {
	now, started := time.Now(), len(e.writing)
	change(now)
	for w := e.NextWrite(now); w != nil; w = e.NextWrite(now) {
		w.DescribeLogs(func(connectors.TopicPartition) (int64, bool) { return 0, true })
		w.Halted()
		e.writing, e.writes = append(e.writing, startedWrite{w, e.totals.Read}), e.writes+1
	}
	for e.NextResumed() != nil { // a round asks every partition anyway
	}
	e.held += time.Since(now)
	for _, w := range e.writing[started:] {
		w.Identify()
	}
}

// answerOldest ends one write or, with none in flight, waits for a buffer to close.
func (e *timedEngine) answerOldest() {
	if len(e.writing) == 0 {
		due, _ := e.Deadline()
		time.Sleep(time.Until(due))
		e.locked(func(time.Time) {})
		return
	}
	w := e.writing[0].Write
	e.writing = e.writing[1:]
	e.locked(func(now time.Time) { e.Finish(now, w, wire.Result{Outcome: wire.Outcome{Verdict: wire.Delivered}}) })
}
