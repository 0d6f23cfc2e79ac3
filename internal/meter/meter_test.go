package meter

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func same(text string) string { return text }

func expect(t *testing.T, samples []Sample, want string) {
	t.Helper()
	var lines []string
	for _, s := range samples {
		lines = append(lines, fmt.Sprintf("%s%v=%v", s.Name, s.Labels, s.Value))
	}
	if got := strings.Join(lines, " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestARegistryCountsFromManyGoroutines(t *testing.T) {
	var r Registry
	r.Declare(true, "idle_total", "", nil)
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() {
			r.Declare(true, "rows_total", "", []string{"a", "b"}).Record(2, []string{"x", "y"})
			r.Declare(false, "depth", "", nil).Record(-3, nil)
		})
	}
	all.Wait()
	samples, refused := r.Samples()
	if expect(t, samples, "idle_total[]=0 rows_total[{a x} {b y}]=100 depth[]=-3"); refused != nil {
		t.Error(refused)
	}
}

func TestCountingDoesNotAllocate(t *testing.T) {
	family := new(Registry).Declare(true, "rows_total", "", []string{"a"})
	if allocs := testing.AllocsPerRun(10, func() { family.Record(1, []string{"x"}) }); allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestARegistrySaysWhatItRefuses(t *testing.T) {
	rows := func(r *Registry) *Family { return r.Declare(true, "rows_total", "", []string{"a"}) }
	for _, c := range []struct {
		want string
		use  func(*Registry)
	}{
		{"must end in _total", func(r *Registry) { r.Declare(true, "rows", "", nil).Record(1, nil) }},
		{"a gauge's must not", func(r *Registry) { r.Declare(false, "rows_total", "", nil).Record(1, nil) }},
		{"a name is up to 64", func(r *Registry) { r.Declare(false, "Rows\n", "", nil).Record(1, nil) }},
		{"a name is up to 64", func(r *Registry) { r.Declare(false, strings.Repeat("a", 65), "", nil).Record(1, nil) }},
		{"up to 256 bytes", func(r *Registry) { r.Declare(false, "a", strings.Repeat("a", 257), nil).Record(1, nil) }},
		{"up to 8 labels", func(r *Registry) { r.Declare(false, "a", "", strings.Split("abcdefghi", "")) }},
		{"instance is reserved", func(r *Registry) { r.Declare(false, "a", "", []string{"instance"}) }},
		{"label b twice", func(r *Registry) { r.Declare(false, "a", "", []string{"b", "b"}) }},
		{"other labels", func(r *Registry) { rows(r); r.Declare(true, "rows_total", "", nil).Record(1, nil) }},
		{"was given 0 values", func(r *Registry) { rows(r).Record(1, nil) }},
		{"up to 128 bytes", func(r *Registry) { rows(r).Record(1, []string{strings.Repeat("private", 19)}) }},
		{"not UTF-8", func(r *Registry) { rows(r).Record(1, []string{"private\xff"}) }},
		{"not negative", func(r *Registry) { rows(r).Record(-1, []string{"x"}) }},
		{"finite", func(r *Registry) { rows(r).Record(math.NaN(), []string{"x"}) }},
	} {
		var r Registry
		c.use(&r)
		if samples, refused := r.Samples(); len(samples) > 0 || !strings.Contains(fmt.Sprint(refused), c.want) || strings.Contains(refused.Error(), "private") {
			t.Errorf("got %v and %v, want %q", samples, refused, c.want)
		}
	}
}

func TestAFullRegistryStillCountsWhatItHas(t *testing.T) {
	var r Registry
	family := r.Declare(true, "rows_total", "", []string{"id"})
	for i := range 2 * MaxSeries {
		family.Record(1, []string{strconv.Itoa(i)})
	}
	family.Record(1, []string{"0"})
	if samples, refused := r.Samples(); len(samples) != MaxSeries || samples[0].Value != 2 || !errors.Is(refused, errTooMany) {
		t.Errorf("%d series, of which the first is %v: %v", len(samples), samples[0], refused)
	}
}

func report(t *testing.T, f *Feed, rows, depth float64) {
	t.Helper()
	if err := f.Report([]Sample{{Name: "rows_total", Value: rows}, {Name: "depth", Value: depth}}, nil, same); err != nil {
		t.Fatal(err)
	}
}

func TestCountersAddUpOverProcessesAndRuns(t *testing.T) {
	var table Table
	first, second := table.Feed(), table.Feed()
	report(t, first, 3, 1)
	report(t, second, 10, 2)
	report(t, first, 5, 7)
	expect(t, table.Samples(nil), "depth[{process 0}]=7 depth[{process 1}]=2 rows_total[]=15")

	first.Ended()
	expect(t, table.Samples(nil), "depth[{process 1}]=2 rows_total[]=15")
	report(t, first, 6, 1)  // more than the last process had, so only Ended shows the restart
	report(t, second, 1, 2) // a reset
	expect(t, table.Samples(nil), "depth[{process 0}]=1 depth[{process 1}]=2 rows_total[]=22")

	silence := errors.New("no answer")
	if err := second.Report(nil, silence, same); !errors.Is(err, silence) || !errors.Is(table.Problem(), silence) {
		t.Errorf("got %v and %v", err, table.Problem())
	}
	expect(t, table.Samples(nil), "depth[{process 0}]=1 rows_total[]=22")
	if report(t, second, 2, 2); table.Problem() != nil {
		t.Error(table.Problem())
	}

	earlier := Counters(table.Samples(nil))
	var next Table
	expect(t, next.Samples(earlier), "rows_total[]=23")
	report(t, next.Feed(), 100, 4)
	expect(t, next.Samples(earlier), "depth[{process 0}]=4 rows_total[]=123")
}

func numbered(from, count int) (samples []Sample) {
	for i := range count {
		samples = append(samples, Sample{Name: "rows_total", Labels: []Label{{"id", strconv.Itoa(from + i)}}, Value: 1})
	}
	return samples
}

func TestATableIsBoundedOverReportsProcessesAndRuns(t *testing.T) {
	var table Table
	feed := table.Feed()
	if err := feed.Report(numbered(0, MaxSeries), nil, same); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{
		feed.Report(numbered(0, MaxSeries+1), nil, same), feed.Report(numbered(MaxSeries, 1), nil, same), table.Feed().Report(numbered(MaxSeries, 1), nil, same),
	} {
		if !errors.Is(err, errTooMany) || len(table.Samples(nil)) != MaxSeries || len(feed.counted) != MaxSeries {
			t.Errorf("%d series: %v", len(table.Samples(nil)), err)
		}
	}
	var mended Table
	report(t, mended.Feed(), 1, 1)
	if samples := mended.Samples(table.Samples(nil)); len(samples) != MaxSeries || !slices.ContainsFunc(samples, func(s Sample) bool { return s.Name == "depth" }) {
		t.Errorf("the next run has %d series, from %v", len(samples), samples[0])
	}
}
