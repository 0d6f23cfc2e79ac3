package main

import (
	"context"
	"encoding/json"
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

// pass is one connector's run through the topic. Its tasks wait until the file
// named by gate exists, so that their start is not timed.
type pass struct {
	*folder
	name, gate string
}

// preparePass returns once every task has its partitions and waits at the gate.
func (c *connectWorker) preparePass(t *trial, j fileJob) pass {
	out := t.newFolder()
	settings := j.connectorSettings(t, out, t.connect.tasks)
	p := pass{out, settings["name"], out.dir + ".gate"}
	settings["gate"] = p.gate
	must(call(t.ctx, http.MethodPut, c.url+"/connectors/"+p.name+"/config", must(json.Marshal(settings))))
	go c.watchForFailure(t, p.name)
	t.poll(50*time.Millisecond, func() bool {
		groups, _ := t.admin.DescribeGroups(t.ctx, "connect-"+p.name) // it may not exist yet
		group := groups["connect-"+p.name]
		return group.State == "Stable" && len(group.Members) == t.connect.tasks
	})
	return p
}

// watchForFailure asks seldom, because each answer costs Connect CPU.
func (c *connectWorker) watchForFailure(t *trial, connector string) {
	for t.sleep(45 * time.Second) {
		text, err := call(t.ctx, http.MethodGet, c.url+"/connectors/"+connector+"/status", nil)
		if err != nil {
			return
		}
		if strings.Contains(string(text), `"FAILED"`) {
			t.fail(fmt.Errorf("a task failed: %.3000s", text))
		}
	}
}

// warmUp does the job until the JIT is nearly idle. It takes several passes, so
// that the JIT has also seen a connector end and another begin.
func (c *connectWorker) warmUp(t *trial, pass func(limit time.Duration) sample) {
	t.poll(100*time.Millisecond, func() bool {
		_, err := call(t.ctx, http.MethodGet, c.url+"/health", nil)
		return err == nil
	})
	total := time.Duration(float64(t.connect.warmUp) * min(t.scale, 1))
	for left := total; left > total/10; {
		s := pass(min(left, total/3))
		if s[compilerCPU] < s[cpu]/20 {
			return
		}
		left -= time.Duration(s[drainTime] * float64(time.Millisecond))
	}
}

// runPass opens the gate, measures until the last file or the limit, and
// deletes the connector.
func (c *connectWorker) runPass(t *trial, p pass, limit time.Duration) sample {
	s := c.measure(t, func() time.Time {
		check(os.WriteFile(p.gate, nil, 0o600))
		select {
		case ended := <-p.all:
			return ended
		case ended := <-time.After(limit):
			return ended
		case <-t.ctx.Done():
			panic(failure{context.Cause(t.ctx)})
		}
	})
	must(call(t.ctx, http.MethodDelete, c.url+"/connectors/"+p.name, nil))
	return s
}

// measure counts what Connect uses during work, but for its JIT.
func (c *connectWorker) measure(t *trial, work func() (ended time.Time)) sample {
	check(c.resetPeak())
	compiling, before := c.compilerTime(), must(c.usage())
	began := time.Now()
	ended := work()
	used := must(c.usage())
	compiling = c.compilerTime() - compiling
	used.cpu -= before.cpu + compiling
	s := cost(t.data.records, ended.Sub(began), used)
	s[compilerCPU] = float64(compiling) / float64(t.data.records)
	return s
}

// connect keeps its JVM between runs, so that one long warm-up serves them all.
// On few cores, the JIT needs that long to get its turn among the tasks.
func (j fileJob) connect(t *trial) sample {
	if t.series.warmConnect == nil {
		c := t.series.startConnect()
		t.series.warmConnect = c
		c.warmUp(t, func(limit time.Duration) sample {
			p := c.preparePass(t, j)
			s := c.runPass(t, p, limit)
			check(emptyFiles(p.dir))
			return s
		})
	}
	c := t.series.warmConnect
	p := c.preparePass(t, j)
	settleDisk()
	s := c.runPass(t, p, t.timeout)
	t.checkCommitted("connect-"+p.name, t.data.records)
	return j.check(t, p.folder, s)
}

// connectCold has one task, as more would only add a rebalance.
func (j fileJob) connectCold(t *trial) sample {
	out := t.newFolder()
	c := t.startConnect(j.connectorSettings(t, out, 1))
	return j.check(t, out, t.measureFromStart(c.process, out))
}

// connect is not warmed up, as it only waits for the destination. So its CPU,
// which is mostly the JVM's start, is left out.
func (j httpJob) connect(t *trial) sample {
	d := j.destination(t)
	t.startConnect(map[string]string{
		"name": t.id, "connector.class": "BenchSink", "topics": t.data.topic(), "url": t.serve(d), "batch": strconv.Itoa(j.batch),
	})
	await(t, d.done)
	s := j.measure(t, d, usage{})
	delete(s, cpu)
	return s
}
