package sealer

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch/batchtest"
	"github.com/holdfast-sink/holdfast/delivery/internal/checkpoint"
)

type rig struct {
	*Sealer
	store  *batchtest.Store
	part   *batch.Partition
	stream *Stream
	err    error
}

func newRig(exactlyOnce bool, last Commit) *rig {
	r := &rig{store: batchtest.New(), part: new(batch.Partition)}
	r.Sealer = New(Config{
		ExactlyOnce: exactlyOnce, Random: rand.New(rand.NewPCG(last.Serial, 0)), Store: r.store.Store,
		Ready: func(b *batch.Batch) { r.store.Move(b, batch.Ready) }, Fail: func(err error) { r.err = err },
	})
	r.stream = r.Open(r.part, last, last.Metadata != "")
	return r
}

func (r *rig) submit(records int) *batch.Batch {
	b := r.store.Batch(batch.Open, r.part, records)
	r.Submit(b)
	return b
}

func TestAtLeastOnceSealsNothing(t *testing.T) {
	r := newRig(false, Commit{})
	if b := r.submit(2); b.State() != batch.Ready || r.WantsCommit() || r.Sending(b) != nil {
		t.Errorf("the batch is in state %d", b.State())
	}
}

func TestOnlyTheNewestCommitsAnswerLetsABatchGo(t *testing.T) {
	r := newRig(true, Commit{})
	b := r.submit(2)
	stale, _ := r.stream.Checkpoint()
	newest, _ := r.stream.Checkpoint()
	if r.stream.Committed(stale); b.State() != batch.Sealing {
		t.Fatal("a stale answer let it go")
	}
	if r.stream.Committed(newest); b.State() != batch.Ready || r.Sending(b).Last != 1 {
		t.Fatal("the newest answer did not let it go")
	}
	if _, due := r.stream.Checkpoint(); due {
		t.Error("it commits the same again")
	}
}

func TestARestoredBatchGoesOnlyIfItComesOutTheSame(t *testing.T) {
	first := newRig(true, Commit{})
	sealed := first.submit(2)
	commit, _ := first.stream.Checkpoint()

	for _, key := range []string{"", "changed"} {
		r := newRig(true, commit)
		b := r.stream.BatchFor(0, xxh3.Uint128{})
		r.store.Add(b, batchtest.Next(r.part, key))
		if r.stream.FinishRebuilding(); !r.stream.Lacks(b) || r.stream.BatchFor(1, xxh3.Uint128{}) != b || r.stream.BatchFor(2, xxh3.Uint128{}) != nil {
			t.Fatal("it does not wait for exactly offset 1")
		}
		r.store.Add(b, batchtest.Next(r.part, key))
		r.stream.FinishRebuilding()
		if key == "" && (b.State() != batch.Ready || b.ID() != sealed.ID() || !r.Sending(b).InDoubt) {
			t.Errorf("it is %s in state %d, want %s", b.ID(), b.State(), sealed.ID())
		}
		if key != "" && (b.State() == batch.Ready || r.err == nil || !strings.Contains(r.err.Error(), "no longer comes out the same")) {
			t.Errorf("a changed batch is in state %d, with the error %v", b.State(), r.err)
		}
	}
}

func TestBatchesAreSealedAsFarAsTheyFit(t *testing.T) {
	r := newRig(true, Commit{})
	r.stream.TooLarge(200)
	for range 50 {
		r.submit(1)
	}
	commit, _ := r.stream.Checkpoint()
	r.stream.Committed(commit)
	state, err := checkpoint.Decode(r.part.Name, commit.Metadata)
	if ready := r.part.Load(batch.Ready).Records; err != nil || len(commit.Metadata) > 150 || ready < 2 || ready != int64(len(state.Seals)) {
		t.Errorf("%d batches are ready, for %d seals in %d bytes (%v)", ready, len(state.Seals), len(commit.Metadata), err)
	}
}
