//go:build real

package iceberg

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

func TestRealConformance(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "id string", "n long", "text string")
	g, settings := l.gateway(), l.settings()
	if err := json.Unmarshal([]byte(g.layer), &settings); err != nil {
		t.Fatal(err)
	}
	type row struct {
		ID   *string `parquet:"id" json:"id"`
		N    *int64  `parquet:"n" json:"n"`
		Text *string `parquet:"text" json:"text"`
	}
	sinktest.Binary(t, testenv.Binary(t, "./cmd/holdfast-sink-iceberg"), sinktest.Options{
		Config: settings,
		ReadBack: func(context.Context) (values [][]byte, _ error) {
			for _, row := range rowsOf[row](l, "t") {
				values = append(values, must(json.Marshal(row)))
			}
			return values, nil
		},
		Refuse: func() (mend func()) {
			l.alter("t", "other string", "n long", "text string")
			return func() { l.update("t", `{"action":"set-current-schema","schema-id":0}`) }
		},
		Stall: func() (resume func()) {
			resumed := make(chan struct{})
			g.always(func(_ *http.Request, pass func() answer) answer {
				<-resumed
				return pass()
			})
			return func() { close(resumed) }
		},
	})
}
