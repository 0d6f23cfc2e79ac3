package delivery

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// Ordering says which records must reach the sink in offset order.
type Ordering string

// The orderings.
const (
	ByPartition Ordering = "partition"
	ByKey       Ordering = "key"
	Unordered   Ordering = "none"
)

// RateLimit is the most that may start within any span of Per, retries included. A zero
// field does not apply. Bytes are counted as for the Limits of a [Config].
type RateLimit struct {
	Writes, Records, Bytes int64
	Per                    time.Duration
}

// Config is one connector's settings. The zero value works: a field that cannot
// be zero then takes the default given here.
type Config struct {
	// Group is the consumer group, whose name goes into batch ids.
	Group string
	// Limits defaults to 1,000 records and 4 MiB, and Strategy to keeping all records.
	// With a MaxWait of zero, a buffer closes at the next [Engine.NextWrite].
	Limits   aggregation.Limits
	GroupBy  []aggregation.Dimension
	Strategy aggregation.Strategy
	// MaxIdle, unless it is zero, closes a buffer that has had no record for so long.
	MaxIdle time.Duration
	// Merger, if it is set, takes the place of Strategy. Each closed buffer becomes
	// one record, and those gather in a write until it has MergedPerWrite of them
	// (1,000 by default), their sources have Limits.MaxBytes, or MergedWait has passed.
	Merger         aggregation.Merger
	MergedPerWrite int
	MergedWait     time.Duration
	// MergesInTasks has most of the merging done by a [Task], which can run beside the engine.
	MergesInTasks bool
	// LazyIDs leaves the ID of each write to [Write.Identify], which can run beside the engine.
	LazyIDs bool
	// DedupeWindow, unless it is zero, is how long the id of a delivered record is
	// remembered. It cannot be used with ExactlyOnce.
	DedupeWindow time.Duration
	// SinglePartition keeps partitions out of each other's batches.
	SinglePartition bool

	// Ordering defaults to [ByPartition].
	Ordering    Ordering
	ExactlyOnce bool
	// MaxInFlight is the most writes at once. It defaults to 16.
	MaxInFlight int
	// Adaptive has the engine find how many to have in flight, up to MaxInFlight.
	Adaptive bool
	// RateLimit applies unless its Per is zero.
	RateLimit RateLimit
	// BreakerThreshold is how many failed writes in a row make an outage, during
	// which new batches are spaced out. It defaults to 16.
	BreakerThreshold int
	// RetryInitial and RetryMax bound the back-off. They default to 100 ms and 30 s.
	RetryInitial time.Duration
	RetryMax     time.Duration

	// Without HasDLQ, a record that would be a dead letter stops the engine.
	HasDLQ bool
	// Unless Policy.Isolate is set, a rejected batch becomes dead letters whole.
	Policy dlq.Policy
	// HoldThreshold is how many records in a row may be rejected before the rest are
	// held, if Policy.HoldFor is set. It defaults to 32.
	HoldThreshold int
	// Rejections may be those of an earlier engine, which must no longer be used.
	// A hold then carries on, where it would otherwise start again.
	Rejections *Rejections

	// MetadataLimit is the brokers' offset.metadata.max.bytes. If it is zero, their default is assumed.
	MetadataLimit int

	// Memory is the budget for buffers, batches and their bookkeeping. It defaults to 192 MiB.
	Memory int64
	// Spool, if it is set and [Config.UsesSpool], takes the records that do not fit in that.
	// Unless the sink TakesPieces, a batch has at most half of Memory.
	Spool       Spool
	TakesPieces bool
	// FileSize, unless it is zero or groups are merged, closes a buffer once it would be
	// stored as a file of about that size, going by the Stored of earlier results.
	FileSize int64
	// Seed drives jitter and lineages. Under ExactlyOnce, or with a Spool, it must
	// differ between engines, and defaults to a random one.
	Seed uint64
	// Totals, which [NewTotals] makes, are counted into if they are not nil.
	Totals *status.Totals
}

// UsesSpool says whether a spool would be of use. A batch must be in memory to be merged, to
// be folded by a program's own Strategy, or to be sorted for its seal under ordering by key.
func (c Config) UsesSpool() bool {
	switch c.Strategy.(type) {
	case nil, aggregation.KeepAll, aggregation.LatestPerKey:
		return c.Merger == nil && (!c.ExactlyOnce || c.Ordering != ByKey)
	}
	return false
}

// keysAreDomains is false when groups are merged, as those are put in order instead.
func (c Config) keysAreDomains() bool { return c.Ordering == ByKey && c.Merger == nil }

func (c Config) withDefaults() Config {
	c.Limits.MaxRecords, c.Limits.MaxBytes = cmp.Or(c.Limits.MaxRecords, 1000), cmp.Or(c.Limits.MaxBytes, 4<<20)
	c.Ordering, c.Memory = cmp.Or(c.Ordering, ByPartition), cmp.Or(c.Memory, 192<<20)
	c.MaxInFlight, c.BreakerThreshold = cmp.Or(c.MaxInFlight, 16), cmp.Or(c.BreakerThreshold, 16)
	c.HoldThreshold, c.MergedPerWrite = cmp.Or(c.HoldThreshold, hold.Believed), cmp.Or(c.MergedPerWrite, 1000)
	c.RetryInitial, c.RetryMax = cmp.Or(c.RetryInitial, 100*time.Millisecond), cmp.Or(c.RetryMax, 30*time.Second)
	if c.Merger != nil {
		c.FileSize = 0
	}
	if c.Seed == 0 && (c.ExactlyOnce || c.Spool != nil) {
		c.Seed = rand.Uint64()
	}
	if c.Strategy == nil {
		c.Strategy = aggregation.KeepAll{}
	}
	if c.Rejections == nil {
		c.Rejections = new(Rejections)
	}
	if c.Totals == nil {
		c.Totals = NewTotals()
	}
	return c
}
