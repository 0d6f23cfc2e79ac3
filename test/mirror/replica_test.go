//go:build real

package mirror

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast-sink/holdfast/internal/debeziumrig"
	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const plugin = "./cmd/holdfast-sink-postgres"

// replica is a database, and the workers that fill it from the topics of one prefix.
type replica struct {
	*database
	kafka   *testenv.Cluster
	prefix  string
	group   string
	workers []*harness.Worker
}

func newReplica(t *testing.T, kafka *testenv.Cluster) *replica {
	r := &replica{database: newDatabase(t), kafka: kafka, prefix: strings.ReplaceAll(kafka.Name("shop"), "-", "_")}
	r.group = "holdfast-" + r.name()
	return r
}

// name is the connector's.
func (r *replica) name() string { return r.prefix + "-replica" }

// addWorker runs the example, with names of the test's own, short waits, and more keys for the connector.
func (r *replica) addWorker(schema string, keys ...string) {
	example, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "debezium-to-postgres.yaml"))
	must(r.t, err)
	keys = append(keys, "aggregation: {max_records: 50, max_wait: 50ms}", "sink:")
	changes := strings.NewReplacer("shop", r.prefix, "\nkafka:\n", "\nkafka:\n  session_timeout: 3s\n  metadata_refresh: 500ms\n",
		"    sink:", "    "+strings.Join(keys, "\n    "), "mode: mirror", "mode: mirror\n        unknown_fields: add_column")
	r.run(changes.Replace(string(example)), "POSTGRES_URL="+r.url.String(), "POSTGRES_PASSWORD=", "POSTGRES_SCHEMA="+schema)
}

func (r *replica) run(config string, env ...string) {
	w := harness.NewWorker(r.t, r.kafka, "", plugin)
	must(r.t, os.WriteFile(w.Config, []byte(config), 0o600))
	w.Env = append(env, "KAFKA_BROKERS="+strings.Join(r.kafka.Brokers, ","), "ADMIN_LISTEN="+w.Admin,
		"HOLDFAST_PLUGINS_DIRS="+filepath.Dir(testenv.Binary(r.t, plugin)))
	if output, code := w.Command("validate"); code != 0 {
		r.t.Fatalf("the config is not valid: %s\n%s", output, config)
	}
	w.Start()
	r.workers = append(r.workers, w)
}

// ends returns the end of each partition that the source has made so far.
func (r *replica) ends() kadm.ListedOffsets {
	var ends kadm.ListedOffsets
	testenv.Eventually(r.t, "the topics' offsets", func() bool {
		topics, err := r.kafka.Admin().ListTopics(r.t.Context())
		names := slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, r.prefix+".") })
		if err != nil || len(names) == 0 {
			return err == nil
		}
		ends, err = r.kafka.Admin().ListEndOffsets(r.t.Context(), names...)
		return errors.Join(err, ends.Error()) == nil
	})
	return ends
}

// progress counts the records in the topics, and those that a group has committed.
func (r *replica) progress(group string) (produced, committed int64) {
	commits, _ := r.kafka.Admin().FetchOffsets(r.t.Context(), group) // a group that is not there yet has none
	r.ends().Each(func(end kadm.ListedOffset) {
		commit, _ := commits.Lookup(end.Topic, end.Partition)
		produced, committed = produced+end.Offset, committed+max(commit.At, 0)
	})
	return produced, committed
}

// settle waits until a group has committed everything and done holds, or nothing has moved for a minute.
func (r *replica) settle(group string, done func() bool) (settled bool) {
	var last int64
	for moved := time.Now(); time.Since(moved) < time.Minute; time.Sleep(200 * time.Millisecond) {
		produced, committed := r.progress(group)
		if produced > 0 && produced == committed && done() {
			return true
		}
		if produced+committed != last {
			last, moved = produced+committed, time.Now()
		}
	}
	return false
}

// await returns once the workers have caught up, and a query finds the source's latest change.
func (r *replica) await(latest string) {
	r.t.Helper()
	if !r.settle(r.group, func() bool { return r.has(latest) || len(r.letters()) > 0 }) {
		for _, w := range r.workers {
			why, _ := w.Command("why", r.name())
			r.t.Log(why)
		}
		r.t.Fatal("the replica has stopped short of " + latest)
	}
}

// letters returns the cause of each dead letter.
func (r *replica) letters() (causes []string) {
	for _, letter := range r.kafka.ReadAll(r.name() + ".dlq") {
		var cause []string
		for _, header := range letter.Headers {
			if strings.Contains(header.Key, "message") || strings.Contains(header.Key, "topic") || strings.Contains(header.Key, "offset") {
				cause = append(cause, string(header.Value))
			}
		}
		causes = append(causes, strings.Join(cause, " "))
	}
	return causes
}

// check stops the workers, and fails the test unless the replica is as wanted and the DLQ is empty.
func (r *replica) check(want debeziumrig.Tables) {
	r.t.Helper()
	r.stop()
	report(r.t, "dead letters", r.letters())
	report(r.t, "differences", debeziumrig.Differences(want, r.tables()))
}

func (r *replica) stop() {
	for _, w := range r.workers {
		if code := w.Stop(); code != 0 {
			r.t.Errorf("a worker exited with %d", code)
		}
	}
}

func report(t *testing.T, what string, lines []string) {
	t.Helper()
	if len(lines) > 0 {
		t.Errorf("%d %s:\n%s", len(lines), what, strings.Join(lines[:min(len(lines), 60)], "\n"))
	}
}
