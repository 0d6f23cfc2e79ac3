package dlq

import (
	"encoding/base64"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestListGroupsAndFilters(t *testing.T) {
	s := newScene(t)
	letters := s.letters(6)
	letters[0].FailedAt = time.Now().Add(-72 * time.Hour)
	letters[1].Record.Partition = 3
	letters[2].Record.SourceTopic = "elsewhere"
	letters[3].Cause = dlq.Cause{Stage: dlq.StageValue, Kind: dlq.KindUndecodable, Message: "not JSON"}
	letters[4].Connector = "neighbour"
	s.post(0, letters[:3]...)
	s.post(1, letters[3:]...)
	s.kafka.Produce(&kgo.Record{Topic: s.dlq, Value: []byte("no headers"), Timestamp: recordTime})

	all := s.list()
	if all.Letters != 6 || len(all.Causes) != 3 || all.Causes[0].Letters != 4 || all.Others["neighbour"] != 1 {
		t.Fatalf("got %+v", all)
	}
	for filter, want := range map[string]int{
		"--any-connector":                   7,
		"--since 1d":                        4,
		"--until 2020-01-01T00:00:01Z":      1, // by the record's timestamp
		"--cause " + all.Causes[0].ID:       4,
		"--cause undecodable":               1,
		"--topic elsewhere":                 1,
		"--partition 3":                     1,
		"--offset 0,3-9 --topic " + s.topic: 3,
	} {
		if got := s.list(strings.Fields(filter)...).Letters; got != want {
			t.Errorf("%s selects %d letters, want %d", filter, got, want)
		}
	}
	s.run(0, "list", "c").wantText("6 letters", all.Causes[0].ID, "no such order: 0", "does not say why", "neighbour (1)")
	s.run(0, "show", "--limit", "2").wantText(s.topic+"/3@1", "more than these 2")
}

func TestShowIsExactAndInert(t *testing.T) {
	s := newScene(t)
	const controls = "\x1b]0;title\a\x1b[2J\r\n\u009b31m\u202e\x7f\x00"
	noisy, binary, empty := s.letter(0, controls), s.letter(1, "\xff\x9b"+strings.Repeat("x", 3000)), s.letter(2, "")
	noisy.Message, noisy.Kind, noisy.Stage, noisy.Component, noisy.BatchID = controls, controls, controls, controls, controls
	noisy.Record.SourceTopic, noisy.Record.Key = controls, []byte(controls)
	noisy.Record.Headers = []connectors.Header{{Key: controls}}
	neighbour := s.letter(3, "")
	neighbour.Connector = controls
	s.post(0, noisy, binary, empty, neighbour)
	s.configure("value: {format: json}")

	for command, code := range map[string]int{"show": 0, "show --json": 0, "list": 0, "list --json": 0, "replay --dry-run": exitFailedAgain} {
		r := s.run(code, strings.Fields(command)...)
		text := r.stdout.String() + r.stderr.String()
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%s prints what a terminal would act on: %q", command, text)
		}
	}
	s.run(0, "show").wantText(`"\xff\x9bxx`, "954 more bytes", "key        (null)", `value      ""`)

	var shown []struct{ Key, Value any }
	s.run(0, "show", "--json").decode(&shown)
	want := []struct{ Key, Value any }{
		{controls, controls}, {nil, map[string]any{"base64": base64.StdEncoding.EncodeToString(binary.Record.Value)}}, {nil, ""},
	}
	if !reflect.DeepEqual(shown, want) {
		t.Fatalf("got %q", shown)
	}
}

func TestWrongCommandLines(t *testing.T) {
	s := newScene(t)
	for want, args := range map[string][]string{
		`no connector "d"`:     {"list", "d"},
		"such as 90m":          {"replay", "--since", "yesterday"},
		"earlier than --until": {"show", "--since", "1h", "--until", "2h"},
		"rising range":         {"replay", "--offset", "9-3"},
		"--cause is empty":     {"replay", "--cause", ""},
		"--topic is empty":     {"replay", "--topic", ""},
	} {
		s.run(2, args...).wantText(want)
	}
	s.configure("transforms: [{no_such_step: 1}]")
	s.run(2, "replay").wantText("holdfast.yaml:", "no_such_step")
	s.worker.Rewrite(s.config() + "  - {name: d, topics: [t], dlq: {topic: d.dlq}, sink: {plugin: not-installed}}")
	s.run(2, "list").wantText("name one of c, d")
	s.run(0, "list", "d").wantText("d.dlq does not exist", "0 letters")
}

func TestKafkaThatIsDownIsGivenUpOn(t *testing.T) {
	s := newScene(t)
	address := testenv.FreeAddr(t)
	if err := os.WriteFile(s.worker.Config, []byte("kafka: {brokers: ["+address+"]}\n"+s.config()), 0o600); err != nil {
		t.Fatal(err)
	}
	s.run(1, "list", "--retry-for", "300ms").wantText(address, "gave up")
}

func TestOnlyTheSecretsThatAreUsedAreNeeded(t *testing.T) {
	s := newScene(t)
	s.post(0, s.letter(0, "v0"))
	s.worker.Rewrite(s.config() + "  - {name: d, topics: [t], dlq: {topic: d.dlq}, sink: {plugin: http, config: {url: '${ANOTHER_TEAMS_URL}'}}}")
	s.want(s.replay(counts{Replayed: 1}, "c"), "v0")
	s.run(0, "list", "d")
	s.run(2, "replay", "d").wantText("ANOTHER_TEAMS_URL")
}
