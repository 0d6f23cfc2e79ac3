package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const (
	// mostLetters is how many good records an outage may cost.
	mostLetters = 100
	// spell is how long an outage goes on once it has been noticed: dozens of retries.
	spell = time.Second
)

// store is a destination for values such as {"id":7}. It always rejects a negative id.
type store struct {
	*scene
	plugin, sink string
	// refuse makes it reject everything, or stop doing so.
	refuse func(everything bool)
	stored func() []string
}

func httpStore(s *scene, path string) *store {
	refuse := func(everything bool) {
		s.http.Refuse(map[bool]string{true: "", false: ":-"}[everything], http.StatusBadRequest)
	}
	refuse(false)
	return &store{s, "http", `{url: "$URL` + path + `", format: lines}`, refuse, s.http.Lines}
}

func (s *store) run(guarantee string, keys ...string) *harness.Worker {
	if !slices.ContainsFunc(keys, func(key string) bool { return key[:4] == "dlq:" }) {
		keys = append(keys, withDLQ)
	}
	return harness.Start(s.T, s.kafka, s.config(append(keys, "value: {format: json}", "aggregation: {max_wait: 20ms}",
		"delivery: {guarantee: "+guarantee+", retry: {initial: 5ms, max: 40ms}}", "sink: {plugin: "+s.plugin+", config: "+s.sink+"}",
	)...), "./cmd/holdfast-sink-"+s.plugin)
}

// ids returns the values with ids from first up to, but without, end.
func ids(first, end int) (all []string) {
	for id := first; id < end; id++ {
		all = append(all, fmt.Sprintf(`{"id":%d}`, id))
	}
	return all
}

// send gives each value a key of its own.
func (s *store) send(partition int32, values []string) {
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: s.topic, Partition: partition, Key: []byte(value[6 : len(value)-1]), Value: []byte(value)}
	}
	s.kafka.Produce(records...)
}

// wantEachSomewhere allows repeats only of witnesses, and so only at least once.
func (s *store) wantEachSomewhere(guarantee string, values []string) {
	s.Helper()
	stored := slices.Sorted(slices.Values(s.stored()))
	if guarantee == "at_least_once" {
		stored = slices.Compact(stored)
	}
	s.wantInAnyOrder("the records that were stored or dead-lettered", append(stored, s.deadLetters()...), values)
}

func isHolding(c status.Connector) bool { return len(c.Outages) > 0 }

// outlastOutage has the store reject everything while records wait in each of two partitions.
func (s *store) outlastOutage(guarantee string, waiting int) {
	s.send(0, ids(0, 10))
	w := s.run(guarantee)
	s.awaitCommit(0, 10)

	s.refuse(true)
	half := 10 + waiting/2
	s.send(0, ids(10, half))
	s.send(1, ids(half, 10+waiting))
	outage := w.Await("c", "the hold", isHolding).Outages[0]
	if time.Sleep(spell); outage.Source != "sink" || outage.Cause == "" {
		s.Errorf("the outage is %+v", outage)
	}
	s.refuse(false)

	s.awaitCommit(0, int64(half))
	s.awaitCommit(1, int64(10+waiting-half))
	s.wantEachSomewhere(guarantee, ids(0, 10+waiting))
	letters := len(s.deadLetters())
	if s.Logf("%d of %d records became dead letters", letters, waiting); letters > mostLetters {
		s.Errorf("that is more than %d", mostLetters)
	}
	w.Await("c", "the hold to be over", func(c status.Connector) bool { return !isHolding(c) })
}

// passBadRun has bad records in a row among good ones. hold_for is left at 15 minutes.
func (s *store) passBadRun(guarantee string, bad int) {
	values := slices.Concat(ids(0, bad), ids(-bad, 0), ids(bad, 2*bad))
	s.send(0, values)
	began := time.Now()
	s.run(guarantee)
	s.awaitCommit(0, int64(len(values)))
	s.Logf("it took %v", time.Since(began).Round(100*time.Millisecond))
	s.wantInAnyOrder("dead letters", s.deadLetters(), ids(-bad, 0))
	s.wantEachSomewhere(guarantee, values)
}

func TestAReceiverThatRejectsEverythingMakesFewLetters(t *testing.T) {
	t.Parallel()
	for _, guarantee := range []string{"at_least_once", "exactly_once"} {
		for name, path := range map[string]string{"by batch": "", "by record": "/{key}"} {
			t.Run(guarantee+" "+name, func(t *testing.T) { httpStore(newScene(t, 2), path).outlastOutage(guarantee, 300) })
		}
	}
}

func TestBadRecordsInARowAreLettersWithoutAWait(t *testing.T) {
	t.Parallel()
	for name, path := range map[string]string{"by batch": "", "by record": "/{key}"} {
		t.Run(name, func(t *testing.T) { httpStore(newScene(t, 1), path).passBadRun("at_least_once", 100) })
	}
}

func TestWithNoWitnessTheHoldRunsOutOnce(t *testing.T) {
	s := httpStore(newScene(t, 1), "")
	s.send(0, ids(-200, 0))
	w := s.run("at_least_once", "dlq: {topic: $DLQ, hold_for: 2s}")
	if outage := w.Await("c", "the hold", isHolding).Outages[0]; outage.SecondsLeft == nil {
		t.Errorf("the hold has no end: %+v", outage)
	}
	s.awaitCommit(0, 200)

	s.send(0, ids(-400, -200))
	testenv.Eventually(t, "the second run to pass", func() bool {
		if isHolding(w.Connector("c")) {
			t.Fatal("records are held again for the same cause")
		}
		return s.committed(0) == 400
	})
	s.wantInAnyOrder("dead letters", s.deadLetters(), ids(-400, 0))
}

func TestWhyExplainsAHoldAndOneCommandEndsIt(t *testing.T) {
	s := httpStore(newScene(t, 1), "")
	values := slices.Concat(ids(-200, 0), ids(0, 10))
	s.send(0, values[:200])
	w := s.run("exactly_once")
	w.Await("c", "the hold", isHolding)
	s.send(0, values[200:])
	why, _ := w.Command("why", "c")
	s.wantText("why", why, strconv.Itoa(http.StatusBadRequest), "holdfast skip c --held")
	if output, code := w.Command("skip", "c", "--held"); code != 0 {
		t.Fatal(output)
	}
	s.awaitCommit(0, 210)
	s.wantInAnyOrder("dead letters", s.deadLetters(), values[:200])
	s.want("lines", s.http.Lines(), values[200:])
}

func TestAHoldForOfZeroHoldsNothing(t *testing.T) {
	s := httpStore(newScene(t, 1), "")
	s.send(0, ids(-100, 0))
	s.run("at_least_once", "dlq: {topic: $DLQ, hold_for: 0}")
	s.awaitCommit(0, 100)
	s.wantInAnyOrder("dead letters", s.deadLetters(), ids(-100, 0))
}
