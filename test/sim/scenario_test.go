package sim

import (
	"math/rand/v2"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/dlq"
)

const (
	defaultLimit = 4096
	// leastSealLimit is a metadata limit under which exactly-once may stop.
	leastSealLimit = 80
	// faultyTime is how long records are produced and faults occur.
	faultyTime = time.Second
	// endlessWait is a max_wait that comes long after all else has happened.
	endlessWait = time.Hour

	// longHold is a hold_for that outlasts every spell.
	longHold = 10 * time.Second

	ms = time.Millisecond
)

// scenario is what a seed picks before its run starts.
type scenario struct {
	Ordering        delivery.Ordering
	GroupBy         string
	LatestPerKey    bool
	Limits          aggregation.Limits
	SinglePartition bool
	ExactlyOnce     bool
	MaxInFlight     int
	Memory          int64
	HasDLQ          bool
	Policy          dlq.Policy
	MetadataLimit   int
	CommitInterval  time.Duration

	Adaptive  bool
	RateLimit delivery.RateLimit

	Workers, Partitions, Records, Keys, Slab, LargestValue int
	Backlog, Transforms                                    bool
	SinkMarks                                              bool // it names bad records
	SinkLatency                                            time.Duration
	Upsets                                                 int

	// These are chances, for each record or each call.
	Gap, NullKey, HotKey, Filtered, Undecodable, Rejects, Crashes float64
	SinkFails, DLQFails, CommitFails, Doubled                     float64
	StuckKey                                                      bool

	// The sink rejects everything from SpellFrom to SpellUntil, and the records
	// numbered from BadFrom to BadUntil are all at fault.
	SpellFrom, SpellUntil time.Duration
	BadFrom, BadUntil     int
	HoldThreshold         int
	// The first StuckPartitions partitions fail until the others are done.
	StuckPartitions int

	Merging, MergesInTasks      bool
	PerWrite, IDs               int
	MaxIdle, MergedWait, Window time.Duration
	Closes, Unmergeable         float64 // chances

	// SpoolLimit is 0 without a spool.
	SpoolLimit             int
	TakesPieces            bool
	FileSize               int64
	TaskLatency            time.Duration
	DiskFails, DiskDamages float64 // chances
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func newScenario(r *rand.Rand) scenario {
	// Each fault is absent from most seeds, so that one does not mask another.
	sometimes := func(most float64) float64 { return pick(r, 0, 0, 1.0) * most * r.Float64() }
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	s := scenario{
		Ordering:     pick(r, delivery.ByPartition, delivery.ByKey, delivery.Unordered),
		GroupBy:      pick(r, "", "", "", "", "key", "header", "time", "partition"),
		LatestPerKey: oneIn(4),
		Limits: aggregation.Limits{
			MaxRecords: pick(r, 1, 2, 3, 5, 8, 20, 1000),
			MaxBytes:   pick[int64](r, 100, 1000, 1<<20, 1<<20),
			MaxWait:    pick(r, ms, 30*ms, 300*ms, endlessWait),
		},
		SinglePartition: oneIn(4),
		ExactlyOnce:     oneIn(3),
		MaxInFlight:     pick(r, 1, 2, 4, 16, 100),
		Memory:          pick[int64](r, 2<<10, 8<<10, 32<<10, 1<<30, 1<<30),
		HasDLQ:          !oneIn(10),
		Policy:          dlq.Policy{Isolate: !oneIn(5)},
		MetadataLimit:   pick(r, r.IntN(leastSealLimit), 44+r.IntN(16), leastSealLimit+r.IntN(100), defaultLimit, defaultLimit),
		CommitInterval:  pick(r, 5*ms, 50*ms, 300*ms),

		Workers: 1 + r.IntN(3), Partitions: 1 + r.IntN(4), Records: 5 + r.IntN(100),
		Keys: pick(r, 1, 3, 10, 100), Slab: pick(r, 1, 4, 16, 40), LargestValue: pick(r, 1, 40, 400),
		Backlog: oneIn(2), Transforms: oneIn(2), SinkMarks: oneIn(2), SinkLatency: pick(r, 2*ms, 20*ms, 100*ms),
		Upsets: r.IntN(12),

		Gap: sometimes(.5), NullKey: sometimes(.6), HotKey: sometimes(.9), Rejects: sometimes(.2), Crashes: sometimes(.05),
		SinkFails: sometimes(.6), DLQFails: sometimes(.9), CommitFails: sometimes(.7), Doubled: sometimes(.5),
		StuckKey: oneIn(4),
	}
	if oneIn(50) {
		s.Records *= 8
	}
	if s.Transforms {
		s.Filtered, s.Undecodable = sometimes(1), sometimes(.3)
	}
	if s.HasDLQ && !s.ExactlyOnce && oneIn(5) {
		s.Policy.GiveUpAfter = pick(r, 20*ms, 200*ms)
	}
	return s
}

// addLastingFaults has random numbers of its own, and leaves a third of the seeds as they are.
func (s *scenario) addLastingFaults(r *rand.Rand) {
	switch r.IntN(3) {
	case 0:
		s.Policy.HoldFor, s.HoldThreshold = pick(r, 50*ms, longHold, longHold), 1+r.IntN(6)
		if r.IntN(4) > 0 {
			s.SpellFrom = time.Duration(r.Int64N(int64(faultyTime / 2)))
			s.SpellUntil = s.SpellFrom + time.Duration(r.Int64N(int64(2*faultyTime)))
		}
		if r.IntN(2) == 0 {
			s.BadFrom = r.IntN(s.Records)
			s.BadUntil = s.BadFrom + r.IntN(30)
		}
	case 1:
		// A key that spans partitions would rightly hold up the healthy ones. And a
		// record of each partition must fit in an eighth of the memory.
		if s.Ordering != delivery.ByKey || s.ExactlyOnce {
			s.StuckPartitions, s.Memory, s.Crashes = r.IntN(s.Partitions), pick[int64](r, 64<<10, 64<<10, 1<<30), 0
			s.Records = max(s.Records, pick(r, 0, 200))
		}
	}
}

const timeBucket = 10 * ms

func (s *scenario) engineConfig() delivery.Config {
	return delivery.Config{
		Group: "sim", Limits: s.Limits, Strategy: aggregation.KeepAll{}, SinglePartition: s.SinglePartition,
		GroupBy: map[string][]aggregation.Dimension{
			"key":       {aggregation.ByKey},
			"header":    {aggregation.ByTopic, aggregation.ByHeader("tenant")},
			"time":      {aggregation.ByTime(timeBucket)},
			"partition": {aggregation.ByPartition},
		}[s.GroupBy],
		Ordering: s.Ordering, ExactlyOnce: s.ExactlyOnce, MaxInFlight: s.MaxInFlight, Adaptive: s.Adaptive, RateLimit: s.RateLimit,
		// Seeds are short, so most of them need a low threshold to meet an open breaker.
		BreakerThreshold: 1 + s.Records%8,
		RetryInitial:     20 * ms, RetryMax: 300 * ms,
		HasDLQ: s.HasDLQ, Policy: s.Policy, HoldThreshold: s.HoldThreshold, Memory: s.Memory,
		MaxIdle: s.MaxIdle, MergedPerWrite: s.PerWrite, MergedWait: s.MergedWait, DedupeWindow: s.Window,
		TakesPieces: s.TakesPieces, FileSize: s.FileSize, MergesInTasks: s.MergesInTasks, LazyIDs: s.Records%2 == 0,
	}
}
