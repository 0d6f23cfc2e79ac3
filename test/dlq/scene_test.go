// Package dlq tests the holdfast dlq commands against the embedded broker or,
// under make test-real, against Apache Kafka.
package dlq

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const exitFailedAgain = 4

// scene is the connector "c", its DLQ and its destination.
type scene struct {
	*testing.T
	kafka             *testenv.Cluster
	topic, group, dlq string
	http              *harness.Destination
	worker            *harness.Worker
	// stdin is what the next commands read.
	stdin string
}

func newScene(t *testing.T, keys ...string) *scene {
	t.Parallel()
	kafka := testenv.Kafka(t)
	s := &scene{T: t, kafka: kafka, topic: kafka.Name("topic"), group: kafka.Name("group"), dlq: kafka.Topic(2, "retention.ms=-1"), http: harness.NewDestination(t)}
	s.worker = harness.NewWorker(t, kafka, s.config(keys...))
	return s
}

// config gives the connector these keys, a line each. A line that starts with ^
// goes at the top of the file instead.
func (s *scene) config(keys ...string) string {
	if !slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, "sink:") }) {
		keys = append(keys, `sink: {plugin: http, config: {url: "$URL", format: lines}}`)
	}
	top, connector := "", "connectors:\n  - name: c\n    group: $GROUP\n    topics: [$TOPIC]\n    commit_interval: 20ms\n    dlq: {topic: $DLQ}\n"
	for _, key := range keys {
		if line, atTop := strings.CutPrefix(key, "^"); atTop {
			top += line + "\n"
		} else {
			connector += "    " + key + "\n"
		}
	}
	return strings.NewReplacer("$TOPIC", s.topic, "$GROUP", s.group, "$DLQ", s.dlq, "$URL", s.http.URL).Replace(top + connector)
}

func (s *scene) configure(keys ...string) { s.worker.Rewrite(s.config(keys...)) }

func (s *scene) receiptsTopic() string { return "_holdfast-replayed." + s.dlq }

var recordTime = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// letter is a record of source partition 0 that the sink has rejected.
func (s *scene) letter(offset int, value string) *dlq.Letter {
	return &dlq.Letter{
		Record:    connectors.Record{SourceTopic: s.topic, Offset: int64(offset), Value: []byte(value), Timestamp: recordTime},
		Cause:     dlq.Cause{Stage: dlq.StageSink, Kind: dlq.KindRejected, Message: fmt.Sprint("no such order: ", offset)},
		Connector: "c", FailedAt: time.Now(),
	}
}

// letters have the values that values(0, count) returns.
func (s *scene) letters(count int) (letters []*dlq.Letter) {
	for offset, value := range values(0, count) {
		letters = append(letters, s.letter(offset, value))
	}
	return letters
}

func values(first, end int) (all []string) {
	for n := first; n < end; n++ {
		all = append(all, fmt.Sprint("v", n))
	}
	return all
}

func (s *scene) post(partition int32, letters ...*dlq.Letter) {
	records := make([]*kgo.Record, len(letters))
	for i, l := range letters {
		records[i] = &kgo.Record{Topic: s.dlq, Partition: partition, Key: l.Record.Key, Value: l.Record.Value, Timestamp: cmp.Or(l.FailedAt, l.Record.Timestamp)}
		for _, h := range l.Headers() {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: h.Key, Value: h.Value})
		}
	}
	s.kafka.Produce(records...)
}

// output may be read while a process writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// run is one holdfast dlq command.
type run struct {
	*exec.Cmd
	scene          *scene
	stdout, stderr output
}

func (s *scene) begin(args ...string) *run {
	s.Helper()
	binary := testenv.Binary(s, "./cmd/holdfast")
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	s.Cleanup(cancel)
	r := &run{scene: s, Cmd: exec.CommandContext(ctx, binary, slices.Concat([]string{"dlq"}, args, []string{"-c", s.worker.Config})...)}
	r.Stdin, r.Stdout, r.Stderr = strings.NewReader(s.stdin), &r.stdout, &r.stderr
	if err := r.Start(); err != nil {
		s.Fatal(err)
	}
	return r
}

func (r *run) wantExit(code int) *run {
	r.scene.Helper()
	_ = r.Wait() // the exit code says it
	if got := r.ProcessState.ExitCode(); got != code || strings.Contains(r.stderr.String(), "DATA RACE") {
		r.scene.Fatalf("%v exited with %d, want %d\n%s%s", r.Args[1:], got, code, &r.stdout, &r.stderr)
	}
	return r
}

func (r *run) wantText(parts ...string) {
	r.scene.Helper()
	for _, part := range parts {
		if text := r.stdout.String() + r.stderr.String(); !strings.Contains(text, part) {
			r.scene.Fatalf("%v does not say %q:\n%s", r.Args[1:], part, text)
		}
	}
}

func (r *run) decode(into any) {
	r.scene.Helper()
	if err := json.Unmarshal([]byte(r.stdout.String()), into); err != nil {
		r.scene.Fatalf("%v: %v\n%s", r.Args[1:], err, &r.stdout)
	}
}

func (s *scene) run(code int, args ...string) *run {
	s.Helper()
	return s.begin(args...).wantExit(code)
}

type summary struct {
	Letters, Replayed, Corrected, Dismissed, Repeats int
	Causes                                           []struct {
		ID, Kind          string
		Letters, Replayed int
	}
	Others map[string]int `json:"other_connectors"`
}

func (s *scene) list(args ...string) (listed summary) {
	s.Helper()
	s.run(0, append([]string{"list", "--json"}, args...)...).decode(&listed)
	return listed
}

type counts struct {
	Replayed, Dropped, Deduplicated, Repeats, Dismissed int
	FailedAgain                                         int `json:"failed_again"`
	AlreadyReplayed                                     int `json:"already_replayed"`
}

// replay runs one to its end, and returns the lines that arrived meanwhile.
func (s *scene) replay(want counts, args ...string) []string {
	s.Helper()
	before, code := len(s.http.Lines()), 0
	if want.FailedAgain > 0 {
		code = exitFailedAgain
	}
	var got counts
	s.run(code, append([]string{"replay", "--json"}, args...)...).decode(&got)
	if got != want {
		s.Fatalf("replay %v: got %+v, want %+v", args, got, want)
	}
	return s.http.Lines()[before:]
}

func (s *scene) want(got []string, want ...string) {
	s.Helper()
	if !slices.Equal(got, want) {
		s.Fatalf("got %d: %.600s\nwant %d: %.600s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// holdAt keeps the first request with that line waiting, until it is released.
func (s *scene) holdAt(line string) (reached func(), release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	var first sync.Once
	s.http.Answer(func(lines []string) int {
		hold := false
		if slices.Contains(lines, line) {
			first.Do(func() { hold = true })
		}
		if hold {
			close(arrived)
			<-released
		}
		return 200
	})
	release = sync.OnceFunc(func() { close(released) })
	s.Cleanup(release)
	return func() {
		s.Helper()
		select {
		case <-arrived:
		case <-time.After(time.Minute):
			s.Fatalf("%s never reached the destination", line)
		}
	}, release
}
