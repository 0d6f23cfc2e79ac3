package delivery_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const sinkLatency = 50 * ms

// rate feeds an endless backlog to a sink that takes about 50 ms a write, and
// returns the records delivered in a second of virtual time, once warm.
func (r *rig) rate(length time.Duration, key func() string) float64 {
	type pending struct {
		write *delivery.Write
		due   time.Time
	}
	var (
		p, jitter       = r.assign(0, 0), rand.New(rand.NewPCG(1, 1))
		writing         []pending
		began, reading  = r.now, true
		deliveredIfCold int64
	)
	for tick := 0; r.now.Sub(began) < length; tick++ {
		writing = slices.DeleteFunc(writing, func(w pending) bool {
			if w.due.After(r.now) {
				return false
			}
			r.answer(w.write, wire.Delivered)
			return true
		})
		for reading = reading || r.NextResumed() != nil; reading && r.Wants(p.Partition); {
			in := delivery.Intake{Fetched: r.now}
			for range 512 {
				in.Frame = r.pack(in.Frame, p, key())
			}
			in.Position = p.next
			r.Admit(r.now, p.Partition, &in)
		}
		reading = false
		if tick%1000 == 0 || tick%5 == 0 && r.WantsCommit() {
			r.commit()
		}
		for _, w := range r.writes() {
			writing = append(writing, pending{w, r.now.Add(sinkLatency + time.Duration(jitter.IntN(3)-1)*ms)})
		}
		if r.wait(ms); r.now.Sub(began) <= length/2 {
			deliveredIfCold = r.totals.Delivered
		}
	}
	return float64(r.totals.Delivered-deliveredIfCold) / (length / 2).Seconds()
}

func uniformKeys(n int) func() string {
	random := rand.New(rand.NewPCG(2, 2))
	return func() string { return strconv.Itoa(random.IntN(n)) }
}

// zipfKeys has an exponent of exactly 1, which rand.Zipf does not take.
func zipfKeys(n int) func() string {
	random, sums := rand.New(rand.NewPCG(3, 3)), make([]float64, n+1)
	for rank := 1; rank <= n; rank++ {
		sums[rank] = sums[rank-1] + 1/float64(rank)
	}
	return func() string { return strconv.Itoa(sort.SearchFloat64s(sums, random.Float64()*sums[n])) }
}

func defaultWait(c *delivery.Config) { c.Limits.MaxWait = 500 * ms }

func TestBatchesOfOneKeepEverySlotBusy(t *testing.T) {
	rate := newRig(t, ordered(delivery.ByKey), batchesOf(1), inFlight(200), defaultWait).rate(4*time.Second, uniformKeys(100_000))
	t.Logf("%.0f records a second", rate)
	atLeast(t, "records a second", rate, 0.9*200/sinkLatency.Seconds())
}

func TestSkewedKeysOutrunPartitionOrder(t *testing.T) {
	byKey := newRig(t, ordered(delivery.ByKey), batchesOf(100), defaultWait).rate(8*time.Second, zipfKeys(100_000))
	byPartition := newRig(t, batchesOf(100), defaultWait).rate(8*time.Second, zipfKeys(100_000))
	t.Logf("%.0f against %.0f records a second", byKey, byPartition)
	atLeast(t, "records a second in partition order", byPartition, 0.95*100/sinkLatency.Seconds())
	atLeast(t, "speed-up", byKey/byPartition, 8)
}

func TestSealsAreCommittedAheadOfTheirTurn(t *testing.T) {
	rate := newRig(t, exactlyOnce, batchesOf(100), defaultWait).rate(4*time.Second, uniformKeys(1000))
	atLeast(t, "records a second", rate, 0.95*100/sinkLatency.Seconds())
}

// BenchmarkRecord is the engine's whole work for one record of 200 bytes.
func BenchmarkRecord(b *testing.B) {
	for _, ordering := range []delivery.Ordering{delivery.ByPartition, delivery.ByKey, delivery.Unordered} {
		b.Run(string(ordering), func(b *testing.B) {
			r := newRig(b, ordered(ordering), batchesOf(1000))
			r.value = make([]byte, 200)
			const slab = 250
			source := &part{}
			slabs := make([]delivery.Intake, 16)
			for i := range slabs {
				for range slab {
					slabs[i].Frame = r.pack(slabs[i].Frame, source, fmt.Sprint(source.next))
				}
				slabs[i].Position = source.next
			}
			b.ReportAllocs()
			b.ResetTimer()
			for n := 0; n < b.N; n += len(slabs) * slab {
				p := r.Assign(r.now, delivery.Assignment{})
				for i := range slabs {
					slabs[i].Fetched = r.now
					r.Admit(r.now, p, &slabs[i])
					for w := r.NextWrite(r.now); w != nil; w = r.NextWrite(r.now) {
						r.answer(w, wire.Delivered)
					}
					r.wait(time.Microsecond)
				}
				r.Drop(r.now, p)
			}
			equal(b, "delivered", r.totals.Delivered, r.totals.Read)
		})
	}
}

// lastOnly is the cheapest merge, so that a benchmark sees the engine's part alone.
type lastOnly struct{}

func (lastOnly) Merge(frame []byte, sources []aggregation.Record, _ aggregation.Closing) ([]byte, error) {
	return append(frame, sources[len(sources)-1]...), nil
}

// BenchmarkMergedRecord is the same with 10,000 open groups of ten records, each with an original.
func BenchmarkMergedRecord(b *testing.B) {
	const slab, groups, lines = 250, 10_000, 10
	r := newRig(b, batchesOf(1000), func(c *delivery.Config) { c.Merger, c.MergedWait, c.Limits.MaxWait = lastOnly{}, 100*ms, time.Hour })
	r.value = make([]byte, 200)
	p, in := r.assign(0, 0), delivery.Intake{}
	for n := 0; n < b.N; n += slab {
		in.Frame, in.Labels = in.Frame[:0], in.Labels[:0]
		for range slab {
			slot, round := p.next%groups, p.next/groups+p.next%groups
			label := aggregation.Label{Closes: round%lines == lines-1}
			binary.BigEndian.PutUint64(label.Group[:], uint64(1+slot+round/lines*groups))
			in.Frame, in.Labels = r.pack(in.Frame, p, "k"), append(in.Labels, label)
		}
		in.Originals, in.Position, in.Fetched = in.Frame, p.next, r.now
		r.Admit(r.now, p.Partition, &in)
		for w := r.NextWrite(r.now); w != nil; w = r.NextWrite(r.now) {
			r.answer(w, wire.Delivered)
		}
		r.wait(time.Microsecond)
	}
	equal(b, "closed early", r.totals.BatchesClosed[status.ClosedMemory], 0)
}

func TestOnlyBatchesThatWaitForASlotSaturateTheEngine(t *testing.T) {
	r := newRig(t, inFlight(2), breakerAt(2), batchesOf(1), ordered(delivery.Unordered))
	stuck, other := r.assign(0, 0), r.assign(1, 100)
	r.admitMany(stuck, 5)
	writes := r.expect("[0] [1]")
	equal(t, "with three waiting", r.Saturated(), false)
	r.admitMany(stuck, 20)
	equal(t, "with a backlog", r.Saturated(), true)

	for _, w := range writes {
		r.answer(w, wire.Retry)
	}
	r.admitMany(other, 1)
	r.writes()
	equal(t, "with the backlog of a failing partition", r.Saturated(), false)
}
