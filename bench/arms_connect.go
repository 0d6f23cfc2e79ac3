package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

func (j fileJob) connectorSettings(t *trial, out *folder, tasks int) map[string]string {
	settings := map[string]string{
		"name": t.id + filepath.Base(out.dir), "connector.class": "BenchSink", "tasks.max": strconv.Itoa(tasks),
		"topics": t.data.topic(), "dir": out.dir, "batch": strconv.Itoa(j.batch),
	}
	switch j.form {
	case decoded:
		maps.Copy(settings, map[string]string{"value.converter": "AvroConverter", "value.converter.registry": t.registry.URL()})
	case transformed:
		maps.Copy(settings, map[string]string{
			"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "false",
			"transforms":                     "replace,insert",
			"transforms.replace.type":        "org.apache.kafka.connect.transforms.ReplaceField$Value",
			"transforms.replace.exclude":     "trace",
			"transforms.replace.renames":     "customer:customer_id",
			"transforms.insert.type":         "org.apache.kafka.connect.transforms.InsertField$Value",
			"transforms.insert.static.field": "origin",
			"transforms.insert.static.value": "bench",
		})
	}
	return settings
}

// pass is one connector's run through the topic.
type pass struct {
	*folder
	name, gate string
}

// preparePass returns once every task has its partitions and waits at the gate.
func (c *connectWorker) preparePass(t *trial, j fileJob) (pass, error) {
	out, err := t.newFolder()
	if err != nil {
		return pass{}, err
	}
	settings := j.connectorSettings(t, out, t.connect.tasks)
	p := pass{out, settings["name"], out.dir + ".gate"}
	settings["gate"] = p.gate
	body, _ := json.Marshal(settings)
	if _, err := call(t.ctx, http.MethodPut, c.url+"/connectors/"+p.name+"/config", body); err != nil {
		return p, err
	}
	go c.watchForFailure(t, p.name)
	return p, poll(t.ctx, 50*time.Millisecond, func() (bool, error) {
		groups, _ := t.admin.DescribeGroups(t.ctx, "connect-"+p.name) // it may not exist yet
		group := groups["connect-"+p.name]
		return group.State == "Stable" && len(group.Members) == t.connect.tasks, nil
	})
}

// watchForFailure waits long, because Connect's answers cost it CPU.
func (c *connectWorker) watchForFailure(t *trial, connector string) {
	for sleep(t.ctx, 45*time.Second) == nil {
		text, err := call(t.ctx, http.MethodGet, c.url+"/connectors/"+connector+"/status", nil)
		if err != nil {
			return
		}
		if strings.Contains(string(text), `"FAILED"`) {
			t.fail(fmt.Errorf("a task failed: %.3000s", text))
		}
	}
}

func (c *connectWorker) delete(t *trial, connector string) error {
	_, err := call(t.ctx, http.MethodDelete, c.url+"/connectors/"+connector, nil)
	return err
}

// warmUp does the job until the JIT is nearly idle. It takes several passes, so
// that the JIT has also seen a connector end and another begin.
func (c *connectWorker) warmUp(t *trial, j fileJob) error {
	if err := poll(t.ctx, 100*time.Millisecond, func() (bool, error) {
		_, silent := call(t.ctx, http.MethodGet, c.url+"/health", nil)
		return silent == nil, nil
	}); err != nil {
		return err
	}
	total := time.Duration(float64(t.connect.warmUp) * min(t.scale, 1))
	for left := total; left > total/10; {
		p, err := c.preparePass(t, j)
		if err != nil {
			return err
		}
		s, err := c.runPass(t, p, min(left, total/3))
		if err == nil {
			err = emptyFiles(p.dir)
		}
		if err != nil || s[compilerCPU] < s[cpu]/20 {
			return err
		}
		left -= time.Duration(s[drainTime] * float64(time.Millisecond))
	}
	return nil
}

// runPass opens the gate, measures until the last file or the limit, and
// deletes the connector.
func (c *connectWorker) runPass(t *trial, p pass, limit time.Duration) (sample, error) {
	if err := c.resetPeak(); err != nil {
		return nil, err
	}
	compiling := c.compilerTime()
	before, err := c.usage()
	began := time.Now()
	if err = errors.Join(err, os.WriteFile(p.gate, nil, 0o600)); err != nil {
		return nil, err
	}
	var ended time.Time
	select {
	case ended = <-p.all:
	case ended = <-time.After(limit):
	case <-t.ctx.Done():
		return nil, context.Cause(t.ctx)
	}
	used, err := c.usage()
	compiling = c.compilerTime() - compiling
	used.cpu -= before.cpu + compiling
	s := cost(t.data.records, ended.Sub(began), used)
	s[compilerCPU] = float64(compiling) / float64(t.data.records)
	return s, errors.Join(err, c.delete(t, p.name))
}

// connect keeps its JVM between runs, so that one long warm-up serves them all.
// On few cores, the JIT needs that long to get its turn among the tasks.
func (j fileJob) connect(t *trial) (sample, error) {
	if t.series.warmConnect == nil {
		c, err := t.series.startConnect()
		if err != nil {
			return nil, err
		}
		if err := c.warmUp(t, j); err != nil {
			return nil, err
		}
		t.series.warmConnect = c
	}
	c := t.series.warmConnect
	p, err := c.preparePass(t, j)
	if err != nil {
		return nil, err
	}
	settleDisk()
	s, err := c.runPass(t, p, t.timeout)
	if err == nil {
		err = t.checkCommitted("connect-"+p.name, t.data.records)
	}
	if err != nil {
		return nil, err
	}
	return j.check(t, p.folder, s)
}

// connectCold has one task, as more would only add a rebalance.
func (j fileJob) connectCold(t *trial) (sample, error) {
	out, err := t.newFolder()
	if err != nil {
		return nil, err
	}
	c, err := t.startConnect(j.connectorSettings(t, out, 1))
	if err != nil {
		return nil, err
	}
	s, err := t.measureFromStart(c.process, out)
	if err != nil {
		return nil, err
	}
	return j.check(t, out, s)
}

// connect is not warmed up, as it only waits for the destination. So its CPU,
// which is mostly the JVM's start, is left out.
func (j httpJob) connect(t *trial) (sample, error) {
	d := j.destination(t)
	if _, err := t.startConnect(map[string]string{
		"name": t.id, "connector.class": "BenchSink", "topics": t.data.topic(), "url": t.serve(d), "batch": strconv.Itoa(j.batch),
	}); err != nil {
		return nil, err
	}
	if _, err := await(t.ctx, d.done); err != nil {
		return nil, err
	}
	s, err := j.measure(t, d, usage{})
	delete(s, cpu)
	return s, err
}
