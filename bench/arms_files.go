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
}

func (j fileJob) startWorker(t *trial, plugin string) (*worker, *folder, error) {
	out, err := t.newFolder()
	if err != nil {
		return nil, nil, err
	}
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
	if j.exactlyOnce {
		connector["delivery"] = object{"guarantee": "exactly_once"}
	}
	w, err := t.startWorker(workerConfig{plugin: plugin, connector: connector, sink: object{"config": object{"dir": out.dir}}})
	return w, out, err
}

// measureFromStart counts everything from the process's start to its last file.
func (t *trial) measureFromStart(p *process, out *folder) (sample, error) {
	ended, err := await(t.ctx, out.all)
	if err != nil {
		return nil, err
	}
	used, err := p.usage()
	s := cost(t.data.records, ended.Sub(p.started), used)
	s[firstDelivery] = milliseconds((<-out.first).Sub(p.started))
	return s, err
}

func (j fileJob) check(t *trial, out *folder, s sample) (sample, error) {
	count, err := checkFiles(out.dir, j.form, j.batch, t.expect(t.data, j.form))
	s[files] = float64(count)
	return s, err
}

func (j fileJob) holdfast(t *trial) (sample, error) {
	w, out, err := j.startWorker(t, fileSink)
	if err != nil {
		return nil, err
	}
	s, err := t.measureFromStart(w.process, out)
	if err == nil {
		err = w.finish(t.data.records)
	}
	if err != nil {
		return nil, err
	}
	return j.check(t, out, s)
}

func (j fileJob) floor(t *trial) (sample, error) {
	program, programErr := t.binary(t.ctx, "./runtime/internal/floor")
	out, outErr := t.newFolder()
	if err := errors.Join(programErr, outErr); err != nil {
		return nil, err
	}
	p, err := t.start(exec.Command(program, "-brokers", t.brokers, "-topic", t.data.topic(), "-dir", out.dir, "-batch", strconv.Itoa(j.batch)))
	if err != nil {
		return nil, err
	}
	s, err := t.measureFromStart(p, out)
	if err != nil {
		return nil, err
	}
	return j.check(t, out, s)
}

func idleLoop(client string) func(*trial) (sample, error) {
	return func(t *trial) (sample, error) {
		program, err := t.binary(t.ctx, "./bench/internal/idle-"+client)
		if err != nil {
			return nil, err
		}
		answers, childEnd, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer answers.Close()
		defer childEnd.Close()
		command := exec.Command(program, "-brokers", t.brokers, "-topic", t.data.topic(), "-group", t.id, "-records", strconv.Itoa(t.data.records))
		command.ExtraFiles = []*os.File{childEnd}
		p, err := t.start(command)
		if err != nil {
			return nil, err
		}
		answer := make(chan tally.Tally, 1)
		go func() {
			var seen tally.Tally
			_ = json.NewDecoder(answers).Decode(&seen) // an empty tally fails the check
			answer <- seen
		}()
		seen, err := await(t.ctx, answer)
		if err != nil {
			return nil, err
		}
		took := time.Since(p.started)
		used, err := p.usage()
		return cost(t.data.records, took, used), errors.Join(err, seen.Check(t.expect(t.data, places)))
	}
}

// counters are what the counted sink has seen.
type counters struct{ Records, Sealed, Mallocs float64 }

func (w *worker) pluginCounters(out *folder) (c counters, err error) {
	state, err := w.status()
	if err != nil {
		return c, err
	}
	if len(state.Instances) != 1 || state.Instances[0].PID <= 0 {
		return c, errors.New("the plugin is not running")
	}
	if err := syscall.Kill(state.Instances[0].PID, syscall.SIGUSR1); err != nil {
		return c, err
	}
	path := out.dir + ".json"
	defer os.Remove(path)
	err = poll(w.t.ctx, time.Millisecond, func() (bool, error) {
		text, _ := os.ReadFile(path) // it may be absent or half written
		return json.Unmarshal(text, &c) == nil, nil
	})
	return c, err
}

// guaranteed also checks that the sink saw a seal on every batch, or on none.
func (j fileJob) guaranteed(t *trial) (sample, error) {
	w, out, err := j.startWorker(t, countedSink)
	if err != nil {
		return nil, err
	}
	s, err := t.measureFromStart(w.process, out)
	if err != nil {
		return nil, err
	}
	seen, err := w.pluginCounters(out)
	if err = errors.Join(err, w.finish(t.data.records)); err != nil {
		return nil, err
	}
	if err := j.checkSeals(seen, t.data.records); err != nil {
		return nil, err
	}
	return j.check(t, out, s)
}

func (j fileJob) checkSeals(seen counters, records int) error {
	if seen.Records < float64(records) || j.exactlyOnce && seen.Sealed != seen.Records || !j.exactlyOnce && seen.Sealed != 0 {
		return fmt.Errorf("the sink saw %.0f of %d records, %.0f of them sealed", seen.Records, records, seen.Sealed)
	}
	return nil
}

func (j fileJob) allocations(t *trial) (sample, error) {
	w, out, err := j.startWorker(t, countedSink)
	if err != nil {
		return nil, err
	}
	var (
		inWorker [2]scrape
		inPlugin [2]counters
	)
	for i, mark := range []chan time.Time{out.quarter, out.all} {
		if _, err = await(t.ctx, mark); err != nil {
			return nil, err
		}
		if inWorker[i], err = w.scrape(); err != nil {
			return nil, err
		}
		if inPlugin[i], err = w.pluginCounters(out); err != nil {
			return nil, err
		}
	}
	if err := w.finish(t.data.records); err != nil {
		return nil, err
	}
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
