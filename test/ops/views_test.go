package ops

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// receiver returns a sink whose receiver answers code to everything or, with 0, never answers.
func (s *scene) receiver(code int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); code == 0 {
			<-r.Context().Done()
			return
		}
		w.WriteHeader(code)
	}))
	s.Cleanup(server.Close)
	return "sink: {plugin: http, config: {url: '" + server.URL + "', format: lines}}"
}

// unopenableSink returns a sink whose database hangs up on every caller.
func (s *scene) unopenableSink() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return "sink: {plugin: postgres, config: {url: 'postgres://u@" + listener.Addr().String() + "/d', table: t}}"
}

func is(condition status.Condition) func(status.Connector) bool {
	return func(c status.Connector) bool { return c.Condition == condition }
}

// view is what every view should say of one connector.
type view struct {
	name      string
	condition status.Condition
	connect   string
	// lag is as the commands print it. partitions is how many it owns.
	lag        string
	partitions int
	exitCode   int
	unready    bool
	// says is in both status and why.
	says string
}

func TestEveryViewAgreesInEveryCondition(t *testing.T) {
	s := newScene(t, 1)
	const patient = "stall_after: 1h"
	w := harness.NewWorker(t, s.kafka, "shutdown_timeout: 1h\n"+file(
		s.connector("running"), s.connector("paused"), s.connector("stopped"),
		s.connector("starting", s.unopenableSink()),
		s.connector("joining", "topics: ["+s.topic+"-mistyped]"),
		s.connector("holding", s.receiver(http.StatusBadRequest), "aggregation: {max_wait: 1s, max_records: 100}", "dlq: {topic: "+s.dlq+", isolate: false}"),
		s.connector("stalled", s.receiver(0), "stall_after: 100ms", "delivery: {timeout: 1h}"),
		s.connector("stopping", s.receiver(0), patient, "delivery: {timeout: 1h}"),
		s.connector("waiting", s.receiver(http.StatusUnauthorized), "restart: {enabled: false}"),
		s.connector("retrying", s.receiver(http.StatusUnauthorized), "restart: {initial: 1h, max: 1h}"),
	), httpSink, "./cmd/holdfast-sink-postgres")
	s.produce(0, slices.Repeat([]string{"1"}, 100)...)
	w.Start()
	for _, name := range []string{"paused", "stopped"} {
		s.awaitCommit(name, 0, 100)
	}
	s.call(w, "PUT /connectors/paused/pause", 202)
	s.call(w, "PUT /connectors/stopped/stop", 204)
	w.Await("waiting", "its failure", hasFailed)
	w.Await("retrying", "its failure", hasFailed)
	s.awaitCommit("holding", 0, 100) // with no witness, its first batch becomes letters and the next is held
	w.Await("stopping", "its write", func(c status.Connector) bool { return c.InFlightBatches > 0 })
	go request(w.Admin, "PUT /connectors/stopping/stop") // it answers only once the drain is over
	w.Await("stopping", "its drain", is("stopping"))
	for range 3 { // a paused connector's last fetch must not see them all
		s.produce(0, slices.Repeat([]string{"1"}, 500)...)
	}
	s.awaitCommit("running", 0, 1600)

	views := []view{
		{"running", "running", "RUNNING", "0", 1, 0, false, ""},
		{"paused", "paused", "PAUSED", "1,500", 1, 0, false, ""},
		{"stopped", "stopped", "STOPPED", "1,500 (group)", 0, 0, false, ""},
		{"starting", "starting", "UNASSIGNED", "1,600 (group)", 0, 0, true, "plugin process 0"},
		{"joining", "joining", "RUNNING", "unknown", 0, 0, true, "-mistyped"},
		{"holding", "holding", "RUNNING", "1,500", 1, 1, true, "as the sink rejects everything"},
		{"stalled", "stalled", "RUNNING", "1,600", 1, 1, true, ""},
		{"stopping", "stopping", "UNASSIGNED", "1,600 (group)", 1, 0, false, ""},
		{"waiting", "failed", "FAILED", "1,600 (group)", 0, 1, true, "it waits for you to mend the cause and run holdfast restart waiting"},
		{"retrying", "failed", "FAILED", "1,600 (group)", 0, 1, true, "restart 1 is due in"},
	}
	for _, condition := range status.Conditions {
		if !slices.ContainsFunc(views, func(v view) bool { return v.condition == condition }) {
			t.Errorf("no connector is %s", condition)
		}
	}
	for _, v := range views {
		s.compareViews(w, v)
	}
	s.call(w, "GET /metrics", 200, `holdfast_connector_needs_operator{connector="waiting"} 1`,
		`holdfast_connector_needs_operator{connector="retrying"} 0`, `holdfast_connector_next_attempt_seconds{connector="retrying"}`)
	s.run(w, "why waiting", 0, "when it failed, "+s.topic+"/0 was at offset 0")
	s.run(w, "skip waiting --held", 1, "is not running", "mend the cause and run holdfast restart waiting")
	s.run(w, "skip retrying --held", 1, "is not running", "restart 1 is due in")
	s.run(w, "skip stopped --held", 1, "is not running", "it is stopped until")
	if text := s.run(w, "status retrying waiting", 1, "at once with holdfast restart retrying"); strings.Contains(text, "last ended") {
		t.Errorf("status tells of an exit that the worker caused:\n%s", text)
	}
}

func (s *scene) compareViews(w *harness.Worker, v view) {
	s.Helper()
	lag, _, _ := strings.Cut(strings.ReplaceAll(v.lag, ",", ""), " ")
	shows := func(c status.Connector) bool {
		return c.Condition == v.condition && len(c.Partitions) == v.partitions && c.LagOfGroup == (strings.Contains(v.lag, "group") || lag == "unknown") &&
			(lag == "unknown" && c.LagAgeSeconds == nil && len(c.Troubles) > 0 || fmt.Sprint(c.Lag) == lag && !c.LagStale)
	}
	w.Await(v.name, fmt.Sprintf("/v1/status to show %+v", v), shows)
	if why := decode[status.Why](s, s.call(w, "GET /v1/connectors/"+v.name+"/why", 200)); !shows(why.Connector) {
		s.Errorf("/v1's why shows %+v, want %+v", why.Connector, v)
	}

	row := regexp.MustCompile(fmt.Sprintf(`\n%s %s %d [\d.,]+ %s `, v.name, v.condition, v.partitions, regexp.QuoteMeta(v.lag)))
	if table := s.run(w, "status "+v.name, v.exitCode, v.says); !row.MatchString(table) {
		s.Errorf("status shows %s, want %+v", table, v)
	}
	s.run(w, "why "+v.name, 0, fmt.Sprintf("%s: %s; ", v.name, v.condition), "; lag "+v.lag+"\n", v.says)

	connect := s.call(w, "GET /connectors/"+v.name+"/status", 200, `"connector":{"state":"`+v.connect+`"`)
	probe := s.call(w, "GET /readyz", 503)
	if strings.Contains(probe, fmt.Sprintf("%s is not ready: it is %s", v.name, v.condition)) != v.unready {
		s.Errorf("/readyz says %s, want %+v", probe, v)
	}
	if v.condition == "failed" {
		s.wantText(connect, v.says)
		s.wantText(probe, v.says)
	}

	metrics, label := s.call(w, "GET /metrics", 200), `connector="`+v.name+`"`
	for series, want := range map[string]bool{
		fmt.Sprintf(`holdfast_connector_condition{condition="%s",%s} 1`, v.condition, label): true,
		"holdfast_lag_records{" + label + "} " + lag + "\n":                                  lag != "unknown",
		"holdfast_lag_records{" + label:                                                      lag != "unknown",
		"holdfast_partition_held_offset{" + label:                                            v.partitions > 0,
		"holdfast_connector_failed_seconds{" + label:                                         v.condition == "failed",
	} {
		if strings.Contains(metrics, series) != want {
			s.Errorf("that the metrics have %s is not %t", series, want)
		}
	}
}

func TestAHoldIsExplainedAndReleased(t *testing.T) {
	s := newScene(t, 1)
	s.http.Refuse("bad", http.StatusBadRequest)
	w := s.start(s.connector("c"))
	w.Await("c", "its partition", owns(1))
	s.run(w, "skip c --held", 1, "no records are held")
	s.produce(0, slices.Repeat([]string{"bad"}, 100)...)
	w.Await("c", "a hold", is(status.Holding))

	s.run(w, "why", 0, "look like an outage", "400", "more (dlq.hold_for", "holdfast skip c --held")
	s.run(w, "skip c "+s.topic+"/0 --held", 2, "its name alone")
	s.call(w, `POST /v1/connectors/c/skip {"held":true,"offset":3}`, 400, "nothing beside it")
	s.run(w, "skip c --held", 0, "The hold is over", "rejections with the same cause")
	s.awaitCommit("c", 0, 100)
	if letters := len(s.deadLetters()); letters != 100 {
		t.Errorf("there are %d dead letters", letters)
	}
	s.run(w, "status", 0, "c running")
	s.call(w, `POST /v1/connectors/c/skip {"held":true}`, 409)
	s.call(w, "GET /metrics", 200, `holdfast_outages_total{connector="c"} 1`, `holdfast_outage_seconds{connector="c",source="sink"} 0`+"\n")
	for line, want := range map[string]int{"records are held back": 1, "the hold has ended": 1, "recovered": 0} {
		if got := strings.Count(w.Log(), line); got != want {
			t.Errorf("the log says %q %d times", line, got)
		}
	}
}

func TestAProvedHoldCountsDownToGiveUpAfter(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "good")
	w := s.start(s.connector("c", "delivery: {retry: {initial: 10ms, max: 100ms, give_up_after: 2h}}"))
	s.awaitCommit("c", 0, 1)
	s.http.Refuse("", http.StatusBadRequest)
	s.produce(0, slices.Repeat([]string{"bad"}, 100)...)
	w.Await("c", "more time left than hold_for", func(c status.Connector) bool {
		return len(c.Outages) > 0 && c.Outages[0].SecondsLeft != nil && *c.Outages[0].SecondsLeft > 3600
	})
	if why := s.run(w, "why", 0, "or for 1h59m", "give_up_after"); strings.Contains(why, "however long") {
		t.Errorf("why promises a hold with no end:\n%s", why)
	}
}

func TestADestinationThatHangsIsStalledUntilSomethingMoves(t *testing.T) {
	s := newScene(t, 1)
	mended := make(chan struct{})
	s.http.Answer(func([]string) int {
		select {
		case <-mended:
		case <-t.Context().Done():
		}
		return http.StatusOK
	})
	s.produce(0, "v")
	w := s.start(s.connector("c", "stall_after: 150ms", "delivery: {timeout: 300ms, retry: {initial: 10ms, max: 10ms}}"))
	w.Await("c", "a stall", is(status.Stalled))
	w.Await("c", "four attempts", func(c status.Connector) bool {
		if c.Condition != status.Stalled || c.Ready {
			t.Fatalf("it is %s again after %d retries", c.Condition, c.Totals.Retries)
		}
		return c.Totals.Retries >= 3
	})
	close(mended)
	w.Await("c", "it to run", is("running"))
}

func TestBatchesThatCloseForMemoryAreForetoldAndExplained(t *testing.T) {
	s := newScene(t, 1)
	var values []string
	for i := range 3000 {
		values = append(values, fmt.Sprintf("%d:%s", i%20, strings.Repeat("x", 1000)))
	}
	s.produce(0, values...)
	w := harness.NewWorker(t, s.kafka, "memory_limit: 2MiB\n"+file(s.connector("c", "aggregation: {max_wait: 1h, group_by: [key]}")), httpSink)
	s.run(w, "validate", 0, "warning: batches will close early for memory", "is valid")
	w.Start()
	c := w.Await("c", "only buffers to be left", func(c status.Connector) bool {
		return c.Totals.Read == 3000 && c.Partitions[0].InFlight == 0 && c.Partitions[0].Hold.Stage == status.StageBuffer
	})
	closed := c.Totals.BatchesClosed[status.ClosedMemory]
	why := s.run(w, "why", 0, "batches are closing early for lack of memory", "batches closed by: memory ")
	if strings.Contains(why, "nothing is wrong") || closed == 0 {
		t.Errorf("after %d batches closed for memory, why says: %s", closed, why)
	}
	s.call(w, "GET /metrics", 200, `holdfast_batches_closed_total{connector="c",reason="max_wait"} 0`)
}

func TestTheLagAgesOnceKafkaIsGone(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, testenv.FakeKafka(t), 1)
	s.produce(0, "v")
	w := s.start(s.connector("c"))
	w.Await("c", "a lag of 0", func(c status.Connector) bool { return c.Totals.Delivered == 1 && c.Lag == 0 && !c.LagStale })
	s.kafka.Fake.Close()
	w.Await("c", "the lag to age", func(c status.Connector) bool {
		return c.Condition == status.Joining && len(c.Troubles) > 0 && (c.LagAgeSeconds == nil || *c.LagAgeSeconds > 1.5)
	})
	w.Kill()
	w.Start()
	w.Await("c", "a reason", func(c status.Connector) bool { return c.Condition == status.Joining && len(c.Troubles) > 0 })
	s.run(w, "why", 0, "c: joining; ", "lag unknown", "no broker answers")
}
