//go:build real

package opensearch

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// cluster has a name for one test's own index, which is also its topic.
type cluster struct {
	t          *testing.T
	url, index string
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t, testenv.Require(t, "HOLDFAST_TEST_OPENSEARCH"), "test-" + strings.ToLower(rand.Text())}
	t.Cleanup(func() { c.call("DELETE", "/INDEX*?expand_wildcards=all", "") })
	return c
}

// call puts the test's index in place of INDEX.
func (c *cluster) call(method, path, body string) string {
	c.t.Helper()
	fill := strings.NewReplacer("INDEX", c.index).Replace
	request, err := http.NewRequest(method, c.url+fill(path), strings.NewReader(fill(body)))
	if err != nil {
		c.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		c.t.Fatalf("%s %s: %s %v", method, path, answer, err)
	}
	return string(answer)
}

type hit struct {
	ID     string          `json:"_id"`
	Source json.RawMessage `json:"_source"`
}

func (c *cluster) hits() []hit {
	c.t.Helper()
	c.call("POST", "/INDEX*/_refresh", "")
	var answer struct{ Hits struct{ Hits []hit } }
	if err := json.Unmarshal([]byte(c.call("GET", "/INDEX*/_search?size=10000", "")), &answer); err != nil {
		c.t.Error(err)
	}
	return answer.Hits.Hits
}

func (c *cluster) wantDocuments(want ...string) {
	c.t.Helper()
	var got []string
	for _, hit := range c.hits() {
		got = append(got, strings.TrimPrefix(hit.ID, c.index)+" "+string(hit.Source))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		c.t.Errorf("documents = %.200q, want %.200q", got, want)
	}
}

func (c *cluster) write(members string, firstOffset int64, lines ...string) *connectors.Batch {
	c.t.Helper()
	return mustWrite(c.t, openSink(c.t, c.url, members), batchOf(c.index, firstOffset, lines...))
}

func TestRealDocumentsArriveExactly(t *testing.T) {
	c := newCluster(t)
	for range 2 {
		batch := c.write(`"index": "{topic}-{date}", "compression": "gzip"`, 0, "{\n \"n\": 9007199254740993, \"d\": 1.10\r\n}\n", `{"s":"a\u0000\n","z":null}`)
		wantMarks(t, batch, reject, nil)
	}
	c.wantDocuments(`+0+0 {"n":9007199254740993,"d":1.10}`, `+0+1 {"s":"a\u0000\n","z":null}`)
	c.call("HEAD", "/INDEX-2024-02-29", "")
}

func TestRealOnlyDocumentsAtFaultAreRejected(t *testing.T) {
	c := newCluster(t)
	c.call("PUT", "/INDEX", `{"settings":{"mapping.total_fields.limit":40},"mappings":{"properties":{"n":{"type":"integer"},"k":{"type":"keyword"},
		"at":{"type":"date"},"where":{"type":"geo_point"},"strict":{"dynamic":"strict","properties":{}}}}}`)
	var wide []string
	for i := range 50 {
		wide = append(wide, fmt.Sprintf(`"f%d":1`, i))
	}
	lines, want := []string{`first => {"n":1}`}, map[int]string{}
	for line, phrase := range map[string]string{
		`a => {"n":"x"}`: "mapper_parsing", `a => {"n":1e30}`: "range", `a => {"n":{"a":1}}`: "[n]", `a => {"n.a":1}`: "n", `a => {"at":"never"}`: "date",
		`a => {"where":[500,500]}`: "geo_point", `a => {"strict":{"x":1}}`: "strict", `a => {"_id":"x"}`: "metadata", `a => {"":1}`: "empty", `a => {".":1}`: "",
		`a => {"a..b":1}`: "", `a => {"mixed":[1,"x"]}`: "mixed", `a => {"both":[1,{"a":1}]}`: "both", `a => {"dup":1,"dup":2}`: "duplicate",
		`a => {"k":"` + strings.Repeat("x", 40_000) + `"}`: "immense", `a => {` + strings.Join(wide, ",") + `}`: "total fields",
		`a => ` + strings.Repeat(`{"d":`, 30) + `1` + strings.Repeat(`}`, 30):     "",
		`a => ` + strings.Repeat(`{"d":`, 2000) + `1` + strings.Repeat(`}`, 2000): "",
		`a => {"` + strings.Repeat("x", 60_000) + `":1}`:                          "",
		"a => {}\n{\"delete\":{\"_id\":\"first\"}}":                               "not valid JSON", `a => [1]`: "not a JSON object", `a => `: "not a JSON object",
		`{}`: "null or empty", ` => {}`: "null or empty", "\xff => {}": "UTF-8", strings.Repeat("k", 513) + ` => {}`: "513 bytes",
	} {
		want[len(lines)], lines = phrase, append(lines, line)
	}
	longest := strings.Repeat("k", 512)
	wantMarks(t, c.write(`"id": "key"`, 0, append(lines, longest+` => {}`, "x\"\n/.. => {}")...), reject, want)
	c.wantDocuments(`first {"n":1}`, longest+" {}", "x\"\n/.. {}")
}

func TestRealAnOlderRecordNeverWins(t *testing.T) {
	c := newCluster(t)
	lines := []string{`a => {"v":0}`, `b => {"v":1}`, `a => {"v":2}`, `b => -`, `c => -`, `c => {"v":5}`, `never => -`}
	wantMarks(t, c.write(`"id": "key"`, 0, lines...), reject, nil)
	for offset, line := range slices.Backward(lines) {
		wantMarks(t, c.write(`"id": "key"`, int64(offset), line), reject, nil)
	}
	c.wantDocuments(`a {"v":2}`, `c {"v":5}`)

	// The key has moved to a partition whose offsets are lower.
	moved := batchOf(c.index, 0, `a => {"v":"6"}`)
	moved.Records[0].Partition = 1
	wantMarks(t, mustWrite(t, openSink(t, c.url, `"id": "key"`), moved), reject, map[int]string{0: "another partition"})
	wantMarks(t, c.write(`"id": "key", "versioning": "none"`, 0, `a => {"v":7}`, `c => -`), reject, nil)
	c.wantDocuments(`a {"v":7}`)
}

func TestRealBlocksAreOutages(t *testing.T) {
	c := newCluster(t)
	c.call("PUT", "/INDEX", "")
	wantOutage := func(phrase string) {
		t.Helper()
		batch := batchOf(c.index, 0, "{}")
		if err := openSink(t, c.url, "").Write(t.Context(), batch); err != nil {
			wantError(t, err, retry, phrase)
			return
		}
		wantMarks(t, batch, retry, map[int]string{0: phrase})
	}
	// The first is what the flood-stage disk watermark sets.
	for _, block := range []string{"read_only_allow_delete", "write"} {
		c.call("PUT", "/INDEX/_settings", `{"index.blocks.`+block+`":true}`)
		wantOutage("cluster_block_exception")
		c.call("PUT", "/INDEX/_settings", `{"index.blocks.`+block+`":null}`)
	}
	c.call("PUT", "/_cluster/settings", `{"transient":{"cluster.blocks.read_only":true}}`)
	func() {
		defer c.call("PUT", "/_cluster/settings", `{"transient":{"cluster.blocks.read_only":null}}`)
		wantOutage("cluster_block_exception")
	}()
	c.call("POST", "/INDEX/_close", "")
	wantOutage("index_closed_exception")
}

func TestRealWrongSetupRejectsNothing(t *testing.T) {
	c := newCluster(t)
	c.call("PUT", "/INDEX-1", `{"aliases":{"INDEX-alias":{"is_write_index":false}}}`)
	for members, phrase := range map[string]string{`"index": "{topic}-alias"`: "no write index", `"pipeline": "a&b"`: "[a&b] does not exist"} {
		batch := batchOf(c.index, 0, "{}")
		wantError(t, openSink(t, c.url, members).Write(t.Context(), batch), fatal, phrase)
		wantMarks(t, batch, reject, nil)
	}
}

func TestRealDataStreamWithAPipeline(t *testing.T) {
	c := newCluster(t)
	c.call("PUT", "/_ingest/pipeline/INDEX", `{"processors":[{"fail":{"if":"ctx.bad == true","message":"unwanted"}},{"remove":{"field":"x"}}]}`)
	defer c.call("DELETE", "/_ingest/pipeline/INDEX", "")
	c.call("PUT", "/_index_template/INDEX", `{"index_patterns":["INDEX"],"data_stream":{}}`)
	defer c.call("DELETE", "/_index_template/INDEX", "")
	c.call("PUT", "/_data_stream/INDEX", "")
	defer c.call("DELETE", "/_data_stream/INDEX", "")
	for range 2 {
		batch := c.write(`"data_stream": true, "pipeline": "`+c.index+`"`, 0, `{"@timestamp":1,"x":1}`, `{"x":1}`, `{"@timestamp":1}`, `{"bad":true}`)
		wantMarks(t, batch, reject, map[int]string{1: "@timestamp", 2: "[x]", 3: "unwanted"})
	}
	c.wantSources(`{"@timestamp":1}`)
	wantError(t, openSink(t, c.url, "").Write(t.Context(), batchOf(c.index, 9, `{"@timestamp":1}`)), fatal, "data streams")
}

func TestRealOversizedDocumentSparesItsNeighbours(t *testing.T) {
	c := newCluster(t)
	batch := c.write(`"max_request_bytes": "64MiB"`, 0, `{"n":0}`, `{"s":"`+strings.Repeat("x", 17<<20)+`"}`, `{"n":2}`)
	wantMarks(t, batch, reject, map[int]string{1: "http.max_content_length"})
	c.wantDocuments(`+0+0 {"n":0}`, `+0+2 {"n":2}`)
}

func TestRealATopicMayStartWithATombstone(t *testing.T) {
	for _, versioning := range []string{"offset", "none"} {
		c, members := newCluster(t), `"id": "key", "versioning": "`+versioning+`"`
		wantMarks(t, c.write(members, 0, "gone => -"), reject, nil)
		c.write(members, 1, "k => {}")
		c.wantDocuments("k {}")
	}
}

func TestRealAnUpdateKeepsTheFieldsThatItLacks(t *testing.T) {
	c := newCluster(t)
	const update = `"id": "key", "versioning": "none", "mode": "update"`
	batch := c.write(update, 0, `a => {"n":1,"s":"x"}`, `a => {"n":2}`, `a => {"n":"bad"}`, `b => {"n":3}`, `b => -`, `c => {"n":4}`, `c => {"n":4}`)
	wantMarks(t, batch, reject, map[int]string{2: "mapper_parsing"})
	c.wantDocuments(`a {"n":2,"s":"x"}`, `c {"n":4}`)
}
