package ops

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// inBackground sends a request, and gives its answer's body.
func inBackground(w *harness.Worker, line string) <-chan string {
	answered := make(chan string, 1)
	go func() {
		_, body := request(w.Admin, line)
		answered <- body
	}()
	return answered
}

const moveToEarliest = `POST /v1/connectors/c/offsets {"to":"earliest"}`

func TestAStopDuringAMoveStands(t *testing.T) {
	s := newScene(t, 1)
	w := harness.Start(t, s.kafka, "fleet: {name: "+s.topic+", report_interval: 100ms}\n"+file(s.connector("c")), httpSink)
	release := s.holdAWrite(0, "a")
	moved := inBackground(w, moveToEarliest)
	w.Await("c", "the drain", isIn(status.Stopping))
	stopped := inBackground(w, "POST /v1/connectors/c/stop")
	testenv.Eventually(t, "the stop to be stored", func() bool {
		states := 0
		for _, record := range s.kafka.ReadAll("_holdfast-fleet." + s.topic) {
			if string(record.Key) == "state/c" {
				states++
			}
		}
		return states == 2
	})
	release()
	s.wantText(<-moved, `"moved":true`)
	s.wantText(<-stopped, `"ok":true`)
	if c := w.Connector("c"); c.State != status.Stopped {
		t.Errorf("it is %s", c.State)
	}
}

func TestAMoveThatIsRunAgainAfterAKillResumesTheConnector(t *testing.T) {
	s := newScene(t, 1)
	w := harness.Start(t, s.kafka, "  instance_id: w\nfleet: {name: "+s.topic+", report_interval: 100ms}\n"+file(s.connector("c")), httpSink)
	release := s.holdAWrite(0, "a")
	inBackground(w, moveToEarliest)
	w.Await("c", "the drain", isIn(status.Stopping))
	w.Kill()
	release()
	w.Start()
	w.Await("c", "the move's stop", isIn(status.Stopped))
	s.call(w, moveToEarliest, http.StatusOK, `"moved":true`)
	if c := w.Connector("c"); c.State == status.Stopped {
		t.Errorf("it is still stopped: %q", c.Notices)
	}
}

func TestAMoveBackUnderExactlyOnceDeliversAgain(t *testing.T) {
	s := newScene(t, 1)
	keys := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { keys <- r.Header.Get("Idempotency-Key") }))
	defer receiver.Close()
	s.produce(0, "a")
	w := s.start(s.connector("c", "delivery: {guarantee: exactly_once}", "sink: {plugin: http, config: {url: '"+receiver.URL+"', format: lines}}"))
	s.awaitCommit("c", 0, 1)
	s.run(w, "offsets c --to earliest", 0, "1 record will be DELIVERED AGAIN", "exactly_once does not reach across a move")
	testenv.Eventually(t, "the record again", func() bool { return len(keys) >= 2 })
	if first, again := <-keys, <-keys; first == again {
		t.Errorf("it came under the same key %q, so the receiver would drop it", first)
	}
}

func TestTheOffsetsOfAConnectorWithAFaultDoNotChange(t *testing.T) {
	s := newTeams(newScene(t, 1), includeTeams)
	s.write("c.yaml", strings.Replace(file(s.connector("c")), "group:", "gruop:", 1))
	s.w.Start()
	s.w.Await("c", "the fault", hasFailed)
	s.run(s.w, "offsets c --to latest", 1, "no usable settings")
	s.run(s.w, "stop c", 0)
	s.call(s.w, "DELETE /connectors/c/offsets", http.StatusConflict, "no usable settings")
}
