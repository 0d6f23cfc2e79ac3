package iceberg

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestACommitWaitsForBatchesThatAreOnTheirWay(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		// timeout is that of a batch in pieces, and 0 for any other. Another batch starts, and then writes its files.
		timeout, starts, writes, want time.Duration
	}{
		"none starts in time":      {0, 30 * ms, 0, 20 * ms},
		"one starts":               {0, 10 * ms, 500 * ms, 530 * ms},
		"one is slow":              {0, 10 * ms, time.Minute, time.Second},
		"in pieces, one starts":    {time.Minute, 150 * ms, 5 * time.Second, 5350 * ms},
		"in pieces, one is slow":   {time.Minute, 150 * ms, time.Minute, 10 * time.Second},
		"in pieces, time is short": {6 * time.Second, 150 * ms, time.Minute, 2 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, batch, committer := time.Now(), &connectors.Batch{}, newCommitter(nil)
			if c.timeout > 0 {
				batch.DoneReading = func() time.Time { return began.Add(c.timeout) }
			}
			committer.queue = []*job{{patience: awaitOthers(batch)}}
			time.AfterFunc(c.starts, func() { time.AfterFunc(c.writes, committer.expect()) })
			committer.gather(t.Context())
			if got := time.Since(began); got != c.want {
				t.Errorf("%s: it waited %s, want %s", name, got, c.want)
			}
		})
	}
}
