package upgrade

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/harness"
)

func TestTheReleaseLeavesDismissedAndCorrectedLettersAlone(t *testing.T) {
	s := newScene(t)
	destination := harness.NewDestination(t)
	c := s.connector("c", 1, timed, decoded, fmt.Sprintf("sink: {plugin: http, config: {url: %q, format: lines}}", destination.URL))
	c.send(c.records(0, bad, bad, bad)...)
	destination.Refuse("id-bad", http.StatusBadRequest)
	w := s.worker(today(t, "http"), "", c)
	w.Start()
	c.awaitTheEnd(w)
	w.Kill()
	destination.Answer(nil)
	mended := filepath.Join(t.TempDir(), "mended.json")
	if err := os.WriteFile(mended, []byte(`{"id":"mended"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	s.dlqCommand(w, "dismiss", "--offset", "0")
	s.dlqCommand(w, "replay", "--offset", "1", "--value", mended)

	release(t).install(w)
	s.dlqCommand(w, "replay")
	if listed, lines := s.list(w), destination.Lines(); listed.Replayed != 3 || len(lines) != 2 {
		t.Errorf("the release listed %+v, and the destination has %q", listed, lines)
	}
}
