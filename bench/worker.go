package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/holdfast-sink/holdfast/internal/status"
)

type object = map[string]any

// worker is a running Holdfast with one connector.
type worker struct {
	*process
	t     *trial
	admin string
}

// workerConfig is what differs from the defaults.
type workerConfig struct {
	// plugin is a main package.
	plugin          string
	connector, sink object
	topic           string
	memoryLimit     string
	spool           bool
	// bin is a folder with another build of the worker and the plugin.
	bin string
}

func (c workerConfig) binary(t *trial, pkg string) string {
	if c.bin != "" {
		return filepath.Join(c.bin, filepath.Base(pkg))
	}
	return t.binary(pkg)
}

func (t *trial) startWorker(c workerConfig) *worker {
	program, plugin, admin := c.binary(t, "./cmd/holdfast"), c.binary(t, c.plugin), freeAddress()
	c.sink["plugin"] = strings.TrimPrefix(filepath.Base(plugin), "holdfast-sink-")
	c.connector["name"], c.connector["group"], c.connector["sink"] = "bench", t.id, c.sink
	c.connector["topics"] = []string{cmp.Or(c.topic, t.data.topic())}
	kafka := object{"brokers": strings.Split(t.brokers, ",")}
	if t.data.shape == avroOrders {
		kafka["schema_registry"] = object{"url": t.registry.URL()}
	}
	config := object{
		"kafka": kafka, "admin": object{"listen": admin}, "connectors": []object{c.connector},
		"plugins": object{"dirs": []string{filepath.Dir(plugin)}},
	}
	if c.memoryLimit != "" {
		config["memory_limit"] = c.memoryLimit
	}
	if c.spool {
		config["spool"] = object{"dir": filepath.Join(t.dir, "spool")}
	}
	path := filepath.Join(t.dir, "holdfast.yaml")
	check(os.WriteFile(path, must(json.Marshal(config)), 0o600))
	w := &worker{t.start(exec.Command(program, "run", "-c", path)), t, "http://" + admin}
	go w.watchForFailure()
	return w
}

// watchForFailure ends the trial when the connector fails, ahead of its timeout.
func (w *worker) watchForFailure() {
	for w.t.sleep(10 * time.Second) {
		if c, _ := w.status(); c.State == status.Failed {
			w.t.fail(errors.New("the connector failed: " + c.Error))
		}
	}
}

func call(ctx context.Context, method, url string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, url, response.Status, answer)
	}
	return answer, err
}

func (w *worker) status() (status.Connector, error) {
	var all status.Worker
	text, err := call(w.t.ctx, http.MethodGet, w.admin+"/v1/status", nil)
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil || len(all.Connectors) == 0 {
		return status.Connector{}, cmp.Or(err, errors.New("the worker has no connector"))
	}
	return all.Connectors[0], nil
}

func (w *worker) awaitStatus(every time.Duration, holds func(status.Connector) bool) (c status.Connector) {
	w.t.poll(every, func() bool {
		var err error
		c, err = w.status()
		return err == nil && holds(c)
	})
	return c
}

func (w *worker) awaitDelivered(records int) status.Connector {
	return w.awaitStatus(25*time.Millisecond, func(c status.Connector) bool { return c.Totals.Delivered+c.Totals.Replaced >= int64(records) })
}

// finish stops the worker, and fails unless it has committed every record with
// no plugin restarted, which would hide its memory.
func (w *worker) finish(records int) {
	for _, instance := range w.awaitDelivered(records).Instances {
		if instance.Restarts > 0 {
			check(errors.New("a plugin was restarted after " + instance.LastExit))
		}
	}
	w.t.stop(w.process)
	w.t.checkCommitted(w.t.id, records)
}

// watchSpool returns a function that gives the most that was seen in the spool,
// in MiB. It looks seldom, because each answer costs the worker CPU.
func (w *worker) watchSpool() func() float64 {
	var most atomic.Int64
	go func() {
		for w.t.sleep(200 * time.Millisecond) {
			c, _ := w.status() // it may be starting or stopping
			most.Store(max(most.Load(), c.SpooledBytes))
		}
	}()
	return func() float64 { return mebibytes(most.Load()) }
}

// measureUntil counts everything from the worker's start until done, and stops it.
func (w *worker) measureUntil(done func() bool) sample {
	mostSpooled := w.watchSpool()
	w.t.poll(50*time.Millisecond, done)
	s := cost(w.t.data.records, time.Since(w.started), must(w.usage()))
	s[spooled] = mostSpooled()
	w.finish(w.t.data.records)
	return s
}

func (w *worker) committedAll() bool {
	total, _ := w.t.committed(w.t.id) // the group may not exist yet
	return total >= int64(w.t.data.records)
}

// scrape is the part of /metrics that the benchmark reads.
type scrape struct {
	mallocs, read float64
	residence     sample
}

func (w *worker) scrape() (s scrape) {
	text := must(call(w.t.ctx, http.MethodGet, w.admin+"/metrics", nil))
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families := must(parser.TextToMetricFamilies(bytes.NewReader(text)))
	mallocs, read := families["go_memstats_mallocs_total"].GetMetric(), families["holdfast_records_read_total"].GetMetric()
	residence := families["holdfast_residence_seconds"].GetMetric()
	if len(mallocs) == 0 || len(read) == 0 || len(residence) == 0 {
		check(errors.New("/metrics lacks the allocations, the records read or the residence time"))
	}
	s.mallocs, s.read = mallocs[0].GetCounter().GetValue(), read[0].GetCounter().GetValue()
	if h := residence[0].GetHistogram(); h.GetSampleCount() > 0 {
		var buckets []bucket
		for _, b := range h.GetBucket() {
			buckets = append(buckets, bucket{b.GetUpperBound(), float64(b.GetCumulativeCount())})
		}
		s.residence = sample{residenceMean: 1000 * h.GetSampleSum() / float64(h.GetSampleCount())}
		if bound := bucketPercentile(buckets, 99); !math.IsInf(bound, 1) {
			s.residence[residenceP99] = 1000 * bound
		}
	}
	return s
}
