package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
)

const asJSON = "value: {format: json}"

// orders merges each order into a list of its name, its total, why it closed and
// whether it is partial. It adds these keys to aggregation.
func orders(keys string) string {
	return `aggregation: {group_by: [{expr: value.order}], close_when: 'value.last == true', ` +
		`merge: '[records[0].value.order, sum(records, .value.amount), closed_by, partial]', ` + keys + `}`
}

func line(order, amount string) string {
	return fmt.Sprintf(`{"order": %q, "amount": %s}`, order, amount)
}

func lastLine(order, amount string) string {
	return strings.TrimSuffix(line(order, amount), "}") + `, "last": true}`
}

// produceUnkeyed is for values that have a colon.
func (s *scene) produceUnkeyed(partition int32, values ...string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: s.topic, Partition: partition, Value: []byte(value)})
	}
	s.kafka.Produce(records...)
}

// wantReport runs a command, or fetches a route, and looks for each of the parts.
func (s *scene) wantReport(w *harness.Worker, what string, parts ...string) {
	s.Helper()
	var text string
	if strings.HasPrefix(what, "/") {
		_, text = w.Get(what)
	} else {
		text, _ = w.Command(what)
	}
	s.wantText(what, text, parts...)
}

func TestABufferClosesByContentOrByIdleness(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "a:1", "b:1", "a:end", "b:2")
	// The idle time is longer than the max_wait of a connector that closes neither way.
	w := s.start(`aggregation: {group_by: [key], close_when: 'value endsWith "end"', max_idle: 700ms}`, "delivery: {ordering: none}")
	s.awaitCommit(0, 4)
	s.want("batches", strings.Split(fmt.Sprint(s.http.Batches()), "] ["), []string{"[[a:1 a:end", "b:1 b:2]]"})
	s.wantReport(w, "why", "batches closed by: max_idle 1, close_when 1")
	s.wantReport(w, "/metrics", `batches_closed_total{connector="c",reason="close_when"} 1`, `batches_closed_total{connector="c",reason="max_idle"} 1`)
}

func TestMergedRecordsTakeTheirSourcesWithThem(t *testing.T) {
	s := newScene(t, 1)
	s.http.Refuse("refused", http.StatusBadRequest)
	bad, refused := line("thinned", `"two"`), []string{line("refused", "1"), line("refused", "2"), lastLine("refused", "3")}
	s.produceUnkeyed(0, line("exact", "0.1"), refused[0], line("thinned", "1"), bad, refused[1],
		lastLine("exact", "0.2"), refused[2], lastLine("thinned", "9007199254740993"))
	w := s.start(asJSON, withDLQ, orders(""))
	s.awaitCommit(0, 8)

	s.wantInAnyOrder("delivered", s.http.Lines(), []string{`["exact",0.3,"close_when",false]`, `["thinned",9007199254740994,"close_when",true]`})
	s.wantInAnyOrder("dead letters, with the spaces of their originals", s.deadLetters(), append(slices.Clone(refused), bad))
	for _, letter := range s.kafka.ReadAll(s.dlq) {
		want := map[bool]string{true: "holdfast.MergeFailed", false: "holdfast.Rejected"}[string(letter.Value) == bad]
		s.wantText("the letter's kind", header(letter, "__connect.errors.exception.class.name"), want)
	}
	s.wantReport(w, "why", "of 8 records read: 2 delivered, 2 replaced or merged, 4 dead-lettered\n")

	s.http.Answer(nil)
	output, _ := w.Command("dlq", "replay")
	s.wantText("the replay", output, "3 replayed, 1 failed again")
	s.want("replayed", s.http.Lines()[2:], []string{`["refused",6,"close_when",false]`})
}

func TestAStopSendsOpenGroupsAsPartial(t *testing.T) {
	s := newScene(t, 1)
	s.produceUnkeyed(0, line("a", "1"), line("b", "2"), line("a", "3"))
	w := s.start(asJSON, orders(""), "stall_after: 1ms")
	if c := w.Await("c", "the lines buffered", hasRead(3)); c.Partitions[0].Held != 0 || c.Partitions[0].Stalled || s.http.Requests() > 0 {
		t.Fatalf("open groups must hold their offsets, and are no stall: %+v", c)
	}
	s.stopCleanly(w)
	s.wantCommit(0, 3)
	s.wantInAnyOrder("delivered", s.http.Lines(), []string{`["a",4,"drain",true]`, `["b",2,"drain",true]`})
}

func TestARepeatIsDroppedOnlyIfItsFirstWasDelivered(t *testing.T) {
	s := newScene(t, 1)
	s.http.Refuse("bad", http.StatusBadRequest)
	s.produce(0, "a:1", "a:2", "b:bad", "b:2", "no id", "no id")
	w := s.start(withDLQ, "aggregation: {dedupe: {by: key}, max_records: 4}")
	s.awaitCommit(0, 6)
	s.wantInAnyOrder("dead letters", s.deadLetters(), []string{"b:bad", "b:2"})

	s.produce(0, "a:3", "b:3")
	s.awaitCommit(0, 8)
	s.want("delivered", s.http.Lines(), []string{"a:1", "no id", "no id", "b:3"})
	w.Await("c", "all settled", func(c status.Connector) bool { return c.Totals.Settled() == 8 && c.Totals.Unsettled() == 0 })
	s.wantReport(w, "status", "DEDUPLICATED")
	s.wantReport(w, "/metrics", `records_total{connector="c",outcome="deduplicated"} 2`)
}
