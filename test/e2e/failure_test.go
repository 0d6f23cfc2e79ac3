package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
)

const quickRetries = "delivery: {retry: {initial: 5ms, max: 50ms}}"

func TestTwoBadRecordsInAThousand(t *testing.T) {
	s := newScene(t, 1)
	all := values("v", 0, 1000)
	all[137], all[800] = "bad137", "bad800"
	s.produce(0, all...)
	s.http.Refuse("bad", http.StatusUnprocessableEntity)
	s.start(withDLQ, "aggregation: {max_wait: 1h}")

	s.awaitCommit(0, 1000)
	s.want("dead letters", s.deadLetters(), []string{"bad137", "bad800"})
	s.want("delivered", s.http.Lines(), slices.DeleteFunc(all, func(v string) bool { return v[0] == 'b' }))
}

func TestADeadLetterKeepsTheOriginalBytes(t *testing.T) {
	s := newScene(t, 2)
	at := time.Now().Add(-time.Hour).Truncate(time.Millisecond)
	originals := []*kgo.Record{
		{Key: []byte{0, 0xff}, Value: []byte(`{ "secret": "bad" }`), Headers: []kgo.RecordHeader{{Key: "h"}, {Key: "h", Value: []byte{}}, {Key: "i", Value: []byte{0xfe}}}},
		{Key: []byte{}, Value: []byte("not json")},
	}
	for _, r := range originals {
		r.Topic, r.Partition, r.Timestamp = s.topic, 1, at
	}
	s.kafka.Produce(originals[0])
	s.http.Refuse("bad", http.StatusBadRequest)
	s.start(withDLQ, "value: {format: json}", "transforms: [{rename: {secret: other}}]", "aggregation: {max_wait: 0s}")
	s.awaitCommit(1, 1)
	s.kafka.Produce(originals[1])
	s.awaitCommit(1, 2)

	letters := s.kafka.ReadAll(s.dlq)
	if len(letters) != 2 {
		t.Fatalf("%d dead letters, want 2", len(letters))
	}
	for i, letter := range letters {
		want := originals[i]
		sameHeaders := len(want.Headers) == 0 || reflect.DeepEqual(letter.Headers[:len(want.Headers)], want.Headers)
		if !reflect.DeepEqual(letter.Key, want.Key) || !bytes.Equal(letter.Value, want.Value) || !letter.Timestamp.Equal(at) || !sameHeaders {
			t.Errorf("letter %d is %+v, want %+v", i, letter, want)
		}
		var got []string
		for _, name := range []string{"topic", "partition", "offset", "connector.name", "stage"} {
			got = append(got, header(letter, "__connect.errors."+name))
		}
		s.want("error headers", got, []string{s.topic, "1", fmt.Sprint(i), "c", []string{"TASK_PUT", "VALUE_CONVERTER"}[i]})
	}
	s.wantText("the cause", header(letters[0], "__connect.errors.exception.message"), "400")
	if header(letters[0], "__holdfast.errors.attempts") != "1" || len(header(letters[0], "__holdfast.errors.batch.id")) != 32 {
		t.Errorf("the attempts or the batch's id are wrong: %q", letters[0].Headers)
	}
}

func TestWithoutIsolationARejectedBatchGoesWhole(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "a", "bad", "c", "d", "e", "f")
	s.http.Refuse("bad", http.StatusBadRequest)
	s.start("dlq: {topic: $DLQ, isolate: false}", "aggregation: {max_records: 3, max_wait: 1h}")
	s.awaitCommit(0, 6)
	s.want("dead letters", s.deadLetters(), []string{"a", "bad", "c"})
	s.want("delivered", s.http.Lines(), []string{"d", "e", "f"})
}

func TestAnOutageIsRetriedLoggedOnceAndNeverDeadLettered(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, values("v", 0, 10)...)
	s.http.Refuse("", http.StatusServiceUnavailable)
	w := s.start(withDLQ, quickRetries, "stall_after: 50ms", "aggregation: {max_records: 5}")

	c := w.Await("c", "many retries", func(c status.Connector) bool { return c.Totals.Retries > 10 && c.Stalled })
	s.wantText("the hold", c.Partitions[0].Hold.WaitingFor, "attempt", "503")
	s.wantCommit(0, 0)
	if code, _ := w.Get("/readyz"); code != http.StatusServiceUnavailable {
		t.Errorf("/readyz answers %d for a stalled connector", code)
	}
	if lines := strings.Count(w.Log(), "part=sink"); lines != 1 {
		t.Errorf("the outage was logged %d times", lines)
	}

	s.http.Answer(nil)
	s.awaitCommit(0, 10)
	s.want("delivered", s.http.Lines(), values("v", 0, 10))
	s.want("dead letters", s.deadLetters(), nil)
}

func TestGivingUpSendsTheWholeBatch(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "a", "stuck", "c", "d")
	s.http.Refuse("stuck", http.StatusInternalServerError)
	s.start(withDLQ, "delivery: {retry: {initial: 5ms, give_up_after: 200ms}}", "aggregation: {max_records: 2, max_wait: 1h}")
	s.awaitCommit(0, 4)
	s.want("dead letters", s.deadLetters(), []string{"a", "stuck"})
	s.want("delivered", s.http.Lines(), []string{"c", "d"})
}

func TestAFailureHoldsTheOffsetThroughShutdown(t *testing.T) {
	for name, test := range map[string]struct {
		code  int
		keys  []string
		cause string
	}{
		"fatal answer":         {http.StatusUnauthorized, []string{withDLQ}, "401"},
		"rejected with no DLQ": {http.StatusBadRequest, nil, "dlq.topic"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1)
			s.produce(0, "first", "refused", "third")
			s.http.Refuse("refused", test.code)
			w := s.start(append(test.keys, "aggregation: {max_records: 1}")...)
			s.wantText("the error", w.Await("c", "the failure", hasFailed).Error, test.cause)
			if code := w.Stop(); code != 1 {
				t.Errorf("the worker exited with %d after a failure", code)
			}
			s.wantCommit(0, 1)
			s.want("dead letters", s.deadLetters(), nil)

			s.http.Answer(nil)
			w.Start()
			s.awaitCommit(0, 3)
			if lines := s.http.Lines(); !slices.Equal(lines[len(lines)-2:], []string{"refused", "third"}) {
				t.Fatalf("delivered %q", lines)
			}
		})
	}
}

func TestConnectorsFailApart(t *testing.T) {
	s := newScene(t, 1)
	s.http.Refuse("", http.StatusForbidden)
	w := harness.Start(t, s.kafka, s.config(toFiles, "aggregation: {max_wait: 0s}")+s.expand(`
  - {name: broken, group: $GROUP-broken, topics: [$TOPIC], aggregation: {max_wait: 0s}, `+toHTTP+`}`))
	s.produce(0, "before")
	w.Await("broken", "the failure", hasFailed)
	s.produce(0, "after")
	s.awaitCommit(0, 2)
	s.want("written", s.fileLines(), []string{"before", "after"})
}

func heldForDLQ(text string) func(status.Connector) bool {
	return func(c status.Connector) bool {
		return len(c.Partitions) > 0 && c.Partitions[0].Hold != nil &&
			c.Partitions[0].Hold.Stage == status.StageDLQ && strings.Contains(c.Partitions[0].Hold.WaitingFor, text)
	}
}

func TestAMissingDLQHoldsTheOffsetUntilItIsMade(t *testing.T) {
	s := newScene(t, 1)
	s.produce(0, "a", "bad", "c")
	s.http.Refuse("bad", http.StatusBadRequest)
	w := s.start("dlq: {topic: $DLQ, create: false}", quickRetries, "aggregation: {max_records: 1}")
	w.Await("c", "the remedy", heldForDLQ("create it"))
	s.awaitCommit(0, 1)

	s.kafka.CreateTopic(s.dlq, 1)
	s.awaitCommit(0, 3)
	s.want("dead letters", s.deadLetters(), []string{"bad"})
}

func TestAnOversizedLetterHoldsTheOffsetAndItsNeighboursGoThrough(t *testing.T) {
	s := newScene(t, 1)
	s.kafka.CreateTopic(s.dlq, 1, "max.message.bytes=4000")
	big := "bad"
	for len(big) < 20000 {
		big += rand.Text()
	}
	s.produce(0, "bad0", big, "bad2")
	s.http.Refuse("bad", http.StatusBadRequest)
	w := s.start("dlq: {topic: $DLQ, isolate: false}", quickRetries, "aggregation: {max_records: 3, max_wait: 1h}")
	w.Await("c", "the remedy", heldForDLQ("max.message.bytes"))
	s.awaitCommit(0, 1)
	s.want("dead letters", s.deadLetters(), []string{"bad0", "bad2"})

	raise := []kadm.AlterConfig{{Op: kadm.SetConfig, Name: "max.message.bytes", Value: new("1000000")}}
	if _, err := s.kafka.Admin().AlterTopicConfigs(t.Context(), raise, s.dlq); err != nil {
		t.Fatal(err)
	}
	s.awaitCommit(0, 3)
	s.want("dead letters", s.deadLetters(), []string{"bad0", "bad2", big})
}
