package e2e

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const exactlyOnce = "delivery: {guarantee: exactly_once, retry: {initial: 5ms, max: 50ms}}"

// receiver stores each body once under its Idempotency-Key. While it is mute,
// it stores the body and yet answers 503.
type receiver struct {
	mu     sync.Mutex
	mute   bool
	bodies map[string]string
}

func (s *scene) receive() *receiver {
	r := &receiver{bodies: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		key := request.Header.Get("Idempotency-Key")
		r.mu.Lock()
		defer r.mu.Unlock()
		if stored, repeat := r.bodies[key]; err != nil || strings.Contains(string(body), "bad") {
			w.WriteHeader(http.StatusBadRequest)
			return
		} else if key == "" || repeat && stored != string(body) {
			s.Errorf("the key %q came with %q, and then with %q", key, stored, body)
		}
		if r.bodies[key] = string(body); r.mute {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	s.Cleanup(server.Close)
	s.http.URL = server.URL
	return r
}

func (r *receiver) setMute(mute bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mute = mute
}

func (r *receiver) lines() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Fields(strings.Join(slices.Collect(maps.Values(r.bodies)), ""))
}

// killWithABatchInDoubt leaves a batch sealed and stored, but not settled.
func (s *scene) killWithABatchInDoubt(r *receiver, keys ...string) *harness.Worker {
	r.setMute(true)
	w := s.start(keys...)
	testenv.Eventually(s, "a batch to be stored", func() bool { return len(r.lines()) > 0 })
	w.Kill()
	r.setMute(false)
	return w
}

const staticMember = "^  instance_id: one" // so that a restart need not wait out the session

func TestATimedBatchIsRebuiltExactlyAfterACrash(t *testing.T) {
	s := newScene(t, 1)
	r := s.receive()
	s.produce(0, values("v", 0, 3)...)
	w := s.killWithABatchInDoubt(r, staticMember, exactlyOnce, withDLQ, "aggregation: {max_wait: 50ms}")

	s.produce(0, "v3", "bad", "v4")
	w.Start()
	s.awaitCommit(0, 6)
	s.wantInAnyOrder("stored", r.lines(), values("v", 0, 5))
	s.want("dead letters", s.deadLetters(), []string{"bad"})
}

func TestAChangedTransformStopsTheReplayAndSaysWhy(t *testing.T) {
	s := newScene(t, 1)
	r := s.receive()
	s.produce(0, `{"a":1}`)
	keys := []string{staticMember, exactlyOnce, "value: {format: json}", "aggregation: {max_wait: 0s}"}
	w := s.killWithABatchInDoubt(r, keys...)

	w.Rewrite(s.config(append(slices.Clone(keys), "transforms: [{rename: {a: b}}]")...))
	w.Start()
	s.wantText("the error", w.Await("c", "the failure", hasFailed).Error, "no longer comes out the same", "restore the config")
	w.Stop()

	w.Rewrite(s.config(keys...))
	w.Start()
	s.awaitCommit(0, 1)
	s.want("stored", r.lines(), []string{`{"a":1}`})
}

func TestADeliberateResetDeliversAgain(t *testing.T) {
	s := newScene(t, 1)
	r := s.receive()
	s.produce(0, "a", "b")
	w := s.start(exactlyOnce, "aggregation: {max_records: 2}")
	s.awaitCommit(0, 2)
	s.stopCleanly(w)

	var start kadm.Offsets
	start.AddOffset(s.topic, 0, 0, -1)
	if err := s.kafka.Admin().CommitAllOffsets(t.Context(), s.group, start); err != nil {
		t.Fatal(err)
	}
	w.Start()
	s.awaitCommit(0, 2)
	s.wantInAnyOrder("stored", r.lines(), []string{"a", "a", "b", "b"})
}

func TestSwitchingTheGuaranteeAfterACleanStopRepeatsNothing(t *testing.T) {
	s := newScene(t, 1)
	for n, delivery := range []string{quickRetries, exactlyOnce, quickRetries} {
		s.produce(0, values("v", n, n+1)...)
		w := s.start(delivery, "aggregation: {max_wait: 0s}")
		s.awaitCommit(0, int64(n+1))
		s.stopCleanly(w)
	}
	s.want("delivered", s.http.Lines(), values("v", 0, 3))
}

func TestSealsDoNotWaitForTheCommitInterval(t *testing.T) {
	s := newScene(t, 4)
	var all []string
	for partition := range int32(4) {
		batch := values(string('a'+partition), 0, 50)
		s.produce(partition, batch...)
		all = append(all, batch...)
	}
	s.start(exactlyOnce, "commit_interval: 1h", "aggregation: {max_records: 10}")
	s.wantInAnyOrder("delivered", s.http.AwaitLines(len(all)), all)
}
