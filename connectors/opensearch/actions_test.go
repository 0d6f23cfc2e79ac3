package opensearch

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
)

// unusedURL is for sinks that must send nothing.
func unusedURL(t *testing.T) string {
	return mock(t, func([]string) (int, string) {
		t.Error("a request was sent")
		return 500, ""
	})
}

func TestConfigProblems(t *testing.T) {
	for members, want := range map[string]string{
		`"urls": []`:                                                 "urls: ",
		`"urls": ["search:9200"]`:                                    "urls: number 1 is not a URL",
		`"urls": ["https://me:hunter2@search"]`:                      "credentials under auth",
		`"tls": {"insecure_skip_verify": true}`:                      "no effect",
		`"tls": {"cert_file": "c.pem"}`:                              "go together",
		`"index": "Logs"`:                                            "capitals",
		`"index": "<logs-{date}>"`:                                   "index: ",
		`"index": "{key}"`:                                           "not a placeholder",
		`"tombstones": "delete"`:                                     "set id to key",
		`"data_stream": true, "id": "key"`:                           "only the first",
		`"auth": {"api_key": "hunter2\n"}`:                           "line break",
		`"auth": {"api_key": "hunter2", "basic": {"username": "u"}}`: "keep one",
	} {
		got := fmt.Sprint(options.Decode(settingsOf(t, "http://127.0.0.1:9200", members), new(Config)))
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %q and no secret", members, got, want)
		}
	}
}

// Ids and versions are stored in users' indexes, and must outlive an upgrade.
func TestIDsAndVersionsAreGolden(t *testing.T) {
	var got []byte
	for _, members := range []string{`"index": "{topic}-{partition}-{year}.{month}.{day}.{hour}", "tombstones": "ignore"`, `"index": "{source_topic}-{date}", "id": "key"`} {
		s := openSink(t, unusedURL(t), members).(*sink)
		batch := batchOf("Orders", 0, `"a\nb" => {"n": 9007199254740993}`, `{"id":7} => -`)
		batch.Records[0].KeyJSON, batch.Records[0].Topic, batch.Records[1].Partition = true, "routed", 3
		encoded, err := encode(&s.config, s.index, batch)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, encoded.lines...)
	}
	if want, err := os.ReadFile("testdata/bulk_v1.ndjson"); err != nil || string(got) != string(want) {
		t.Errorf("got\n%swant\n%s%v", got, want, err)
	}
}

func TestTopicsCannotBecomeSyntax(t *testing.T) {
	s := openSink(t, unusedURL(t), "")
	for _, topic := range []string{"<x-{now}>", ".security", "_all", "a,b", "a*", "remote:x", strings.Repeat("x", 256)} {
		wantError(t, s.Write(t.Context(), batchOf(topic, 0, "{}")), fatal, "index: ")
	}
}

func TestSealNeedsIdempotentSettings(t *testing.T) {
	for _, members := range []string{`"id": "key"`, `"id": "key", "tombstones": "ignore", "versioning": "none"`, `"data_stream": true`} {
		batch := batchOf("t", 0, "k => {}")
		batch.Seal = &connectors.Seal{Stream: "s"}
		wantError(t, openSink(t, unusedURL(t), members).Write(t.Context(), batch), fatal, "exactly once")
	}
}
