//go:build real

package opensearch

import (
	"slices"
	"testing"
	"time"
)

func (c *cluster) wantSources(want ...string) {
	c.t.Helper()
	var got []string
	for _, hit := range c.hits() {
		got = append(got, hit.Get("_source").Raw)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		c.t.Errorf("documents = %q, want %q", got, want)
	}
}

func TestRealADataStreamIgnoresOnlyTrueRepeats(t *testing.T) {
	c := newCluster(t)
	c.call("PUT", "/_index_template/INDEX", `{"index_patterns":["INDEX"],"data_stream":{}}`)
	defer c.call("DELETE", "/_index_template/INDEX", "")
	defer c.call("DELETE", "/_data_stream/INDEX", "")
	const members, first, other = `"data_stream": true`, `{"@timestamp":1}`, `{"@timestamp":2}`
	for _, document := range []string{first, first, other} {
		wantMarks(t, c.write(members, 0, document), reject, nil)
	}
	later := batchOf(c.index, 0, first)
	later.Records[0].Timestamp = later.Records[0].Timestamp.Add(time.Millisecond)
	mustWrite(t, openSink(t, c.url, members), later)
	c.wantSources(first, first, other)
}

func TestRealAnEncodedNullDeletes(t *testing.T) {
	c := newCluster(t)
	batch := batchOf(c.index, 0, "gone => {}", "kept => {}", "gone => null")
	batch.Records[2].ValueJSON = true
	wantMarks(t, mustWrite(t, openSink(t, c.url, `"id": "key"`), batch), reject, nil)
	c.wantDocuments("kept {}")
}
