//go:build real

package opensearch

import (
	"errors"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func TestRealAWitnessIsJudgedButNotStored(t *testing.T) {
	for _, members := range []string{`"id": "key"`, `"id": "key", "versioning": "none"`} {
		c := newCluster(t)
		sink := openSink(t, c.url, members)
		mustWrite(t, sink, batchOf(c.index, 0, `kept => {"n":2}`))
		for line, works := range map[string]bool{`kept => {"n":1}`: true, `deleted => {"n":1}`: true, `kept => {"n":"text"}`: false} {
			outcome := mustWrite(t, sink, fixture.Witness(batchOf(c.index, 5, line))).Marks()[0]
			if (outcome == nil || errors.Is(outcome, connectors.ErrDuplicate)) != works {
				t.Errorf("%s, with %s: %v", line, members, outcome)
			}
		}
		c.wantDocuments(`kept {"n":2}`)
	}
}
