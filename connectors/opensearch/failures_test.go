package opensearch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// These answers come only from Elasticsearch, or from a cluster of several nodes.
func TestItemErrorsThatOneOpenSearchNodeDoesNotGive(t *testing.T) {
	const processor = `, "header": {"processor_type": "x"}`
	for _, c := range []struct {
		status             int
		kind, reason, more string
		want               string
	}{
		{400, illegalArgument, "Validation Failed: 1: this action would add [2] shards, but this cluster currently has [999]/[1000] maximum normal shards open;", "", "retry"},
		{400, illegalArgument, "Provided Grok expressions do not match field value: [Validation Failed: ]", processor, "reject"},
		{500, "mapper_exception", "timed out while waiting for a dynamic mapping update", "", "retry"},
		{500, "find_match", "Unable to find match for dissect pattern", processor, "reject"},
		{500, "class_cast_exception", "", processor, "reject"},
		{400, "timestamp_error", "the document timestamp [2001-01-01T00:00:00Z] is outside of ranges of currently writable indices", "", "reject"},
		{429, "es_rejected_execution_exception", "the enrich coordination queue is at max capacity", processor, "retry"},
		{500, "illegal_state_exception", "Pipeline processor configured for non-existent pipeline [x]", processor, "retry"},
		{404, "index_not_found_exception", "no such index [.enrich-users]", processor, "fatal"},
		{400, "mapper_parsing_exception", "Failed to parse mapping: analyzer [x] has not been configured in mappings", "", "fatal"},
		{400, illegalArgument, "unknown setting [x] for the id [immense term]", `, "stack_trace": "x\n\tat org.elasticsearch.common.settings.Settings.get"`, "fatal"},
	} {
		url := always(t, 200, items(fmt.Sprintf(`{"index":{"status":%d,"error":{"type":%q,"reason":%q%s}}}`, c.status, c.kind, c.reason, c.more)))
		for _, members := range []string{"", `"pipeline": "p"`} {
			fixture.Write(t, openSink(t, url, members), batchOf("t", 0, "{}"), c.want)
		}
	}
}

func TestADocumentInTheFailureStoreIsALetter(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		diverted := created
		if strings.Contains(r.URL.Query().Get("filter_path"), "items.*.failure_store") {
			diverted = `{"create":{"status":201,"failure_store":"used"}}`
		}
		fmt.Fprint(w, items(diverted, created))
	}))
	defer server.Close()
	batch := mustWrite(t, openSink(t, server.URL, `"data_stream": true`), batchOf("t", 0, "{}", "{}"))
	wantMarks(t, batch, reject, map[int]string{0: "failure store"})
}

func TestADocumentThatPassesWhenTracedDoesNotUndoALaterOne(t *testing.T) {
	var requests atomic.Int32
	var stored atomic.Value
	url := mock(t, func(lines []string) (int, string) {
		if stored.Store(lines[len(lines)-1]); requests.Add(1) == 1 {
			return 200, items(failed(400, illegalArgument), created)
		}
		return 200, items(slices.Repeat([]string{created}, len(lines)/2)...)
	})
	fixture.Write(t, openSink(t, url, `"id": "key", "versioning": "none"`), batchOf("t", 0, `k => {"v":1}`, `k => {"v":2}`), "ok ok")
	if got := stored.Load(); got != `{"v":2}` {
		t.Errorf("the last write was %s", got)
	}
}
