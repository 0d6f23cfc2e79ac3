package meter

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
)

// Table is the metrics of one connector. Counters are summed over all its processes, past and
// present. A gauge is one process's, and lasts as long as that reports it. The zero value is ready.
type Table struct {
	mu     sync.Mutex
	series map[string]*Sample
	feeds  []*Feed
}

// Feed brings the reports of one instance of a plugin into a table. It trusts nothing in them.
type Feed struct {
	table   *Table
	process string
	// counted has the running process's counters as last reported, and gauges the keys of its gauges.
	counted map[string]float64
	gauges  []string
	problem error
}

// Feed adds an instance. They are numbered from 0.
func (t *Table) Feed() *Feed {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.series == nil {
		t.series = map[string]*Sample{}
	}
	feed := &Feed{table: t, process: strconv.Itoa(len(t.feeds)), counted: map[string]float64{}}
	t.feeds = append(t.feeds, feed)
	return feed
}

// Report takes all of the process's series, whose counters run from its start, and the reason why
// it has any that are not among them. clean masks secrets. Report returns why some series is missing.
func (f *Feed) Report(samples []Sample, missing error, clean func(string) string) error {
	accepted, refused := accept(samples, clean)
	t := f.table
	t.mu.Lock()
	defer t.mu.Unlock()
	f.dropGauges()
	for _, sample := range accepted {
		if err := f.put(sample); err != nil && refused == nil {
			refused = refusal(sample.Name, err)
		}
	}
	f.problem = cmp.Or(missing, refused)
	return f.problem
}

// accept returns the valid samples, one for each series, and why the first of the others is not.
func accept(samples []Sample, clean func(string) string) (accepted []Sample, refused error) {
	if len(samples) > MaxSeries {
		samples, refused = samples[:MaxSeries], refusal(samples[MaxSeries].Name, errTooMany)
	}
	places := make(map[string]int, len(samples))
	for _, sample := range samples {
		if err := sample.check(); err != nil {
			refused = cmp.Or(refused, refusal(sample.Name, err))
			continue
		}
		sample = sample.cleaned(clean)
		key := sample.key()
		switch place, repeated := places[key]; {
		case !repeated:
			places[key], accepted = len(accepted), append(accepted, sample)
		case IsCounter(sample.Name): // masking can make one series of two
			accepted[place].Value += sample.Value
		default:
			refused = cmp.Or(refused, refusal(sample.Name, errors.New("two of its series have the same labels")))
		}
	}
	return accepted, refused
}

func (f *Feed) put(sample Sample) error {
	series, counter := f.table.series, IsCounter(sample.Name)
	if !counter {
		sample.Labels = append(sample.Labels, Label{ProcessLabel, f.process})
	}
	key := sample.key()
	known := series[key]
	switch {
	case known == nil && len(series) >= MaxSeries:
		return errTooMany
	case !counter:
		series[key], f.gauges = &sample, append(f.gauges, key)
		return nil
	case known == nil:
		series[key] = &sample
	case sample.Value < f.counted[key]: // a reset, as Prometheus would take it
		known.Value += sample.Value
	default:
		known.Value += sample.Value - f.counted[key]
	}
	f.counted[key] = sample.Value
	return nil
}

func (f *Feed) dropGauges() {
	for _, key := range f.gauges {
		delete(f.table.series, key)
	}
	f.gauges = nil
}

// Ended says that the process is gone. The next one's counters start from 0.
func (f *Feed) Ended() {
	f.table.mu.Lock()
	defer f.table.mu.Unlock()
	f.dropGauges()
	clear(f.counted)
}

// Problem says why some series was missing from an instance's latest report, or is nil.
func (t *Table) Problem() (problem error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, feed := range t.feeds {
		problem = cmp.Or(problem, feed.problem)
	}
	return problem
}

// Samples returns every series, on top of the counters of the connector's earlier runs. Those that
// this run lacks are kept while there is room, so a mended plugin is not crowded out by its past.
func (t *Table) Samples(earlier []Sample) (samples []Sample) {
	t.mu.Lock()
	all := make(map[string]Sample, len(t.series))
	for key, sample := range t.series {
		all[key] = *sample
	}
	t.mu.Unlock()

	for _, old := range earlier {
		key := old.key()
		if current, known := all[key]; known {
			current.Value += old.Value
			all[key] = current
		} else if len(all) < MaxSeries {
			all[key] = old
		}
	}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		samples = append(samples, all[key])
	}
	return samples
}

// Counters returns those of the samples that are counters.
func Counters(samples []Sample) []Sample {
	return slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool { return !IsCounter(s.Name) })
}
