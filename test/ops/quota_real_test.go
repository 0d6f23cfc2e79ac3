//go:build real

package ops

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealQuotaShowsInWhy(t *testing.T) {
	testenv.Require(t, "HOLDFAST_TEST_KAFKA")
	s := newScene(t, 1)
	client := s.kafka.Name("throttled")
	setQuota := func(op kadm.AlterClientQuotaOp) {
		op.Key = "consumer_byte_rate"
		entry := kadm.AlterClientQuotaEntry{Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &client}}, Ops: []kadm.AlterClientQuotaOp{op}}
		if altered, err := s.kafka.Admin().AlterClientQuotas(context.Background(), []kadm.AlterClientQuotaEntry{entry}); err != nil || altered[0].Err != nil {
			t.Fatal(altered, err)
		}
	}
	setQuota(kadm.AlterClientQuotaOp{Value: 100_000})
	s.kafka.AwaitChanges()
	defer setQuota(kadm.AlterClientQuotaOp{Remove: true})
	var value strings.Builder
	for range 40_000 { // text that does not compress
		value.WriteString(rand.Text())
	}
	s.produce(0, slices.Repeat([]string{value.String()[:500_000]}, 20)...)

	w := s.worker(s.connector("c"))
	w.Env = []string{"HOLDFAST_KAFKA_CLIENT_ID=" + client}
	w.Start()
	w.Await("c", "a pause, and the whole lag", func(c status.Connector) bool {
		return c.Totals.ThrottledSeconds > 0 && c.Lag > 0 && !c.LagStale
	})
	t.Log(s.run(w, "why", 0, "c: running", "a quota on broker", "consumer_byte_rate", client))
	if metrics := s.call(w, "GET /metrics", 200); strings.Contains(metrics, `holdfast_fetch_throttled_seconds_total{connector="c"} 0`+"\n") {
		t.Error("the metric counts no pause")
	}
}
