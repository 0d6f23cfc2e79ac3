package delivery_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// backlog is one partition's records, and the delays that they meet.
type backlog struct {
	records, keys         int
	commitTime, writeTime time.Duration
	sink                  func(offsets []int64) wire.Verdict
}

// drain reads and delivers it all, and counts the writes and the commits.
func (b backlog) drain(r *rig) (writes, commits int) {
	p, random := r.assign(0, 0), rand.New(rand.NewPCG(1, 1))
	for r.totals.Settled() < int64(b.records) {
		for left := b.records - int(p.next); left > 0 && r.Wants(p.Partition); left = b.records - int(p.next) {
			var keys strings.Builder
			for range min(left, 512) {
				fmt.Fprint(&keys, random.IntN(b.keys), " ")
			}
			r.admit(p, keys.String())
		}
		due := r.writes()
		r.wait(b.writeTime)
		for _, w := range due {
			r.answer(w, b.sink(offsetsIn(w.Frame)))
		}
		if writes += len(due); len(due) > 0 {
			continue
		}
		r.post()
		if !r.WantsCommit() {
			r.wait(maxWait)
		}
		checkpoints := r.Checkpoints(r.now)
		r.wait(b.commitTime)
		for _, c := range checkpoints {
			r.Committed(r.now, c)
			commits++
		}
		equal(r.t, "error", r.Err(), nil)
	}
	return writes, commits
}

func TestInterleavedGroupsAreSealedInFewBatches(t *testing.T) {
	// With 100 keys, the metadata has room for 100 batches of about 18,000 offsets.
	for keys, most := range map[int]int{2: 42, 20: 80, 100: 300} {
		r := newRig(t, exactlyOnce, groupedByKey, batchesOf(1000), func(c *delivery.Config) { c.Limits.MaxWait = time.Hour })
		writes, _ := backlog{records: 40_000, keys: keys, sink: takesAll}.drain(r)
		atLeast(t, fmt.Sprint("the limit for ", keys, " keys"), most, writes)
	}
}

func TestIsolationUnderExactlyOnceTradesWritesForCommits(t *testing.T) {
	oneInAThousand := func(offsets []int64) wire.Verdict {
		if slices.ContainsFunc(offsets, func(offset int64) bool { return offset%1000 == 617 }) {
			return wire.Rejected
		}
		return wire.Delivered
	}
	for _, c := range []struct {
		commitTime, writeTime time.Duration
		writes, commits       int // for each bad record
	}{{80 * ms, ms, 66, 4}, {ms, 80 * ms, 21, 12}} {
		r := newRig(t, exactlyOnce, batchesOf(1000))
		writes, commits := backlog{records: 10_000, keys: 10, commitTime: c.commitTime, writeTime: c.writeTime, sink: oneInAThousand}.drain(r)
		if len(r.letters) != 10 || writes > 10*c.writes || commits > 10*c.commits {
			t.Errorf("%+v: %d letters took %d writes and %d commits", c, len(r.letters), writes, commits)
		}
	}
}
