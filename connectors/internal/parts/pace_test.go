package parts

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func TestASlowDestinationGetsEachPartOnce(t *testing.T) {
	values := make([]string, 1000)
	for i := range values {
		values[i] = `{"id":` + strconv.Itoa(i) + `}`
	}
	for _, answer := range []error{nil, connectors.Reject(nil)} {
		synctest.Test(t, func(t *testing.T) {
			var sender Sender
			sent := 0
			for writes := 1; ; writes++ {
				batch := fixture.Sealed(fixture.Batch(values...))
				batch.Seal.InDoubt = true
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
				err := sender.Send(ctx, batch, split(t, "{field:id}", batch), func(part *Part) error {
					if time.Sleep(170 * time.Millisecond); ctx.Err() != nil || part.Indexes[0] != sent {
						t.Fatalf("request %d had record %d, and ended with %v", sent, part.Indexes[0], ctx.Err())
					}
					sent++
					return answer
				})
				if cancel(); err == nil {
					break
				} else if writes > 6 {
					t.Fatalf("only %d records were sent: %v", sent, err)
				}
			}
			if sent != len(values) {
				t.Errorf("%d records were sent", sent)
			}
		})
	}
}

func TestARequestForADelayStopsEveryPartition(t *testing.T) {
	batch := fixture.Keyed("a=1", "b=2", "x=3")
	batch.Records[2].Partition = 9
	sent, err := send(t, new(Sender), batch, map[string]error{"b": connectors.RetryAfter(nil, time.Minute)})
	if got := fixture.Verdicts(batch, err); sent != "ab" || got != "ok retry retry" {
		t.Errorf("sent %s, and got %s", sent, got)
	}
}
