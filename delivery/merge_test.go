package delivery_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

// lister merges records into a list of their offsets. It fails on a null value, or if check does.
type lister struct {
	check func(offsets []int64) bool
	work  *int
}

func (l lister) Merge(frame []byte, sources []aggregation.Record, closed aggregation.Closing) ([]byte, error) {
	offsets := make([]int64, len(sources))
	for i, source := range sources {
		if offsets[i] = source.Offset(); source.Value() == nil {
			return nil, errors.New("it has no value")
		}
	}
	if l.check != nil {
		if *l.work += len(sources); !l.check(offsets) {
			return nil, errors.New("they do not add up")
		}
	}
	value := fmt.Appendf(nil, "%v:%s", offsets, closed.By)
	if closed.Partial {
		value = append(value, ",partial"...)
	}
	return wire.Append(frame, &connectors.Record{Topic: "t", Offset: offsets[len(offsets)-1], Value: value}, 0, 0), nil
}

func merging(c *delivery.Config) {
	groupedByKey(c)
	c.Merger, c.MergedWait = lister{}, 100*ms
}

func valuesIn(frame []byte) (values []string) {
	for len(frame) > 0 {
		var record wire.Record
		record, frame = wire.Next(frame)
		values = append(values, string(record.Value()))
	}
	return values
}

// results lets time pass, delivers what is due, and returns the merged records.
func (r *rig) results(after time.Duration) (values []string) {
	r.wait(after)
	r.deliverInto(&values)
	r.wait(r.cfg.MergedWait)
	r.deliverInto(&values)
	r.post()
	return values
}

func (r *rig) deliverInto(values *[]string) {
	for _, w := range r.writes() {
		*values = append(*values, valuesIn(w.Frame)...)
		r.answer(w, wire.Delivered)
	}
}

func TestOnlyTheRecordsThatFailAMergeAreLetters(t *testing.T) {
	lacks := func(bad ...int64) func([]int64) bool {
		return func(offsets []int64) bool {
			return !slices.ContainsFunc(bad, func(b int64) bool { return slices.Contains(offsets, b) })
		}
	}
	for name, c := range map[string]struct {
		size    int
		check   func(offsets []int64) bool
		letters string
	}{
		"one of three, where two are needed": {3, func(o []int64) bool { return len(o) > 1 && lacks(1)(o) }, "[1]"},
		"two in a small group":               {6, lacks(0, 4), "[0 4]"},
		"three in a large one":               {1000, lacks(0, 500, 999), "[0 500 999]"},
		"a line, where the head comes last":  {100, func(o []int64) bool { return slices.Contains(o, 99) && lacks(7)(o) }, "[7]"},
		"the first, which passes alone":      {100, func(o []int64) bool { return len(o) == 1 || lacks(0)(o) }, "[0]"},
		"all, where the head is missing":     {4, func([]int64) bool { return false }, "[0 1 2 3]"},
	} {
		r := newRig(t, merging, batchesOf(c.size), func(cfg *delivery.Config) { cfg.Merger = lister{c.check, new(int)} })
		p := r.assign(0, 0)
		r.admit(p, strings.Repeat("a ", c.size))
		results := r.results(0)
		equal(t, name, fmt.Sprint(r.letters), c.letters)
		if len(r.letters) < c.size {
			mentions(t, results[0], ":max_records,partial")
		}
		r.expectCommit(p, int64(c.size))
	}
}

func TestTheSearchForBadRecordsIsBounded(t *testing.T) {
	const size = 5000
	var work int
	everyOther := func(offsets []int64) bool {
		return !slices.ContainsFunc(offsets, func(o int64) bool { return o%2 == 1 })
	}
	r := newRig(t, merging, batchesOf(size), func(c *delivery.Config) { c.Merger = lister{everyOther, &work} })
	r.admit(r.assign(0, 0), strings.Repeat("a ", size))
	if r.results(0); len(r.letters) != size/2 || work > 200*size {
		t.Fatalf("%d letters, after merging %d records", len(r.letters), work)
	}
}

func TestWithoutADLQAFailedMergeWritesNothing(t *testing.T) {
	r := newRig(t, merging, withoutDLQ)
	p := r.assign(0, 0)
	r.admit(p, "a b a? b! a!")
	equal(t, "results", len(r.results(0)), 0)
	r.expectFailure("t/0 offset 2 cannot be merged (it has no value)")
	r.expectCommit(p, 0)
}

func TestTheRestOfAnUnfinishedGroupIsPartial(t *testing.T) {
	r := newRig(t, merging, func(c *delivery.Config) { c.MaxIdle = time.Second })
	p := r.assign(0, 0)
	r.admit(p, "a")
	equal(t, "first", fmt.Sprint(r.results(time.Second)), "[[0]:max_idle]")
	r.admit(p, "a! a a!")
	equal(t, "then", fmt.Sprint(r.results(0)), "[[1]:close_when,partial [2 3]:close_when]")

	// The commit shows the next owner that a's first part is gone.
	r.admit(p, "b a b")
	r.wait(time.Second / 2)
	r.admit(p, "b")
	equal(t, "before the crash", fmt.Sprint(r.results(time.Second/2)), "[[5]:max_idle]")
	r.commit()
	r.admit(r.crash(p), "b a b b! a!")
	equal(t, "after it", fmt.Sprint(r.results(0)), "[[4 6 7]:close_when [8]:close_when,partial]")
}

func TestAGroupIsNotIdleWhileItsPartitionIsPaused(t *testing.T) {
	r := newRig(t, merging, batchesOf(2), func(c *delivery.Config) { c.MaxIdle, c.MergedPerWrite, c.MaxInFlight = time.Second, 1, 1 })
	p := r.assign(0, 0)
	r.value = make([]byte, 200<<10)
	r.admit(p, "open a! b! c!")
	slow := r.writes()
	equal(t, "wants", r.Wants(p.Partition), false)
	r.wait(5 * time.Second)
	r.answer(slow[0], wire.Delivered)
	equal(t, "after the pause", fmt.Sprint(r.results(0)), "[[2]:close_when [3]:close_when]")
	equal(t, "resumed", r.NextResumed(), p.Partition)
	equal(t, "soon after", len(r.results(time.Second/2)), 0)
	equal(t, "once idle", fmt.Sprint(r.results(time.Second/2)), "[[0]:max_idle]")
}

// orders reads lines of so many open orders, in random order, and delivers them.
func orders(r *rig, open, lines, records int) (whole, partial, writes int) {
	p, random := r.assign(0, 0), rand.New(rand.NewPCG(1, 1))
	slots, started := make([]struct{ id, read int }, open), 0
	for r.totals.Unsettled() > 0 || int(p.next) < records {
		for int(p.next) < records && r.Wants(p.Partition) {
			var keys strings.Builder
			for range 512 {
				slot := &slots[random.IntN(open)]
				if slot.read == 0 {
					slot.id, started = started, started+1
				}
				slot.read = (slot.read + 1) % lines
				fmt.Fprint(&keys, slot.id, map[bool]string{true: "! ", false: " "}[slot.read == 0])
			}
			r.admit(p, keys.String())
		}
		due := r.writes()
		for _, w := range due {
			for _, value := range valuesIn(w.Frame) {
				if strings.HasSuffix(value, ":close_when") {
					equal(r.t, value, strings.Count(value, " ")+1, lines)
					whole++
				} else if strings.HasSuffix(value, "partial") {
					partial++
				}
			}
			r.answer(w, wire.Delivered)
		}
		if writes += len(due); len(due) == 0 && !r.WantsCommit() {
			r.now, _ = r.Deadline()
		}
		r.commit()
		equal(r.t, "error", r.Err(), nil)
	}
	return whole, partial, writes
}

func TestManyOpenGroupsShareFullWrites(t *testing.T) {
	roomy := func(c *delivery.Config) { c.MetadataLimit = 32000 }
	for name, c := range map[string]struct {
		options     []option
		open        int
		partial     bool
		leastPerOne int
	}{
		"at least once":                     {nil, 10_000, false, 900},
		"exactly once":                      {[]option{exactlyOnce}, 800, false, 300},
		"exactly once, wide":                {[]option{exactlyOnce}, 10_000, true, 25},
		"exactly once, wide, with the room": {[]option{exactlyOnce, roomy}, 10_000, false, 300},
	} {
		r := newRig(t, append(c.options, merging, batchesOf(1000))...)
		r.limit = max(r.limit, r.cfg.MetadataLimit)
		whole, partial, writes := orders(r, c.open, 4, 60_000)
		if (partial > 0) != c.partial || int(r.totals.Delivered) < c.leastPerOne*writes {
			t.Errorf("%s: %d whole and %d partial results in %d writes", name, whole, partial, writes)
		}
	}
}
