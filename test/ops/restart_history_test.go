package ops

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// giveFile sets what ${file:name} holds.
func (s *scene) giveFile(w *harness.Worker, name, text string) {
	s.Helper()
	if err := os.WriteFile(filepath.Join(filepath.Dir(w.Config), name), []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
}

func TestARestartHidesNoDeletedTopic(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		policy            string
		remade, newMember bool
	}{
		"deleted":                       {policy: "fail"},
		"made again":                    {policy: "fail", remade: true},
		"made again, for a new member":  {policy: "fail", remade: true, newMember: true},
		"made again, and allowed to be": {policy: "earliest", remade: true, newMember: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1)
			d := s.door("good")
			w := s.worker(s.connector("c", d.sink(), eagerRestart, "start_from: latest", "offset_out_of_range: "+c.policy, "stall_after: '${file:stall}'"))
			s.giveFile(w, "stall", "30s")
			s.giveToken(w, "stale")
			w.Start()
			s.awaitCommit("c", 0, 0)
			s.produce(0, "lost")
			w.Await("c", "the failure", failsWith("401"))
			// Without its token no attempt gets as far as the group.
			if err := os.Remove(tokenFile(w)); err != nil {
				t.Fatal(err)
			}
			w.Await("c", "the missing file", failsWith("bearer_token"))

			s.kafka.DeleteTopic(s.topic)
			if c.remade {
				s.kafka.CreateTopic(s.topic, 1)
				fresh := *s
				fresh.kafka = testenv.KafkaAt(t, s.kafka.Brokers...)
				fresh.produce(0, "new")
			}
			if c.newMember {
				s.giveFile(w, "stall", "31s")
			}
			s.giveToken(w, "good")

			if c.policy != "fail" {
				s.wantList("delivered", s.http.AwaitLines(1), "new")
			}
			w.Await("c", "the loss", func(got status.Connector) bool {
				return got.Totals.LogGone > 0 && (c.policy != "fail" || failsWith("cannot go on")(got) && got.Failure.Manual)
			})
		})
	}
}

func TestANewSecretThatBreaksAnExpressionIsNotShown(t *testing.T) {
	s := newScene(t, 1)
	w := s.worker(s.connector("c", "value: {format: string}", `transforms: [{keep_if: 'value != "${file:word}"'}]`))
	s.giveFile(w, "word", "old")
	w.Start()
	awaitShares(w)
	s.giveFile(w, "word", `HUSH"HUSH`)
	s.call(w, "POST /connectors/c/restart", 204)
	c := w.Await("c", "the failure", hasFailed)
	if !strings.Contains(c.Error, "transforms[0].keep_if") || strings.Contains(c.Error+w.Log(), "HUSH") {
		t.Errorf("it fails with %q", c.Error)
	}
}

func TestAHoldGoesOnThroughARestartForANewSecret(t *testing.T) {
	s := newScene(t, 1)
	d := s.door("never")
	d.with(func() { d.refusal = http.StatusBadRequest })
	dlq := "dlq: {topic: " + s.dlq + ", hold_for: 15m}"
	w := s.worker(s.connector("c", d.sink(), dlq), s.connector("off", d.sink(), dlq, "restart: {enabled: false}"))
	w.Env = []string{"HOLDFAST_SHUTDOWN_TIMEOUT=200ms"}
	s.giveToken(w, "first")
	s.produce(0, slices.Repeat([]string{"a"}, 100)...)
	w.Start()
	w.Await("off", "the hold", holdsAfter(0))
	w.Await("c", "the hold", holdsAfter(0))

	s.giveToken(w, "second")
	w.Await("c", "the restart", holdsAfter(1))
	s.call(w, "PUT /connectors/c/stop", 204) // so that every letter has been counted
	if letters := w.Connector("c").Totals.DeadLettered; letters > 32 {
		t.Errorf("%d records became letters", letters)
	}
	if restarts := strings.Count(w.Log(), "a secret has changed"); restarts != 1 {
		t.Errorf("%d connectors restarted", restarts)
	}
}

func holdsAfter(restarts int64) func(status.Connector) bool {
	return func(c status.Connector) bool { return c.Condition == status.Holding && c.Totals.Restarts == restarts }
}
