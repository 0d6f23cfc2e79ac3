//go:build real

package opensearch

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

// withPipeline gives the test's index a default pipeline of the same name.
func (c *cluster) withPipeline(processors string) {
	c.call("PUT", "/_ingest/pipeline/INDEX", `{"processors":[`+processors+`]}`)
	c.t.Cleanup(func() { c.call("DELETE", "/_ingest/pipeline/INDEX", "") })
	c.call("PUT", "/INDEX", `{"settings":{"default_pipeline":"INDEX"}}`)
}

// decoded lets the values pass the sink unchecked.
func decoded(batch *connectors.Batch) *connectors.Batch {
	for i := range batch.Records {
		batch.Records[i].ValueJSON = true
	}
	return batch
}

func TestRealAFailedDocumentIsNotTakenForADroppedOne(t *testing.T) {
	c := newCluster(t)
	c.withPipeline(`{"drop":{"if":"ctx.drop == 1"}},{"fail":{"message":"early","if":"ctx.fail == 1"}},{"fail":{"message":"late","if":"ctx.fail == 2"}}`)
	for _, id := range []string{"coordinates", "key"} {
		batch := c.write(`"id": "`+id+`"`, 0, `a => {"fail":2}`, `b => {}`, `c => {"fail":1}`, `a => {"drop":1}`)
		wantMarks(t, batch, reject, map[int]string{0: "late", 2: "early"})
	}
	c.wantDocuments("+0+1 {}", "b {}")
}

func TestRealAProcessorsFailureIsOneLetter(t *testing.T) {
	c := newCluster(t)
	c.withPipeline(`{"dissect":{"field":"dissect","pattern":"%{x} %{y}","ignore_missing":true}},
		{"bytes":{"field":"bytes","ignore_missing":true}},
		{"grok":{"field":"grok","patterns":["^%{IP:ip}$"],"ignore_missing":true}},
		{"convert":{"field":"convert","type":"integer","ignore_missing":true}},
		{"sort":{"field":"sort","if":"ctx.sort != null"}},
		{"join":{"field":"join","separator":"-","if":"ctx.join != null"}},
		{"script":{"source":"if (ctx.script != null) ctx.n = 1 / ctx.script"}},
		{"fail":{"message":"{{fail}}","if":"ctx.fail != null"}}`)
	lines, want := []string{`{"bytes":"1kb"}`}, map[int]string{}
	for line, phrase := range map[string]string{
		`{"dissect":"z"}`: "find_match", `{"bytes":"12"}`: "unit is missing", `{"sort":[1,"x"]}`: "class_cast", `{"join":[null]}`: "null_pointer",
		`{"script":0}`: "runtime error", `{"dup":1,"dup":2}`: "Duplicate", `{"_routing":{"x":1}}`: "class_cast", `{"_if_seq_no":3}`: "seqNo",
		`{"grok":"data stream"}`: "Grok", `{"grok":"pipeline with id [x]"}`: "Grok", `{"fail":"pipeline with id [x]"}`: "fail_processor",
		`{"grok":"\n\tat org.opensearch.action.bulk.BulkRequest.add"}`:    "Grok",
		`{"convert":"\n\tat org.opensearch.action.bulk.BulkRequest.add"}`: "convert",
	} {
		want[len(lines)], lines = phrase, append(lines, line)
	}
	for _, members := range []string{"", `"pipeline": "` + c.index + `"`} {
		wantMarks(t, mustWrite(t, openSink(t, c.url, members), decoded(batchOf(c.index, 0, lines...))), reject, want)
	}
	c.wantDocuments(`+0+0 {"bytes":1024}`)
}

func TestRealAWrongSetupBehindAPipelineRejectsNothing(t *testing.T) {
	c := newCluster(t)
	c.withPipeline(`{"pipeline":{"name":"absent","if":"ctx.nested == true"}}`)
	c.call("PUT", "/INDEX-1", `{"aliases":{"INDEX-alias":{"is_write_index":false}}}`)
	pipeline := `"pipeline": "` + c.index + `"`

	batch := batchOf(c.index, 0, "{}")
	wantError(t, openSink(t, c.url, pipeline+`, "index": "{topic}-alias"`).Write(t.Context(), batch), fatal, "no write index")
	wantMarks(t, batch, reject, nil)
	wantMarks(t, c.write(pipeline, 0, `{"nested":true}`), retry, map[int]string{0: "non-existent pipeline"})

	c.call("PUT", "/_cluster/settings", `{"transient":{"cluster.max_shards_per_node":1}}`)
	defer c.call("PUT", "/_cluster/settings", `{"transient":{"cluster.max_shards_per_node":null}}`)
	wantMarks(t, c.write(pipeline+`, "index": "{topic}-2"`, 0, "{}"), retry, map[int]string{0: "shards open"})
}

// The gateway answers as a cluster does with http.detailed_errors.enabled off.
func TestRealWithoutTracesOnlyANamedPipelineIsBlamed(t *testing.T) {
	c := newCluster(t)
	c.withPipeline(`{"bytes":{"field":"bytes"}}`)
	target, err := url.Parse(c.url)
	if err != nil {
		t.Fatal(err)
	}
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("error_trace") {
			_, _ = io.Copy(io.Discard, r.Body)
			http.Error(w, `{"error":"error traces in responses are disabled."}`, http.StatusBadRequest)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer gateway.Close()
	named := openSink(t, gateway.URL, fmt.Sprintf(`"pipeline": %q`, c.index))
	batch := decoded(batchOf(c.index, 0, `{"bytes":"12"}`, `{"bytes":"1b"}`, `{"dup":1,"dup":2}`))
	wantMarks(t, mustWrite(t, named, batch), reject, map[int]string{0: "unit is missing", 2: "Duplicate"})
	wantError(t, openSink(t, gateway.URL, "").Write(t.Context(), batchOf(c.index, 0, `{"bytes":"12"}`)), fatal, "unit is missing")
}
