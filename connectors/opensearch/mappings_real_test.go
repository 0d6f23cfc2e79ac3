//go:build real

package opensearch

import (
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestRealMappingsComeFromTheSchema(t *testing.T) {
	c := newCluster(t)
	c.call("PUT", "/INDEX-empty", "")
	c.call("PUT", "/_index_template/INDEX", `{"index_patterns":["INDEX-own"],"template":{"mappings":{"dynamic":false}}}`)
	defer c.call("DELETE", "/_index_template/INDEX", "")
	schema := &connectors.Schema{Type: connectors.TypeStruct, Fields: []connectors.Field{
		{Name: "at", Schema: &connectors.Schema{Type: connectors.TypeInt64, Name: "org.apache.kafka.connect.data.Timestamp"}},
		{Name: "prices", Schema: &connectors.Schema{Type: connectors.TypeArray, Items: &connectors.Schema{Type: connectors.TypeDecimal}}},
		{Name: "tags", Schema: &connectors.Schema{Type: connectors.TypeMap}},
		{Name: "word", Schema: &connectors.Schema{Type: connectors.TypeString}},
	}}
	// From these values alone, the cluster would guess long, long and date.
	const value = `{"at":1700000000000,"prices":[5],"tags":{"a":true},"word":"2024-02-29"}`
	batch := batchOf(c.index, 0, value, value, value, `{"at":1}`)
	for i, suffix := range []string{"-new%", "-empty", "-own"} {
		batch.Records[i].Topic, batch.Records[i].ValueSchema = c.index+suffix, schema
	}
	wantMarks(t, mustWrite(t, openSink(t, c.url, `"create_mappings": true, "compression": "gzip"`), batch), reject, nil)

	const made = `{"properties":{"at":{"type":"date"},"prices":{"type":"double"},"tags":{"properties":{"a":{"type":"boolean"}}},` +
		`"word":{"type":"text","fields":{"keyword":{"type":"keyword","ignore_above":256}}}}}`
	for suffix, want := range map[string]string{"-new%25": made, "-empty": made, "-own": `{"dynamic":"false"}`, "": `{"properties":{"at":{"type":"long"}}}`} {
		if got := c.call("GET", "/INDEX"+suffix+"/_mapping", ""); !strings.Contains(got, `"mappings":`+want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
