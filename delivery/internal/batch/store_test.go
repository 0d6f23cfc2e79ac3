package batch_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch/batchtest"
)

func TestHoweverRecordsMoveEachIsInOneBatchAndAllMemoryComesBack(t *testing.T) {
	for seed := range uint64(100) {
		random, s, p := rand.New(rand.NewPCG(seed, 0)), batchtest.New(), new(batch.Partition)
		live, settled := []*batch.Batch{}, 0
		for range 4 {
			live = append(live, s.Batch(batch.State(random.IntN(int(batch.Waiting))), p, 10))
		}
		for len(live) > 0 {
			b, other := live[random.IntN(len(live))], live[random.IntN(len(live))]
			s.Payload(b)
			s.Move(b, batch.Ready)
			settled += s.Regroup(b, func(int, *batch.Run) *batch.Batch {
				return []*batch.Batch{b, other, other, batch.Settled}[random.IntN(4)]
			})
			live = slices.DeleteFunc(live, func(b *batch.Batch) bool { return b.State() == batch.Done })

			var all []int64
			for _, b := range live {
				if s.Sort(b); !slices.IsSorted(batchtest.Offsets(b)) {
					t.Fatalf("seed %d: a sorted batch has %v", seed, batchtest.Offsets(b))
				}
				all = append(all, batchtest.Offsets(b)...)
			}
			slices.Sort(all)
			load := p.Holds()
			if len(slices.Compact(all)) != 40-settled || load.Records != int64(40-settled) || p.Ledger.Held() != append(all, 40)[0] {
				t.Fatalf("seed %d: %d settled, held at %d, %+v counted, and the batches have %v", seed, settled, p.Ledger.Held(), load, all)
			}
		}
		if s.Budget.Used() != 0 {
			t.Fatalf("seed %d: %d bytes are still counted", seed, s.Budget.Used())
		}
	}
}

func TestHalvesTakeTheirTurnsInOrder(t *testing.T) {
	s, p := batchtest.New(), new(batch.Partition)
	b := s.Batch(batch.Ready, p, 4)
	s.Split(b, 2, func(index int, _ *batch.Run) int { return index / 2 })
	s.Split(b, 2, func(index int, _ *batch.Run) int { return index })
	for _, want := range [][]int64{{0}, {1}, {2, 3}} {
		if b = p.Oldest(); p.Load(batch.Ready).Records != int64(len(want)) || !slices.Equal(batchtest.Offsets(b), want) {
			t.Fatalf("%d records are ready, from %v; want %v", p.Load(batch.Ready).Records, batchtest.Offsets(b), want)
		}
		s.Settle(b)
	}
}

func TestAbandonedRecordsHoldTheOffsetAndNoMemory(t *testing.T) {
	s, halted, other := batchtest.New(), &batch.Partition{Phase: batch.Halted}, new(batch.Partition)
	shared := s.Batch(batch.Ready, halted, 2)
	s.Add(shared, batchtest.Next(other, ""))
	writing, letters := s.Batch(batch.Writing, halted, 1), s.Batch(batch.DeadLetter, halted, 1)
	s.AbandonAll([]*batch.Partition{halted})

	if settled := s.Settle(shared) + s.Settle(writing) + s.Settle(letters); settled != 3 || s.Totals.Abandoned != 2 {
		t.Errorf("%d records were kept and %d abandoned, want 3 and 2", settled, s.Totals.Abandoned)
	}
	if halted.Ledger.Held() != 0 || s.Budget.Used() != 0 {
		t.Errorf("it is held at %d, with %d bytes", halted.Ledger.Held(), s.Budget.Used())
	}
}
