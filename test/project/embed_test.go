package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func TestAProgramsOwnPartsAreInItsSchemaAndPassTheirCases(t *testing.T) {
	t.Parallel()
	program, example := testenv.Binary(t, "./examples/embed"), filepath.Join(testenv.Root(), "examples/embed/visits.yaml")
	wantText(t, run(t, "", nil, program, "test", "-c", example), "1 passed")

	schema, config := compileSchema(t, run(t, t.TempDir(), nil, program, "schema")), read(t, example)
	if err := schema.Validate(asJSON(t, whole(t, config))); err != nil {
		t.Error(err)
	}
	for right, wrong := range map[string]string{"columns:": "colums:", "field: user\n": "feld: user\n", "keep:": "kep:", "strategy: tally": "strategy: taly"} {
		if schema.Validate(asJSON(t, whole(t, strings.Replace(config, right, wrong, 1)))) == nil {
			t.Errorf("the schema takes %q", wrong)
		}
	}
}

func TestAProgramsOwnPartsWorkInEveryCommand(t *testing.T) {
	t.Parallel()
	const secret, pseudonym = "only-for-trials", "a748c6f509a735c675ce9592d7a2af02"
	kafka := testenv.FakeKafka(t)
	kafka.CreateTopic("page-views", 1)
	for _, row := range []string{"ada@example.com,/pricing", "ada@example.com,", "ada@example.com,/logout"} {
		kafka.Produce(&kgo.Record{Topic: "page-views", Value: []byte(row)})
	}
	w, config := harness.NewWorker(t, kafka, ""), read(t, filepath.Join(testenv.Root(), "examples/embed/visits.yaml"))
	w.Install(testenv.Binary(t, "./examples/embed"))
	w.Env = []string{"KAFKA_BROKER=" + kafka.Brokers[0], "ADMIN_LISTEN=" + w.Admin}
	edit := func(from, to string) {
		if err := os.WriteFile(w.Config, []byte(strings.Replace(config, from, to, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	command := func(line string, wantCode int, parts ...string) {
		t.Helper()
		output, code := w.Command(strings.Fields(line)...)
		if wantText(t, output, parts...); code != wantCode || strings.Contains(output, secret) {
			t.Fatalf("%s exited with %d:\n%s", line, code, output)
		}
	}

	edit("${PSEUDONYM_KEY:-"+secret+"}", secret)
	command("validate", 0, "is valid")
	command("preview", 0, pseudonym, "tally: the value has no text in page")
	w.Start()
	w.AwaitLog(`visit 2 "{\"counts\":{\"/logout\":1,\"/pricing\":1},\"partial\":true,\"user\":\"` + pseudonym + `\"}"`)
	_, shown := w.Get("/connectors/visits/config")
	wantText(t, shown, `"transforms.0.pseudonymize.key":"********"`, `"aggregation.config.count":"page"`)
	testenv.Eventually(t, "the letter", func() bool { return len(kafka.ReadAll("visits.dlq")) == 1 })

	edit("strategy: tally", "strategy: taly")
	for _, line := range []string{"validate", "reload", "preview", "dlq replay"} {
		command(line, 2, `holdfast.yaml:21: connectors[0].aggregation.strategy`, `did you mean "tally"?`)
	}
	edit("count: page", "count: user")
	command("reload", 0, "visits")
	command("dlq replay", 0, `{\"counts\":{\"`+pseudonym+`\":1}`, "1 replayed")
}
