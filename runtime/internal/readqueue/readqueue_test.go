package readqueue

import (
	"testing"
	"time"
)

var start = time.Unix(0, 0)

// chunk is as large as its name is long.
type chunk string

func (c chunk) Footprint() int64 { return int64(len(c)) }
func (chunk) Fetched() time.Time { return start }

func TestBacklogWaitsWhileTheEngineIsSaturatedButNotForEver(t *testing.T) {
	var q Queue[int, chunk]
	q.Add("backlog 1", false)
	q.Add("backlog 2", false)
	q.Add("small 1", true)
	q.Add("small 2", true)
	for _, step := range []struct {
		waited    time.Duration
		saturated bool
		want      chunk
	}{{0, false, "small 1"}, {3 * time.Second, true, "backlog 1"}, {0, true, "small 2"}, {time.Second, true, ""}, {0, false, "backlog 2"}} {
		now := start.Add(step.waited)
		has := q.HasNext(now, step.saturated)
		if got, ok := q.Next(now, step.saturated); got != step.want || has != ok {
			t.Fatalf("%+v: got %q", step, got)
		}
	}
}

func TestParkedChunksAreBoundedAndCounted(t *testing.T) {
	var q Queue[int, chunk]
	q.Add("12", true)
	if !q.Park(1, "123456", 10) || q.Park(2, "12345", 10) || q.Bytes() != 8 {
		t.Fatalf("it holds %d bytes, want 8", q.Bytes())
	}
	if _, parked := q.Unpark(2); parked {
		t.Error("a chunk that did not fit is parked")
	}
	if got, _ := q.Unpark(1); got != "123456" || q.Bytes() != 2 {
		t.Errorf("it gave back %q, and holds %d bytes", got, q.Bytes())
	}
}
