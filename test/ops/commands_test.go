package ops

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func (s *scene) deadLetters() (values []string) {
	for _, letter := range s.kafka.ReadAll(s.dlq) {
		values = append(values, string(letter.Value))
	}
	return values
}

func (s *scene) completions(w *harness.Worker, command string, args ...string) []string {
	s.Helper()
	output, err := exec.Command(testenv.Binary(s, "./cmd/holdfast"), append([]string{"__complete", command, "-c", w.Config}, args...)...).Output()
	if err != nil {
		s.Fatal(err)
	}
	offered, _, _ := strings.Cut(string(output), ":") // the directive follows
	return strings.Fields(offered)
}

func TestAStallIsSeenExplainedAndSkipped(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "v0", "v1", "v2", "stuck", "v4", "v5", "v6", "v7", "v8")
	s.http.Refuse("stuck", http.StatusServiceUnavailable)
	w := s.start(s.connector("orders", "stall_after: 100ms", "aggregation: {max_records: 3, max_wait: 1h}"))
	held := s.topic + "/0"
	c := w.Await("orders", "a stall at 3", func(c status.Connector) bool {
		return c.Stalled && c.Partitions[0].Committed == 3 && c.Partitions[0].Hold.Attempts > 1
	})

	s.run(w, "status", 1, "orders stalled 1 ", "holdfast why orders")
	if got := decode[status.Worker](s, s.run(w, "status --json", 1)).Connectors[0]; got.Lag != 6 || !got.Stalled {
		t.Fatalf("status --json gave %+v", got)
	}
	s.run(w, "why", 0, held+" is STALLED at offset 3", "503", c.Partitions[0].Hold.BatchID+", 3 records", "5 unsettled", "holdfast skip")
	s.call(w, "GET /readyz", 503, "orders is not ready", held+" offset 3")
	s.call(w, "GET /healthz", 200)
	s.call(w, "GET /metrics", 200, `holdfast_connector_stalled{connector="orders"} 1`, `holdfast_lag_records{connector="orders"} 6`,
		`holdfast_partition_held_offset{connector="orders",partition="0",topic="`+s.topic+`"} 3`)
	s.wantList("connectors offered", s.completions(w, "why", "o"), "orders")
	s.wantList("partitions offered", s.completions(w, "skip", "orders", ""), held)

	s.run(w, "why ordrs", 2, "did you mean orders?")
	s.run(w, "skip orders "+held, 2, "the record at "+held+" offset 3, into "+s.dlq, "add --offset 3")
	s.run(w, "skip orders "+held+" --offset 4", 1, "held at offset 3, not 4")
	s.run(w, "skip orders "+s.topic+"/1 --offset 3", 1, "owns no")
	s.call(w, `POST /v1/connectors/orders/skip {"topic":"`+s.topic+`","partition":0,"offset":4}`, 409, "not 4")
	s.call(w, `POST /v1/connectors/orders/skip {"topic":"`+s.topic+`","offset":3}`, 400)
	s.wantList("dead letters before the skip", s.deadLetters())

	s.run(w, "skip orders "+held+" --offset 3", 0, "1 record")
	s.awaitCommit("orders", 0, 9)
	s.wantList("dead letters", s.deadLetters(), "stuck")
	s.wantList("delivered", s.http.Lines(), "v0", "v1", "v2", "v4", "v5", "v6", "v7", "v8")
	s.run(w, "status", 0, "orders running", " 8 1\n")
	s.call(w, "GET /readyz", 200)
	metrics := s.call(w, "GET /metrics", 200, `holdfast_records_total{connector="orders",outcome="delivered"} 8`,
		`holdfast_records_total{connector="orders",outcome="dead_lettered"} 1`, `holdfast_residence_seconds_count{connector="orders"} 9`)
	for _, stage := range []string{"ordering", "sink", "backoff", "dlq"} {
		if strings.Contains(metrics, `stage="`+stage+`"} 0`+"\n") {
			t.Errorf("no time is counted in the %s stage", stage)
		}
	}

	s.produce(0, "stuck again", "v10", "v11")
	w.Await("orders", "a second stall", isStalled)
	if got := decode[status.Skipped](s, s.run(w, "skip orders "+held+" --offset 9 --batch --json", 0)); got.Records != 3 {
		t.Fatalf("skipped %+v", got)
	}
	s.awaitCommit("orders", 0, 12)
	s.wantList("dead letters", s.deadLetters(), "stuck", "stuck again", "v10", "v11")

	w.Stop()
	s.run(w, "status", 3, "does not answer")
}

func TestWhyNamesBuffersAndOtherOwners(t *testing.T) {
	s := newScene(t, 2)
	settings := s.connector("c", "aggregation: {max_records: 5, max_wait: 1h}")
	a, b := s.start(settings), s.start(settings)
	var mine, theirs status.Partition
	testenv.Eventually(t, "a partition each", func() bool {
		first, second := a.Connector("c"), b.Connector("c")
		if !owns(1)(first) || !owns(1)(second) {
			return false
		}
		mine, theirs = first.Partitions[0], second.Partitions[0]
		return true
	})
	s.produce(mine.Partition, "1", "2", "3", "4")
	a.Await("c", "four records", hasRead(4))
	s.run(a, "why c", 0, "is held at offset 0", "a buffer at 4 of 5", "Owned by other workers")
	if whys := decode[[]status.Why](s, s.run(a, "why --json", 0)); len(whys[0].Elsewhere) != 1 || whys[0].Elsewhere[0].Partition != theirs.Partition {
		t.Fatalf("elsewhere: %+v", whys[0].Elsewhere)
	}
	s.run(a, "why --admin "+b.Admin, 0, "0 of 1 partition held")

	s.call(a, "PUT /connectors/c/stop", 204)
	b.Await("c", "the other worker to take over", owns(2))
	s.call(a, patch(s.offsetOf(0, 0)), 409, "every worker")
	s.call(a, "DELETE /connectors/c/offsets", 409, "every worker")
}

func TestRecordsAndSinksCannotControlTheTerminal(t *testing.T) {
	const controls = "\x1b]0;title\a\u009b2J\u202e"
	s := newScene(t, 1)
	destination := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, "busy"+controls)
	}))
	t.Cleanup(destination.Close)
	s.http.URL = destination.URL
	s.produce(0, slices.Repeat([]string{"hot" + controls + ":v"}, 10)...)
	w := s.start(s.connector("c", "aggregation: {max_records: 2, max_wait: 1h}", "delivery: {ordering: key}", "stall_after: 1ms"))
	w.Await("c", "a failed attempt", func(c status.Connector) bool { return c.Totals.Read == 10 && c.Totals.Retries > 0 })

	s.run(w, "why", 0, "Hot keys", `"hot\x1b]0;title`, "8 records waiting")
	for line, code := range map[string]int{"status": 1, "status --json": 1, "why": 0, "why --json": 0, "skip c " + s.topic + "/0": 2} {
		if output := s.run(w, line, code, "busy"); strings.ContainsAny(output, "\x1b\a\u009b\u202e") {
			t.Errorf("holdfast %s printed %q", line, output)
		}
	}
}
