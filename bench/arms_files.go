package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

const (
	fileSink    = "./cmd/holdfast-sink-file"
	countedSink = "./bench/internal/holdfast-sink-counted"
)

// fileJob is the work of copying a topic to files.
type fileJob struct {
	form        form
	batch       int
	exactlyOnce bool
	hasDLQ      bool
}

func (j fileJob) startWorker(t *trial, plugin string) (*worker, *folder) {
	out := t.newFolder()
	connector := object{"aggregation": object{"max_records": j.batch}}
	switch j.form {
	case decoded:
		connector["value"] = object{"format": "avro"}
	case transformed:
		connector["value"] = object{"format": "json"}
		connector["transforms"] = []object{
			{"drop_fields": []string{"trace"}}, {"rename": object{"customer": "customer_id"}}, {"insert": object{"origin": "bench"}},
		}
	}
	if j.hasDLQ {
		connector["dlq"] = object{"topic": t.id + "-letters"}
	}
	if j.exactlyOnce {
		connector["delivery"] = object{"guarantee": "exactly_once"}
	}
	return t.startWorker(workerConfig{plugin: plugin, connector: connector, sink: object{"config": object{"dir": out.dir}}}), out
}

// measureFromStart counts everything from the process's start to its last file.
func (t *trial) measureFromStart(p *process, out *folder) sample {
	ended := await(t, out.all)
	s := cost(t.data.records, ended.Sub(p.started), must(p.usage()))
	s[firstDelivery] = milliseconds((<-out.first).Sub(p.started))
	return s
}

func (j fileJob) check(t *trial, out *folder, s sample) sample {
	s[files] = float64(must(checkFiles(out.dir, j.form, j.batch, t.expect(t.data, j.form))))
	return s
}

func (j fileJob) holdfast(t *trial) sample {
	w, out := j.startWorker(t, fileSink)
	s := t.measureFromStart(w.process, out)
	w.finish(t.data.records)
	return j.check(t, out, s)
}

func (j fileJob) floor(t *trial) sample {
	program, out := t.binary("./runtime/internal/floor"), t.newFolder()
	p := t.start(exec.Command(program, "-brokers", t.brokers, "-topic", t.data.topic(), "-dir", out.dir, "-batch", strconv.Itoa(j.batch)))
	return j.check(t, out, t.measureFromStart(p, out))
}

func idleLoop(client string) func(*trial) sample {
	return func(t *trial) sample {
		program := t.binary("./bench/internal/idle-" + client)
		answers, childEnd, err := os.Pipe()
		check(err)
		defer answers.Close()
		defer childEnd.Close()
		command := exec.Command(program, "-brokers", t.brokers, "-topic", t.data.topic(), "-group", t.id, "-records", strconv.Itoa(t.data.records))
		command.ExtraFiles = []*os.File{childEnd}
		p := t.start(command)
		answer := make(chan tally.Tally, 1)
		go func() {
			var seen tally.Tally
			_ = json.NewDecoder(answers).Decode(&seen) // an empty tally fails the check
			answer <- seen
		}()
		seen := await(t, answer)
		s := cost(t.data.records, time.Since(p.started), must(p.usage()))
		check(seen.Check(t.expect(t.data, places)))
		return s
	}
}

// counters are what the counted sink has seen.
type counters struct{ Records, Sealed, Mallocs float64 }

func (w *worker) pluginCounters(out *folder) (c counters) {
	instances := must(w.status()).Instances
	if len(instances) != 1 || instances[0].PID <= 0 {
		check(errors.New("the plugin is not running"))
	}
	check(syscall.Kill(instances[0].PID, syscall.SIGUSR1))
	path := out.dir + ".json"
	defer os.Remove(path)
	w.t.poll(time.Millisecond, func() bool {
		text, _ := os.ReadFile(path) // it may be absent or half written
		return json.Unmarshal(text, &c) == nil
	})
	return c
}

// guaranteed also checks that the sink saw a seal on every batch, or on none.
func (j fileJob) guaranteed(t *trial) sample {
	w, out := j.startWorker(t, countedSink)
	s := t.measureFromStart(w.process, out)
	seen := w.pluginCounters(out)
	w.finish(t.data.records)
	check(j.checkSeals(seen, t.data.records))
	return j.check(t, out, s)
}

func (j fileJob) checkSeals(seen counters, records int) error {
	if seen.Records < float64(records) || j.exactlyOnce && seen.Sealed != seen.Records || !j.exactlyOnce && seen.Sealed != 0 {
		return fmt.Errorf("the sink saw %.0f of %d records, %.0f of them sealed", seen.Records, records, seen.Sealed)
	}
	return nil
}

func (j fileJob) allocations(t *trial) sample {
	w, out := j.startWorker(t, countedSink)
	var (
		inWorker [2]scrape
		inPlugin [2]counters
	)
	for i, mark := range []chan time.Time{out.quarter, out.all} {
		await(t, mark)
		inWorker[i], inPlugin[i] = w.scrape(), w.pluginCounters(out)
	}
	w.finish(t.data.records)
	// A job too short to have a steady state is counted whole, start included.
	if max(inWorker[0].read, inPlugin[0].Records) > 0.75*float64(t.data.records) {
		inWorker[0], inPlugin[0] = scrape{}, counters{}
	}
	s := sample{
		workerAllocs: (inWorker[1].mallocs - inWorker[0].mallocs) / (inWorker[1].read - inWorker[0].read),
		pluginAllocs: (inPlugin[1].Mallocs - inPlugin[0].Mallocs) / (inPlugin[1].Records - inPlugin[0].Records),
	}
	s[allocations] = s[workerAllocs] + s[pluginAllocs]
	return j.check(t, out, s)
}
