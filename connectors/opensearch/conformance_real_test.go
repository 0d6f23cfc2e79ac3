//go:build real

package opensearch

import (
	"context"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

func TestRealConformance(t *testing.T) {
	c := newCluster(t)
	c.call("PUT", "/INDEX", `{"mappings":{"properties":{"text":{"type":"text","index":false}}}}`)
	sinktest.Binary(t, testenv.Binary(t, "./cmd/holdfast-sink-opensearch"), sinktest.Options{
		Config: settingsOf(t, c.url, `"index": "`+c.index+`"`),
		Refuse: func() (mend func()) {
			c.call("PUT", "/_ingest/pipeline/INDEX", `{"processors":[{"fail":{"message":"closed"}}]}`)
			c.call("PUT", "/INDEX/_settings", `{"index.default_pipeline":"INDEX"}`)
			return func() {
				c.call("PUT", "/INDEX/_settings", `{"index.default_pipeline":null}`)
				c.call("DELETE", "/_ingest/pipeline/INDEX", "")
			}
		},
		ReadBack: func(context.Context) (values [][]byte, _ error) {
			for _, hit := range c.hits() {
				values = append(values, hit.Source)
			}
			return values, nil
		},
	})
}
