package upgrade

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/harness"
)

type listing struct {
	Letters, Replayed int
	Causes            []struct {
		ID, Stage, Kind   string
		Letters, Replayed int
	}
}

func (s *scene) dlqCommand(w *harness.Worker, args ...string) string {
	s.Helper()
	output, code := w.Command(append([]string{"dlq"}, args...)...)
	if code != 0 {
		s.Fatalf("dlq %v exited with %d: %s", args, code, output)
	}
	return output
}

func (s *scene) list(w *harness.Worker) (listed listing) {
	s.Helper()
	output := s.dlqCommand(w, "list", "--json")
	// On a slow machine a line of progress may come first.
	if err := json.Unmarshal([]byte(output[max(strings.Index(output, "{"), 0):]), &listed); err != nil {
		s.Fatalf("dlq list: %v\n%s", err, output)
	}
	return listed
}

func TestTheLettersAndReceiptsOfTheReleaseAreUnderstood(t *testing.T) {
	upgrades(t, []string{"http"}, func(s *scene, next version) {
		destination := harness.NewDestination(s.T)
		c := s.connector("c", 1, timed, decoded, fmt.Sprintf("sink: {plugin: http, config: {url: %q, format: envelope}}", destination.URL))
		records := c.records(0, bad, good, bad, bad)
		for i, record := range records {
			record.Timestamp = time.Now().Add(time.Duration(i-10) * time.Minute).Truncate(time.Millisecond)
		}
		c.send(records...)
		destination.Refuse("id-bad", http.StatusBadRequest)
		w := s.worker(release(s.T), "", c)
		w.Start()
		c.awaitTheEnd(w)
		w.Kill()
		destination.Answer(nil)
		s.dlqCommand(w, "replay", "--offset", "2")
		before := s.list(w)

		next.install(w)
		if after := s.list(w); after.Letters != 3 || after.Replayed != 1 || !reflect.DeepEqual(after, before) {
			s.Errorf("the release listed %+v, and today's command %+v", before, after)
		}
		pending := slices.Compact(idsIn(s.dlqCommand(w, "show", "--pending", "--json")))
		s.want("pending", pending, []string{c.produced[0], c.produced[3]})
		s.dlqCommand(w, "replay")
		if after := s.list(w); after.Replayed != 3 {
			s.Errorf("after the replay: %+v", after)
		}

		var want []string
		for i, r := range records {
			want = append(want, fmt.Sprintf(
				`{"v":1,"topic":%q,"partition":0,"offset":%d,"timestamp":%d,"key":%q,"headers":[{"key":"region","value":%q}],"value":{"id":%[4]q,"total":12.50}}`,
				c.topic, i, r.Timestamp.UnixMilli(), r.Key, r.Headers[0].Value))
		}
		s.want("delivered", destination.Lines(), want)
	})
}
