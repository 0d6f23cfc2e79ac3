//go:build real

package opensearch

import (
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestRealARecordsBadIndexIsOneLetter(t *testing.T) {
	c := newCluster(t)
	batch := c.write(`"index": "{topic}-{field:to}-{date}", "time_zone": "Europe/Berlin", "id": "key"`, 0,
		`a => {"to":"EU"}`, `b => {"to":"*"}`, `c => {"to":"eu,us"}`, `d => {"to":"`+strings.Repeat("x", 255)+`"}`, `e => {"to":{}}`, `f => {}`, `a => -`, `g => {"to":7}`)
	wantMarks(t, batch, reject, map[int]string{1: "may not hold", 2: "may not hold", 3: "1 to 255", 4: "an object", 5: "has none", 6: "is null"})
	got := strings.Fields(strings.ReplaceAll(c.call("GET", "/_cat/indices/INDEX*?h=index&s=index", ""), c.index, ""))
	if want := []string{"-7-2024-03-01", "-eu-2024-03-01"}; !slices.Equal(got, want) {
		t.Errorf("the indexes are %q, want %q", got, want)
	}

	c.call("PUT", "/_cluster/settings", `{"transient":{"action.auto_create_index":"-INDEX*,+*"}}`)
	defer c.call("PUT", "/_cluster/settings", `{"transient":{"action.auto_create_index":null}}`)
	wantMarks(t, c.write(`"index": "{topic}-{field:to}-2024-03-01", "id": "key"`, 8, `h => {"to":"us"}`, `i => {"to":"eu"}`), reject, map[int]string{0: "index_not_found"})
	c.wantDocuments(`a {"to":"EU"}`, `g {"to":7}`, `i {"to":"eu"}`)
}

func TestRealPartOfAGroupDoesNotReplaceTheWhole(t *testing.T) {
	c := newCluster(t)
	for _, value := range []string{`{"lines":[1,2,3]}`, `{"lines":[3]}`, `{"lines":[3]}`} {
		batch := batchOf(c.index, 3, value)
		batch.Records[0].Headers = []connectors.Header{{Key: "holdfast.closed_by", Value: []byte("max_idle")}}
		wantMarks(t, mustWrite(t, openSink(t, c.url, ""), batch), reject, nil)
	}
	if hits := c.hits(); len(hits) != 2 {
		t.Errorf("got %s, want the whole and one part", hits)
	}
}
