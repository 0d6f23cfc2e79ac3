package upgrade

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const (
	timed       = "aggregation: {max_wait: 100ms}"
	decoded     = "value: {format: json}"
	quickRetry  = "retry: {initial: 20ms, max: 100ms}"
	exactlyOnce = "delivery: {guarantee: exactly_once, " + quickRetry + "}"
)

// job is an exactly-once connector, and a way to read its destination.
type job struct {
	*connector
	stored func() (ids []string)
	// receiver is nil for any sink but http.
	receiver *receiver
}

// Each of these settings has a part in a batch's id, its digest or its bounds.
func TestBatchesThatTheReleaseSealedAreRebuilt(t *testing.T) {
	upgrades(t, []string{"http", "file"}, func(s *scene, next version) {
		jobs := []job{
			s.httpJob("bytes", asJSON, exactlyOnce, timed),
			s.httpJob("avro", asAvro, exactlyOnce, timed, "key: {format: string}", "value: {format: avro}"),
			s.httpJob("connect", asConnectJSON, exactlyOnce, timed, "value: {format: connect_json}"),
			s.httpJob("grouped", asJSON, exactlyOnce, decoded, "transforms: [{rename: {total: sum}}]",
				"aggregation: {max_wait: 100ms, group_by: [{header: region}]}"),
			s.httpJob("unordered", asJSON, "aggregation: {max_wait: 100ms, max_records: 2}",
				"delivery: {guarantee: exactly_once, ordering: none, "+quickRetry+"}"),
			s.httpJob("latest", asJSON, "aggregation: {max_wait: 100ms, strategy: latest_per_key}",
				"delivery: {guarantee: exactly_once, ordering: key, "+quickRetry+"}"),
			s.fileJob(),
		}
		s.crashAndUpgrade(next, fmt.Sprintf("  schema_registry: {url: %q}\n", s.registry()), jobs...)
	})
}

func (s *scene) httpJob(name string, encode func(string) []byte, keys ...string) job {
	r := newReceiver(s.T)
	c := s.connector(name, 3, append(keys, r.sink())...)
	c.encode = encode
	return job{c, r.storedIDs, r}
}

func (s *scene) fileJob() job {
	dir := s.TempDir()
	c := s.connector("file", 3, exactlyOnce, timed, fmt.Sprintf("sink: {plugin: file, config: {dir: %q}}", dir))
	return job{connector: c, stored: func() (ids []string) {
		paths, _ := filepath.Glob(filepath.Join(dir, "[^.]*"))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			s.must(err)
			ids = append(ids, idsIn(string(text))...)
		}
		return ids
	}}
}

// asAvro writes Confluent's frame for schema 1, a short string and the long 21.
func asAvro(id string) []byte {
	return slices.Concat([]byte{0, 0, 0, 0, 1, byte(2 * len(id))}, []byte(id), []byte{42})
}

// registry serves the one schema that asAvro uses.
func (s *scene) registry() (url string) {
	const schema = `{"type":"record","name":"Order","fields":[{"name":"id","type":"string"},{"name":"total","type":"long"}]}`
	mux := http.NewServeMux()
	mux.HandleFunc("/schemas/ids/1", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"schema":%q}`, schema)
	})
	server := httptest.NewServer(mux)
	s.Cleanup(server.Close)
	return server.URL
}

func asConnectJSON(id string) []byte {
	return fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"id","type":"string"},`+
		`{"field":"day","type":"int32","name":"org.apache.kafka.connect.data.Date"}]},"payload":{"id":%q,"day":19782}}`, id)
}

// crashAndUpgrade kills the release with work unfinished on every partition,
// and lets the next version finish it.
func (s *scene) crashAndUpgrade(next version, top string, jobs ...job) {
	s.limitLetters(4000)
	var connectors []*connector
	for _, j := range jobs {
		j.produceTrouble()
		connectors = append(connectors, j.connector)
	}
	w := s.worker(release(s.T), staticMember+top, connectors...)
	w.Start()
	for _, j := range jobs {
		j.awaitTrouble(w)
	}
	w.Kill()

	s.limitLetters(1_000_000)
	for _, j := range jobs {
		// These would join any batch that was cut afresh.
		j.produceEverywhere(good, good)
		if j.receiver != nil {
			j.receiver.setOutage(false)
		}
	}
	next.install(w)
	w.Start()
	for _, j := range jobs {
		j.awaitTheEnd(w)
	}
	s.stopCleanly(w)
	for _, j := range jobs {
		j.audit()
	}
}

func (s *scene) limitLetters(bytes int) {
	limit := []kadm.AlterConfig{{Op: kadm.SetConfig, Name: "max.message.bytes", Value: new(fmt.Sprint(bytes))}}
	altered, err := s.kafka.Admin().AlterTopicConfigs(s.Context(), limit, s.dlq)
	s.must(err)
	s.must(altered[0].Err)
	s.kafka.AwaitChanges()
}

// produceTrouble gives partition 0 a batch that is written, but held by a dead
// letter too large for the DLQ. Over HTTP, partition 1 gets a batch that is
// halved and then in doubt, and partition 2 one that is sealed and not stored.
func (j job) produceTrouble() {
	records := j.records(0, good, bad, good)
	records[1].Value = nil // Every sink here rejects a tombstone.
	for range 400 {
		records[1].Headers = append(records[1].Headers, kgo.RecordHeader{Key: "padding", Value: []byte(rand.Text())})
	}
	j.send(records...)
	if j.receiver == nil {
		j.produce(1, good, good)
		j.produce(2, good, good)
		return
	}
	j.receiver.setOutage(true)
	j.produce(1, bad, good, good, good, good, inDoubt, good, good)
	records = j.records(2, good, good, down, good, good)
	// Under latest_per_key the record after this one replaces it. It has no id, so the audit ignores it.
	j.send(slices.Insert(records, 2, &kgo.Record{Partition: 2, Key: records[2].Key, Value: j.encode("replaced")})...)
}

func (j job) awaitTrouble(w *harness.Worker) {
	j.Helper()
	w.Await(j.name, j.name+" to wait for the DLQ", func(c status.Connector) bool {
		return slices.ContainsFunc(c.Partitions, func(p status.Partition) bool {
			return p.Partition == 0 && p.Hold != nil && p.Hold.Stage == status.StageDLQ && p.Hold.Offset == 1
		})
	})
	if j.receiver != nil {
		testenv.Eventually(j, j.name+" to meet the outage", func() bool {
			ids := j.receiver.unansweredIDs()
			return slices.ContainsFunc(ids, ofKind(inDoubt)) && slices.ContainsFunc(ids, ofKind(down)) && j.committed(1) > 0
		})
	}
}

func (j job) audit() {
	j.Helper()
	j.wantEachOnce(j.stored())
	if j.receiver != nil {
		j.want(j.name+" never sent again under their batch's id", j.receiver.unansweredIDs(), nil)
	}
	var letters []string
	for _, letter := range j.kafka.ReadAll(j.dlq) {
		// A letter that was on its way at the kill may land too.
		if header(letter, "__connect.errors.connector.name") == j.name && !slices.Contains(letters, string(letter.Key)) {
			letters = append(letters, string(letter.Key))
		}
	}
	j.want(j.name+" dead-lettered", letters, slices.DeleteFunc(slices.Clone(j.produced), func(id string) bool { return !ofKind(bad)(id) }))
}

func header(record *kgo.Record, key string) (value string) {
	for _, h := range record.Headers {
		if h.Key == key {
			value = string(h.Value)
		}
	}
	return value
}

// At least once, a commit's metadata lists what is settled beyond its offset.
func TestWhatTheReleaseSettledAheadOfItsOffsetIsNotRepeated(t *testing.T) {
	s, destination := newScene(t), harness.NewDestination(t)
	c := s.connector("c", 1, "aggregation: {max_records: 1}", "delivery: {ordering: none, "+quickRetry+"}",
		fmt.Sprintf("sink: {plugin: http, config: {url: %q}}", destination.URL))
	c.produce(0, good, down, good, good, down, good)
	destination.Refuse(down, http.StatusServiceUnavailable)
	w := s.worker(release(t), "shutdown_timeout: 3s\n", c)
	w.Start()
	w.Await("c", "the good records", func(c status.Connector) bool { return c.Totals.Delivered == 4 })
	w.Stop()
	if offset, metadata := s.kafka.Committed(c.group, c.topic, 0); offset != 1 || !strings.HasPrefix(metadata, "hf1:") {
		t.Fatalf("the release committed %d with %q", offset, metadata)
	}

	destination.Answer(nil)
	today(t, "http").install(w)
	w.Start()
	c.awaitTheEnd(w)
	c.wantEachOnce(idsIn(destination.Lines()...))
}
