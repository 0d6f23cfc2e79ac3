package buffering

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch/batchtest"
	"github.com/holdfast-sink/holdfast/internal/status"
)

type rig struct {
	*Buffers
	t         *testing.T
	store     *batchtest.Store
	part      batch.Partition
	submitted []*batch.Batch
}

func newRig(t *testing.T, cfg Config) *rig {
	r := &rig{t: t, store: batchtest.New()}
	cfg.MaxWait, cfg.Store, cfg.Budget, cfg.Domains = time.Second, r.store.Store, r.store.Budget, r.store.Domains
	cfg.Expect, cfg.Submit = func(*batch.Batch) {}, func(b *batch.Batch) {
		r.store.Move(b, batch.Ready)
		r.submitted = append(r.submitted, b)
	}
	r.Buffers = New(cfg)
	r.store.Closed = r.Forget
	return r
}

func (r *rig) add(keys string) {
	for key := range strings.FieldsSeq(keys) {
		record := batchtest.Next(&r.part, key)
		var addresses Addresses
		r.Address(&addresses, record.Packed, nil)
		r.Add(record, r.GroupOf(&r.part, addresses.At(0)), addresses.At(0).Key)
	}
}

// deliver settles the batches submitted so far, which must have these offsets.
func (r *rig) deliver(want string) {
	r.t.Helper()
	batches, got := r.submitted, ""
	r.submitted = nil
	for _, b := range batches {
		got += fmt.Sprint(batchtest.Offsets(b))
		r.store.Settle(b)
	}
	if r.Release(); got != want {
		r.t.Fatalf("it submitted %s, want %s", got, want)
	}
}

func TestEachGroupsBufferClosesWhenFullOrDue(t *testing.T) {
	r := newRig(t, Config{GroupBy: []aggregation.Dimension{aggregation.ByKey}})
	r.add("a b a a a")
	r.deliver("[0 2 3 4]")
	r.store.Advance(time.Second / 2)
	r.add("a b")
	r.store.Advance(r.Deadline())
	r.CloseDue()
	r.deliver("[1 6]")
}

func TestAPartitionsBatchesGoOneAtATime(t *testing.T) {
	r := newRig(t, Config{ByPartition: true})
	r.add("a a a a a a a a a")
	r.deliver("[0 1 2 3]")
	r.deliver("[4 5 6 7]")
	r.deliver("")
	r.add("a a a")
	r.deliver("[8 9 10 11]")
}

func TestARecordThatWaitedForItsKeyJoinsTheOpenBuffer(t *testing.T) {
	r := newRig(t, Config{ByKey: true})
	r.add("a b c d a e f g")
	r.deliver("[0 1 2 3]")
	r.deliver("[5 6 7 4]")
}

func TestATightBudgetClosesOnlyTheOldestBuffer(t *testing.T) {
	r := newRig(t, Config{GroupBy: []aggregation.Dimension{aggregation.ByKey}})
	r.add("a b")
	r.store.Budget.Resize(8, 1)
	r.CloseForMemory(0, status.ClosedMemory)
	r.deliver("[0]")
}
