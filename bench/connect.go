package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	kafkaScript = "test/servers/kafka.sh"
	avroVersion = "1.12.0"
)

type connectOptions struct {
	tasks, heapMiB int
	java, consumer string
	warmUp         time.Duration
}

func (o *connectOptions) register() {
	flag.IntVar(&o.tasks, "connect-tasks", 4, "Connect's tasks.max")
	flag.IntVar(&o.heapMiB, "connect-heap", 160, "Connect's heap in MiB; it is doubled for large records and many partitions")
	flag.StringVar(&o.java, "connect-java", "-XX:+UseSerialGC -XX:NewRatio=1 -XX:-UsePerfData", "Connect's other JVM flags")
	flag.StringVar(&o.consumer, "connect-consumer", "max.poll.records=1000 max.partition.fetch.bytes=1048576 fetch.max.bytes=4194304 receive.buffer.bytes=-1",
		"the settings of Connect's consumers")
	flag.DurationVar(&o.warmUp, "connect-warm-up", 8*time.Second, "how long Connect does the job before it is timed, times -scale")
}

func (o connectOptions) String() string {
	return fmt.Sprintf("standalone, %d tasks, a heap of %d MiB (doubled for large records and many partitions), `%s`, `%s`, warmed up for %v",
		o.tasks, o.heapMiB, o.java, o.consumer, o.warmUp)
}

// compileConnect returns a class path of Kafka, Avro and the classes in connect/.
func (b *bench) compileConnect(ctx context.Context) (string, error) {
	jars, err := output(ctx, kafkaScript, "classpath")
	if err != nil {
		return "", err
	}
	avroJar := filepath.Join(b.cache, "avro-"+avroVersion+".jar")
	if _, err := os.Stat(avroJar); err != nil {
		if _, err := output(ctx, "mvn", "--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy",
			"-Dartifact=org.apache.avro:avro:"+avroVersion, "-DoutputDirectory="+b.cache); err != nil {
			return "", err
		}
	}
	classes := filepath.Join(b.scratch, "classes")
	services := filepath.Join(classes, "META-INF", "services")
	sources, err := filepath.Glob("bench/connect/*.java")
	if err = errors.Join(err, os.MkdirAll(services, 0o700),
		os.WriteFile(filepath.Join(services, "org.apache.kafka.connect.sink.SinkConnector"), []byte("FileSink\n"), 0o600),
		os.WriteFile(filepath.Join(services, "org.apache.kafka.connect.storage.Converter"), []byte("AvroConverter\n"), 0o600),
	); err != nil {
		return "", err
	}
	classpath := classes + ":" + jars + ":" + avroJar
	_, err = output(ctx, "javac", append([]string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classpath, "-d", classes}, sources...)...)
	return classpath, err
}

// connectWorker is a running Kafka Connect.
type connectWorker struct {
	*process
	t   *trial
	url string
}

// startConnect runs a standalone worker, with any connectors that are given.
func (t *trial) startConnect(connectors ...map[string]string) (*connectWorker, error) {
	classpath, classpathErr := t.classpath()
	address, addressErr := freeAddress()
	if err := errors.Join(classpathErr, addressErr); err != nil {
		return nil, err
	}
	const asBytes = "org.apache.kafka.connect.converters.ByteArrayConverter"
	settings := map[string]string{
		"bootstrap.servers": t.brokers, "listeners": "http://" + address, "plugin.discovery": "service_load",
		"key.converter": asBytes, "value.converter": asBytes, "offset.storage.file.filename": filepath.Join(t.dir, "offsets"),
		"offset.flush.interval.ms": "1000", "consumer.isolation.level": "read_committed",
		"consumer.heartbeat.interval.ms": "500", "consumer.enable.metrics.push": "false",
	}
	for setting := range strings.FieldsSeq(t.connect.consumer) {
		key, value, _ := strings.Cut(setting, "=")
		settings["consumer."+key] = value
	}
	heap := t.connect.heapMiB
	if t.data.shape == largeJSON || t.data.partitions > 100 {
		heap *= 2
	}
	args := append([]string{fmt.Sprintf("-Xms%dm", heap), fmt.Sprintf("-Xmx%dm", heap), "-XX:+ExitOnOutOfMemoryError"}, strings.Fields(t.connect.java)...)
	args = append(args, "-Dlog4j2.configurationFile=test/servers/kafka-log4j2.properties", "-cp", classpath, "org.apache.kafka.connect.cli.ConnectStandalone")
	for i, file := range append([]map[string]string{settings}, connectors...) {
		var text []byte
		for key, value := range file {
			text = fmt.Appendf(text, "%s=%s\n", key, value)
		}
		path := filepath.Join(t.dir, strconv.Itoa(i)+".properties")
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return nil, err
		}
		args = append(args, path)
	}
	p, err := t.start(exec.Command("java", args...))
	return &connectWorker{p, t, "http://" + address}, err
}

func (j fileJob) connectorSettings(t *trial, out *folder, tasks int) map[string]string {
	settings := map[string]string{
		"name": t.id + filepath.Base(out.dir), "connector.class": "FileSink", "tasks.max": strconv.Itoa(tasks),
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
func (c *connectWorker) preparePass(j fileJob) (pass, error) {
	t := c.t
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
	go c.watchForFailure(p.name)
	return p, poll(t.ctx, 50*time.Millisecond, func() (bool, error) {
		groups, _ := t.admin.DescribeGroups(t.ctx, "connect-"+p.name) // it may not exist yet
		group := groups["connect-"+p.name]
		return group.State == "Stable" && len(group.Members) == t.connect.tasks, nil
	})
}

// watchForFailure waits long, because Connect's answers cost it CPU.
func (c *connectWorker) watchForFailure(connector string) {
	for sleep(c.t.ctx, 45*time.Second) == nil {
		text, err := call(c.t.ctx, http.MethodGet, c.url+"/connectors/"+connector+"/status", nil)
		if err != nil {
			return
		}
		if strings.Contains(string(text), `"FAILED"`) {
			c.t.fail(fmt.Errorf("a task failed: %.3000s", text))
		}
	}
}

func (c *connectWorker) delete(connector string) error {
	_, err := call(c.t.ctx, http.MethodDelete, c.url+"/connectors/"+connector, nil)
	return err
}

// warmUp does the job in at least two passes, so that the JIT has also seen a
// connector end and another begin.
func (c *connectWorker) warmUp(j fileJob) error {
	t := c.t
	if err := poll(t.ctx, 100*time.Millisecond, func() (bool, error) {
		_, silent := call(t.ctx, http.MethodGet, c.url+"/health", nil)
		return silent == nil, nil
	}); err != nil {
		return err
	}
	total := time.Duration(float64(t.connect.warmUp) * min(t.scale, 1))
	for left := total; left > total/10; {
		p, err := c.preparePass(j)
		if err != nil {
			return err
		}
		began := time.Now()
		if err := os.WriteFile(p.gate, nil, 0o600); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(t.ctx, min(left, total/2))
		_, _ = await(ctx, p.all) // either end will do
		cancel()
		left -= time.Since(began)
		if err := errors.Join(c.delete(p.name), os.RemoveAll(p.dir)); err != nil {
			return err
		}
	}
	return nil
}

func (j fileJob) connect(t *trial) (sample, error) {
	c, err := t.startConnect()
	if err != nil {
		return nil, err
	}
	if err := c.warmUp(j); err != nil {
		return nil, err
	}
	p, err := c.preparePass(j)
	if err != nil {
		return nil, err
	}
	settleDisk()
	before, err := c.usage()
	began := time.Now()
	if err = errors.Join(err, os.WriteFile(p.gate, nil, 0o600)); err != nil {
		return nil, err
	}
	ended, err := await(t.ctx, p.all)
	if err != nil {
		return nil, err
	}
	used, err := c.usage()
	used.cpu -= before.cpu
	if err = errors.Join(err, c.delete(p.name), t.checkCommitted("connect-"+p.name, t.data.records)); err != nil {
		return nil, err
	}
	return j.check(t, p.folder, cost(t.data.records, ended.Sub(began), used))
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
