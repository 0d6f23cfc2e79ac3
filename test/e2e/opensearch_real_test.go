//go:build real

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealOpenSearchDoesNotIgnoreATopicThatWasMadeAgain(t *testing.T) {
	cluster := testenv.Require(t, "HOLDFAST_TEST_OPENSEARCH")
	s := newScene(t, 1)
	produce := func(versions ...int) {
		producer := s.kafka.Client() // one that knew the old topic would refuse the new
		for _, version := range versions {
			record := &kgo.Record{Topic: s.topic, Key: []byte("k"), Value: fmt.Appendf(nil, `{"v":%d}`, version)}
			if err := producer.ProduceSync(t.Context(), record).FirstErr(); err != nil {
				t.Fatal(err)
			}
		}
	}
	config := func(versioning string) string {
		return s.config(withDLQ, "offset_out_of_range: earliest", "aggregation: {max_wait: 0s}",
			fmt.Sprintf("sink: {plugin: opensearch, config: {urls: [%q], id: key, versioning: %s}}", cluster, versioning))
	}
	wantDocument := func(want string) {
		response, err := http.Get(cluster + "/" + s.topic + "/_source/k")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if got, _ := io.ReadAll(response.Body); string(got) != want {
			t.Fatalf("the document is %s, want %s", got, want)
		}
	}
	produce(1, 2, 3)
	w := harness.Start(t, s.kafka, config("offset"), "./cmd/holdfast-sink-opensearch")
	s.awaitCommit(0, 3)
	s.stopCleanly(w)

	s.kafka.DeleteTopic(s.topic)
	s.kafka.CreateTopic(s.topic, 1)
	produce(4)
	w.Start()
	s.awaitCommit(0, 1)
	s.want("dead letters", s.deadLetters(), []string{`{"v":4}`})
	output, _ := w.Command("dlq", "replay", "c")
	s.wantText("a replay", output, "versioning to none")
	wantDocument(`{"v":3}`)

	w.Rewrite(config("none"))
	if output, code := w.Command("dlq", "replay", "c"); code != 0 {
		t.Fatal(output)
	}
	wantDocument(`{"v":4}`)
}
