//go:build real

package opensearch

import (
	"slices"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func (c *cluster) wantSources(want ...string) {
	c.t.Helper()
	var got []string
	for _, hit := range c.hits() {
		got = append(got, string(hit.Source))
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

func TestRealAConflictIsDeliveredOnlyWithinOneLog(t *testing.T) {
	type log struct {
		tag uint32
		end int64
	}
	replay := log{end: -1}
	for name, c := range map[string]struct {
		stored, sent log
		offset       int64
		want, value  string
	}{
		"a reset":                             {log{11, 3}, log{11, 3}, 0, "ok", "old"},
		"a reset with a changed transform":    {log{11, 3}, log{11, 3}, 2, "ok", "new"},
		"a new topic":                         {log{11, 3}, log{13, 1}, 0, "reject", "old"},
		"a new topic that is already longer":  {log{11, 3}, log{13, 99}, 0, "reject", "old"},
		"a new topic, at the same offset":     {log{13, 3}, log{11, 3}, 2, "reject", "old"},
		"a new topic, beyond the old offsets": {log{13, 3}, log{11, 4}, 3, "ok", "new"},
		"a new topic on brokers without ids":  {log{0, 3}, log{0, 2}, 0, "reject", "old"},
		"a dead letter":                       {log{11, 3}, replay, 0, "reject", "old"},
		"a dead letter after an upgrade":      {log{}, replay, 0, "reject", "old"},
		"a dead letter that is the newest":    {log{11, 3}, replay, 3, "ok", "new"},
		"a repeat after an upgrade":           {log{}, log{11, 3}, 0, "ok", "old"},
		"the same offset after an upgrade":    {log{}, log{11, 3}, 2, "ok", "new"},
		"a new topic after an upgrade":        {log{}, log{11, 1}, 0, "reject", "old"},
		"an old worker's later record":        {log{1535, 3}, log{}, 3, "ok", "new"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t)
			write := func(from log, offset int64, value, want string) {
				batch := batchOf(cluster.index, offset, `k => {"v":"`+value+`"}`)
				if batch.Logs[0].Tag, batch.Logs[0].End = from.tag, from.end; from == replay {
					batch.Logs = nil
				}
				fixture.Write(t, openSink(t, cluster.url, `"id": "key"`), batch, want)
			}
			write(c.stored, 2, "old", "ok")
			write(c.sent, c.offset, "new", c.want)
			cluster.wantSources(`{"v":"` + c.value + `"}`)
		})
	}
}
