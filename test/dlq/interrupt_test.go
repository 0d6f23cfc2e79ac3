package dlq

import (
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const inTens = "aggregation: {max_records: 10}"

// shortSessions frees the lock of a dead replay sooner.
func (s *scene) shortSessions() {
	text, err := os.ReadFile(s.worker.Config)
	if err == nil {
		err = os.WriteFile(s.worker.Config, []byte(strings.Replace(string(text), "session_timeout: 6s", "session_timeout: 3s", 1)), 0o600)
	}
	if err != nil {
		s.Fatal(err)
	}
}

func (r *run) signal(signal syscall.Signal) {
	if err := r.Process.Signal(signal); err != nil {
		r.scene.Fatal(err)
	}
}

func (r *run) awaitNote(text string) {
	r.scene.Helper()
	testenv.Eventually(r.scene, "a note with "+text, func() bool { return strings.Contains(r.stderr.String(), text) })
}

func TestCtrlCRepeatsNothing(t *testing.T) {
	s := newScene(t, inTens)
	s.post(0, s.letters(50)...)
	reached, release := s.holdAt("v25")
	r := s.begin("replay")
	reached()
	r.signal(syscall.SIGINT)
	r.awaitNote("waiting for the writes in flight")
	release()
	r.wantExit(1).wantText("interrupted", "30 replayed", "run the command again")

	s.replay(counts{Replayed: 20, AlreadyReplayed: 30})
	s.want(s.http.Lines(), values(0, 50)...)
}

func TestAKillRepeatsOnlyTheBatchInFlight(t *testing.T) {
	s := newScene(t, inTens)
	s.shortSessions()
	s.post(0, s.letters(50)...)
	reached, _ := s.holdAt("v25")
	r := s.begin("replay")
	reached()
	r.signal(syscall.SIGKILL)
	r.wantExit(-1)
	s.want(s.replay(counts{Replayed: 30, AlreadyReplayed: 20}), values(20, 50)...)
}

func TestASecondReplayWaitsAndNeitherPassesItsEnd(t *testing.T) {
	s := newScene(t, "^  instance_id: the-workers", inTens)
	s.kafka.CreateTopic(s.receiptsTopic(), 3) // as with a broker's num.partitions
	s.post(0, s.letters(50)...)
	reached, release := s.holdAt("v25")
	first := s.begin("replay")
	reached()
	s.post(1, s.letter(50, "v50"))
	second := s.begin("replay")
	second.awaitNote("waiting for another replay")
	s.post(1, s.letter(51, "v51"))
	release()

	first.wantExit(0).wantText("50 replayed, 0 failed")
	second.wantExit(0).wantText("1 replayed, 0 failed again, 50 replayed before")
	s.want(s.http.Lines(), values(0, 51)...)
}

func TestAFrozenReplaySendsNoMoreOnceItWakes(t *testing.T) {
	s := newScene(t, inTens)
	s.shortSessions()
	s.post(0, s.letters(50)...)
	reached, release := s.holdAt("v25")
	frozen := s.begin("replay")
	reached()
	frozen.signal(syscall.SIGSTOP)
	s.replay(counts{Replayed: 30, AlreadyReplayed: 20})
	release()
	frozen.signal(syscall.SIGCONT)
	frozen.wantExit(1).wantText("another may have taken over")
	s.want(s.http.Lines(), slices.Concat(values(0, 50), values(20, 30))...)
}

func TestADestinationThatStaysDownIsGivenUpOn(t *testing.T) {
	s := newScene(t, inTens)
	s.post(0, s.letters(30)...)
	s.http.Refuse("v15", 503)
	s.run(1, "replay", "--retry-for", "2s").wantText("gave up on the destination", "503", "10 replayed, 0 failed again")
	s.http.Refuse("v15", 401)
	s.run(1, "replay").wantText("cannot go on", "401")

	var attempts atomic.Int32
	s.http.Answer(func([]string) int {
		if attempts.Add(1) <= 2 {
			return 503
		}
		return 200
	})
	s.replay(counts{Replayed: 20, AlreadyReplayed: 10})
	s.want(s.http.Lines(), values(0, 30)...)
}

func TestAStuckKeyHoldsUpNoOtherAndKeepsItsOrder(t *testing.T) {
	s := newScene(t, "delivery: {ordering: key}", "aggregation: {max_records: 2, group_by: [key]}")
	letters := s.letters(12)
	for i, letter := range letters {
		letter.Record.Key = []byte{byte(i % 3)}
	}
	s.post(0, letters...)
	s.http.Refuse("v0", 503)
	s.run(1, "replay", "--retry-for", "2s").wantText("8 replayed")
	s.http.Answer(nil)
	s.want(s.replay(counts{Replayed: 4, AlreadyReplayed: 8}), "v0", "v3", "v6", "v9")
}

func TestARegistryThatStaysDownBlamesNoLetter(t *testing.T) {
	s := newScene(t)
	s.configure(`^  schema_registry: {url: "$URL"}`, "value: {format: avro}")
	s.http.Answer(func([]string) int { return 503 })
	s.post(0, s.letter(0, "\x00\x00\x00\x00\x01\x02"))
	s.run(1, "replay", "--dry-run", "--retry-for", "2s").wantText("gave up on the schema registry", "0 would fail")
}
