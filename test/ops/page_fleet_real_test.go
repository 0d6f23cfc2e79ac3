//go:build real

package ops

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// includeBrokenFile writes a connector's file that has a misspelt key, and returns the line that includes it.
func includeBrokenFile(t *testing.T) (line, path string) {
	path = filepath.Join(t.TempDir(), "search.yaml")
	if err := os.WriteFile(path, []byte("connectors:\n  - {name: search, topcis: [searches], sink: {plugin: http}}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("include: [%q]\n", filepath.Join(filepath.Dir(path), "*.yaml")), path
}

func TestRealStatusPageOfAFleet(t *testing.T) {
	chromium := testenv.Require(t, "HOLDFAST_TEST_CHROMIUM")
	t.Parallel()
	s := sceneOn(t, testenv.FakeKafka(t), 3)
	picky := harness.NewDestination(t)
	picky.Refuse("stuck", http.StatusServiceUnavailable)
	connectors := []string{s.connector("refunds", "stall_after: 1s", "sink: {plugin: http, config: {format: lines, url: '"+picky.URL+"'}}")}
	for name := range strings.FieldsSeq("accounts audit carts clicks") {
		connectors = append(connectors, s.connector(name))
	}
	b, workers := newBrowser(t, chromium), s.startFleet(file(connectors...))
	a := workers[0]
	partition := partitionOn(a.Await("refunds", "a partition each", isShared), "b")

	b.step(t, "lists the workers, and names the one that is stuck", func(_ *testing.T, b *browser) {
		b.open("http://" + a.Admin + "/ui")
		b.await(`document.title === "5 running · Holdfast · ` + s.topic + `"`)
		b.awaitMatch(byID("fleet"), `^Fleet \S+\s+a this one\s+b [\d.]+\ss ago\s+c [\d.]+\ss ago$`)
		s.produce(partition, "stuck")
		b.awaitMatch(card("refunds"), `^refunds\s+stalled\s+on b\s+lag 1\s[^]*\nb\s+stalled\s+1 partition[^]*`+fmt.Sprintf(`/%d on b\s[^]*Stalled: offset 0 waits for .*503`, partition))
		b.picture("fleet-stalled")
	})
	b.step(t, "puts every trouble first, on a phone too", func(_ *testing.T, b *browser) {
		include, _ := includeBrokenFile(t)
		a.Rewrite(s.memberFile("a", include+file(slices.Concat(connectors[:4], []string{s.connector("clicks", "stall_after: 1h")})...)))
		s.run(a, "reload", 1, "a restarted clicks", "search.yaml:2", "topics")
		workers[2].Kill()
		b.open("http://" + a.Admin + "/ui")
		b.awaitMatch(byID("headline"), `^2 of 6 connectors in trouble · 1 worker silent · \d config problems? · configs differ$`)
		b.awaitMatch(byID("troubles"), `^c has been silent for [^]*\non a: .*search.yaml:2: .*topcis`)
		b.awaitMatch(byID("members"), `^c silent for`)
		b.awaitMatch(card("refunds"), `\nc\s+silent\s+was running`)
		b.awaitMatch(card("search"), `Failed on a, [^]*Mend the cause, then holdfast reload\n`)
		b.awaitMatch(card("clicks"), `configs differ`)
		s.run(a, "status", 1, "c has been silent for", "(SILENT)", "on a: ", "search.yaml:2", "mend its config and run holdfast reload")
		b.picture("fleet-desktop")
		b.resize(phone)
		b.want(onScreen(byID("summary"))+" && "+onScreen(byID("troubles")), true)
		b.picture("fleet-phone")
		b.eval(`document.querySelectorAll(".connector").forEach((card) => card.open = true); ` + card("refunds") + ".scrollIntoView()")
		b.wantNothingCutOff()
		b.picture("fleet-phone-stalled")
	})
	b.step(t, "says that the topic is out of reach", func(t *testing.T, b *browser) {
		s.kafka.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce, kmsg.Fetch}, Topic: "_holdfast-fleet." + s.topic, Err: kerr.TopicAuthorizationFailed, Count: -1})
		b.open("http://" + a.Admin + "/ui")
		b.awaitMatch(byID("troubles"), `^a cannot use the topic _holdfast-fleet\S+\n`)
		s.run(a, "status", 1, "a cannot use the topic")
		s.run(a, "pause audit", 1, "audit: FAILED: ")
		if c := a.Connector("audit"); c.State == status.Paused {
			t.Error("a pause that was refused took effect")
		}
		b.picture("fleet-unreachable")
	})
}
