package main

import (
	"context"
	"flag"
	"fmt"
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
	tasks, heapMiB               int
	icebergTasks, icebergHeapMiB int
	java, consumer               string
	warmUp                       time.Duration
	jdbc                         struct {
		heapMiB  int
		settings string
	}
}

func (o *connectOptions) register() {
	flag.IntVar(&o.tasks, "connect-tasks", 8, "Connect's tasks.max")
	flag.IntVar(&o.heapMiB, "connect-heap", 160, "Connect's heap in MiB; it is doubled for large records and many partitions")
	flag.IntVar(&o.icebergTasks, "connect-iceberg-tasks", 2, "Connect's tasks.max for Iceberg, where each task has a Parquet writer and a control channel")
	flag.IntVar(&o.icebergHeapMiB, "connect-iceberg-heap", 256, "Connect's heap for Iceberg, in MiB")
	flag.IntVar(&o.jdbc.heapMiB, "connect-jdbc-heap", 1024, "Connect's heap for Debezium's JDBC sink, in MiB")
	flag.StringVar(&o.jdbc.settings, "connect-jdbc", "tasks.max=4 batch.size=500 consumer.override.max.poll.records=500 use.reduction.buffer=true "+
		"header.converter=org.apache.kafka.connect.converters.ByteArrayConverter",
		"the settings that tune Debezium's JDBC sink")
	flag.StringVar(&o.java, "connect-java", "-XX:+UseSerialGC -XX:NewRatio=1 -XX:-UsePerfData", "Connect's other JVM flags")
	flag.StringVar(&o.consumer, "connect-consumer", "max.poll.records=1000 max.partition.fetch.bytes=1048576 fetch.max.bytes=4194304 fetch.max.wait.ms=50 receive.buffer.bytes=-1",
		"the settings of Connect's consumers")
	flag.DurationVar(&o.warmUp, "connect-warm-up", 45*time.Second, "the longest that Connect does a job before its first timed run, times -scale if that is below 1")
}

func (o connectOptions) String() string {
	return fmt.Sprintf("standalone, %d tasks, a heap of %d MiB (doubled for large records and many partitions), `%s`, `%s`. "+
		"One JVM serves all of a scenario's runs, and first does the same job until its JIT takes under a twentieth of its CPU, or for %v. "+
		"What the JIT uses after that is not counted, and the peak of memory is that of the timed run alone",
		o.tasks, o.heapMiB, o.java, o.consumer, o.warmUp)
}

// parseSettings reads KEY=VALUE pairs with spaces between them.
func parseSettings(text string) map[string]string {
	settings := map[string]string{}
	for setting := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(setting, "=")
		settings[key] = value
	}
	return settings
}

// compileConnect returns a class path of Kafka, Avro and the classes in connect/.
func (b *bench) compileConnect(ctx context.Context) string {
	jars := must(output(ctx, kafkaScript, "classpath"))
	avroJar := filepath.Join(b.cache, "avro-"+avroVersion+".jar")
	if _, err := os.Stat(avroJar); err != nil {
		must(output(ctx, "mvn", "--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy",
			"-Dartifact=org.apache.avro:avro:"+avroVersion, "-DoutputDirectory="+b.cache))
	}
	classes := filepath.Join(b.scratch, "classes")
	services := filepath.Join(classes, "META-INF", "services")
	check(os.MkdirAll(services, 0o700))
	check(os.WriteFile(filepath.Join(services, "org.apache.kafka.connect.sink.SinkConnector"), []byte("BenchSink\n"), 0o600))
	check(os.WriteFile(filepath.Join(services, "org.apache.kafka.connect.storage.Converter"), []byte("AvroConverter\n"), 0o600))
	classpath := classes + ":" + jars + ":" + avroJar
	sources := must(filepath.Glob("bench/connect/*.java"))
	must(output(ctx, "javac", append([]string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classpath, "-d", classes}, sources...)...))
	return classpath
}

// connectWorker is a running Kafka Connect.
type connectWorker struct {
	*process
	url string
}

// startConnect runs a standalone worker, with any connectors that are given.
func (t *trial) startConnect(connectors ...map[string]string) *connectWorker {
	heap := t.connect.heapMiB
	if t.data.shape == largeJSON || t.data.partitions > 100 {
		heap *= 2
	}
	return t.startConnectWith(t.classpath(), heap, connectors...)
}

func (t *trial) startConnectWith(classpath string, heap int, connectors ...map[string]string) *connectWorker {
	address := freeAddress()
	const asBytes = "org.apache.kafka.connect.converters.ByteArrayConverter"
	settings := map[string]string{
		"bootstrap.servers": t.brokers, "listeners": "http://" + address, "plugin.discovery": "service_load",
		"key.converter": asBytes, "value.converter": asBytes, "offset.storage.file.filename": filepath.Join(t.dir, "offsets"),
		"offset.flush.interval.ms": "1000", "consumer.isolation.level": "read_committed",
		"consumer.heartbeat.interval.ms": "500", "consumer.enable.metrics.push": "false",
	}
	for key, value := range parseSettings(t.connect.consumer) {
		settings["consumer."+key] = value
	}
	// A JIT thread that ended would take its share of compilerTime with it.
	args := []string{fmt.Sprintf("-Xms%dm", heap), fmt.Sprintf("-Xmx%dm", heap), "-XX:+ExitOnOutOfMemoryError", "-XX:-UseDynamicNumberOfCompilerThreads"}
	args = append(args, strings.Fields(t.connect.java)...)
	args = append(args, "-Dlog4j2.configurationFile=test/servers/kafka-log4j2.properties", "-cp", classpath, "org.apache.kafka.connect.cli.ConnectStandalone")
	for i, file := range append([]map[string]string{settings}, connectors...) {
		var text []byte
		for key, value := range file {
			text = fmt.Appendf(text, "%s=%s\n", key, value)
		}
		path := filepath.Join(t.dir, strconv.Itoa(i)+".properties")
		check(os.WriteFile(path, text, 0o600))
		args = append(args, path)
	}
	return &connectWorker{t.start(exec.Command("java", args...)), "http://" + address}
}
