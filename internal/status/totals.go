package status

import (
	"maps"
	"reflect"
	"slices"
	"sort"
)

// Totals are a connector's counters. They carry on through its restarts.
type Totals struct {
	// Read counts records taken from Kafka. Each ends in one of the seven counts
	// that follow, or is still unsettled.
	Read         int64 `json:"read"`
	Delivered    int64 `json:"delivered"`
	Replaced     int64 `json:"replaced"`     // by a strategy, with a record that was delivered
	Dropped      int64 `json:"dropped"`      // by a transform
	Deduplicated int64 `json:"deduplicated"` // as a repeat of a record that was delivered
	DeadLettered int64 `json:"dead_lettered"`
	Remembered   int64 `json:"remembered"` // settled earlier, by the commit's metadata
	Abandoned    int64 `json:"abandoned"`  // left unsettled, to the partition's next owner

	Retries        int64 `json:"retries"`
	Splits         int64 `json:"splits"`
	Commits        int64 `json:"commits"`
	CommitFailures int64 `json:"commit_failures"`
	DLQFailures    int64 `json:"dlq_failures"`
	// LogGone counts the times that a partition's next offset was not in its log.
	LogGone int64 `json:"log_gone"`
	// Restarts counts the times that the connector started again by itself after a failure.
	Restarts int64 `json:"restarts"`
	// Outages counts the times that it began to hold rejected records.
	Outages int64 `json:"outages"`
	// IDsForgotten counts the ids that dedupe forgot within their window, for lack of memory.
	IDsForgotten int64 `json:"ids_forgotten"`
	// SpoolFailures counts writes that the spool did not take, as it was full or failing.
	SpoolFailures int64 `json:"spool_failures"`
	// SpoolDamaged counts the times that the connector failed because the spool did not give back what was put.
	SpoolDamaged int64 `json:"spool_damaged"`
	// ThrottledSeconds sums the pauses that brokers' quotas put on fetching.
	ThrottledSeconds float64 `json:"throttled_seconds"`

	// StageSeconds sums, over records, the time spent in each stage.
	StageSeconds map[Stage]float64 `json:"stage_seconds"`

	// BatchesClosed counts batches by why they closed.
	BatchesClosed map[CloseReason]int64 `json:"batches_closed"`

	BatchRecords     Histogram `json:"-"`
	BatchBytes       Histogram `json:"-"`
	WriteSeconds     Histogram `json:"-"`
	ResidenceSeconds Histogram `json:"-"`

	// PluginCounters are those that its plugin publishes. The slice is replaced, never changed.
	PluginCounters []PluginMetric `json:"-"`
}

var secondsBounds = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600}

// NewTotals returns totals of nothing.
func NewTotals() *Totals {
	return &Totals{
		StageSeconds:     map[Stage]float64{},
		BatchesClosed:    map[CloseReason]int64{},
		BatchRecords:     newHistogram([]float64{1, 5, 10, 50, 100, 500, 1e3, 5e3, 1e4, 1e5, 1e6}),
		BatchBytes:       newHistogram([]float64{1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 22, 1 << 24, 1 << 26, 1 << 28, 1 << 30, 1 << 32}),
		WriteSeconds:     newHistogram(secondsBounds),
		ResidenceSeconds: newHistogram(secondsBounds),
	}
}

// Settled returns how many records need no more work.
func (t *Totals) Settled() int64 {
	return t.Delivered + t.Replaced + t.Dropped + t.Deduplicated + t.DeadLettered + t.Remembered
}

// Unsettled returns how many records were read, and are neither settled nor abandoned.
func (t *Totals) Unsettled() int64 { return t.Read - t.Settled() - t.Abandoned }

// Add adds another worker's counters, but for the histograms.
func (t *Totals) Add(other Totals) {
	for field, sum := range reflect.ValueOf(t).Elem().Fields() {
		switch term := reflect.ValueOf(other).FieldByIndex(field.Index); {
		case sum.CanInt():
			sum.SetInt(sum.Int() + term.Int())
		case sum.CanFloat():
			sum.SetFloat(sum.Float() + term.Float())
		}
	}
	for stage, seconds := range other.StageSeconds {
		t.StageSeconds[stage] += seconds
	}
	for reason, count := range other.BatchesClosed {
		t.BatchesClosed[reason] += count
	}
}

// Clone returns a copy that later updates of t do not change.
func (t *Totals) Clone() Totals {
	clone := *t
	clone.StageSeconds, clone.BatchesClosed = maps.Clone(t.StageSeconds), maps.Clone(t.BatchesClosed)
	for _, h := range []*Histogram{&clone.BatchRecords, &clone.BatchBytes, &clone.WriteSeconds, &clone.ResidenceSeconds} {
		h.Counts = slices.Clone(h.Counts)
	}
	return clone
}

// Histogram counts values in buckets.
type Histogram struct {
	// Bounds are the buckets' inclusive upper bounds.
	Bounds []float64
	// Counts are not cumulative. The last is for values above every bound.
	Counts []uint64
	Sum    float64
}

func newHistogram(bounds []float64) Histogram {
	return Histogram{Bounds: bounds, Counts: make([]uint64, len(bounds)+1)}
}

// Observe counts a value that many times.
func (h *Histogram) Observe(value float64, times int) {
	h.Counts[sort.SearchFloat64s(h.Bounds, value)] += uint64(times)
	h.Sum += value * float64(times)
}
