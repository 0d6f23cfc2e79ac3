package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// singleScenario measures what a write costs apart from its records.
func (b *bench) singleScenario() scenario {
	s := scenario{
		name: "single", columns: []metric{cpu, pluginCPU, rate, recordsSent, memory},
		method: "One partition goes to an HTTP destination that answers at once, in batches of one, in key order. CPU counts from the process's start. " +
			"The bare client is net/http posting the same bodies from memory, with no Kafka, ordering or timeout. " +
			"With one in flight, each process sleeps and wakes for every record.",
	}
	add := func(slots, records int) (ours, bare string) {
		job, data := httpJob{ordering: "key", batch: 1, inFlight: slots}, b.onePartition(uniform, records, 400)
		ours, bare = fmt.Sprintf("holdfast, %d in flight", slots), fmt.Sprintf("bare client, %d in flight", slots)
		s.arms = append(s.arms, arm{ours, data, job.single}, arm{bare, data, job.bareClient})
		return ours, bare
	}
	many, bareMany := add(200, 100_000)
	one, bareOne := add(1, 12_000)
	s.targets = []target{figure(cpu, many).atMost(80_000), ratio(cpu, many, bareMany), ratio(cpu, one, bareOne)}
	return s
}

func (j httpJob) single(t *trial) sample {
	d := newDestination(t.data.records, 0, steady, t.fail)
	d.inKeyOrder = true
	w := j.startWorker(t, d, t.data.topic())
	s := t.measureSingles(w.process, d)
	w.finish(d.records)
	check(context.Cause(t.ctx))
	return s
}

func (j httpJob) bareClient(t *trial) sample {
	var lines []byte
	for id := range t.data.records {
		_, value := t.data.record(nil, id)
		lines = append(append(lines, value...), '\n')
	}
	path, d := filepath.Join(t.dir, "lines"), newDestination(t.data.records, 0, steady, t.fail)
	check(os.WriteFile(path, lines, 0o600))
	command := exec.Command(t.binary("./bench/internal/bare-post"), "-url", t.serve(d), "-lines", path, "-in-flight", strconv.Itoa(j.inFlight))
	return t.measureSingles(t.start(command), d)
}

// measureSingles waits for the last record, and checks that each came alone.
func (t *trial) measureSingles(p *process, d *destination) sample {
	await(t, d.done)
	used := must(p.usage())
	d.mu.Lock()
	defer d.mu.Unlock()
	check(d.got.Check(t.expect(t.data, verbatim)))
	if d.requests != d.records {
		check(fmt.Errorf("%d records came in %d requests", d.records, d.requests))
	}
	s := cost(d.records, d.last.Sub(d.first), used)
	s[recordsSent] = float64(d.records)
	return s
}
