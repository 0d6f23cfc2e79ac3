// Package delivery takes records from their fetch to their settlement: it
// keeps each partition's ledger, orders and retries batches, and says what may
// be committed.
//
// An [Engine] has no goroutines, clocks or I/O. Events and the time go in and
// decisions come out, so a simulator runs the very code that a worker does.
package delivery

import (
	"math/rand/v2"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/dlq"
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

// Config is one connector's settings.
type Config struct {
	// Group is the consumer group, whose name goes into batch ids.
	Group    string
	Limits   aggregation.Limits
	GroupBy  []aggregation.Dimension
	Strategy aggregation.Strategy
	// SinglePartition keeps partitions out of each other's batches.
	SinglePartition bool

	Ordering     Ordering
	ExactlyOnce  bool
	MaxInFlight  int
	RetryInitial time.Duration
	RetryMax     time.Duration

	HasDLQ bool
	Policy dlq.Policy

	// Memory is the budget for buffers, batches and their bookkeeping.
	Memory int64
	// Seed drives jitter and lineages. It must differ between engines.
	Seed uint64
	// Totals are counted into.
	Totals *status.Totals
}

// instant is the time since the engine was made.
type instant = time.Duration

// Engine is one connector's delivery state. It is not safe for concurrent use.
type Engine struct {
	cfg    Config
	totals *status.Totals
	random *rand.Rand
	salt   uint64
	origin time.Time
	now    instant
	err    error

	partitions []*Partition
	open       map[xxh3.Uint128]*parcel // by group
	domains    domains
	timers     timers
	dispatch   dispatcher
	letters    queue[*parcel]
	flow       flow
	// limbo keeps, without their bytes, the records of halted partitions: they
	// hold the offset, and are left to the next owner.
	limbo *parcel

	// used is the memory held, and leaving the part of it that needs only a
	// slot or an answer.
	used, leaving int64
	writing       int64               // bytes of the batches in flight
	spent         [stateCount]float64 // record-seconds not yet added to the totals
	spareRuns     *run
	scratch       []byte

	// Brokers do not tell their limit, so metadataLimit is a guess between the
	// largest size that they took and the largest that they have not refused.
	metadataLimit, largestAccepted, largestPossible int
	wantsCommit                                     bool
}

// New returns an engine that owns no partitions.
func New(cfg Config, now time.Time) *Engine {
	// A seal belongs to one partition's commit, and moves with it.
	cfg.SinglePartition = cfg.SinglePartition || cfg.ExactlyOnce
	e := &Engine{
		cfg:             cfg,
		totals:          cfg.Totals,
		random:          rand.New(rand.NewPCG(cfg.Seed, 0)),
		salt:            xxh3.HashString(cfg.Group),
		origin:          now,
		open:            map[xxh3.Uint128]*parcel{},
		domains:         domains{byID: map[xxh3.Uint128]*domain{}},
		dispatch:        dispatcher{brake: brake{braked: never}},
		limbo:           &parcel{state: stateLimbo, hollow: true},
		metadataLimit:   defaultMetadataLimit,
		largestPossible: longestMetadata,
	}
	e.timers.buffers.outOfTurn.examined, e.timers.retries.outOfTurn.examined = &e.totals.Examined, &e.totals.Examined
	return e
}

// Err returns why the connector must stop, or nil. Once it is set, no more
// batches go out; results and commits are still taken.
func (e *Engine) Err() error { return e.err }

// SetMemory changes the budget.
func (e *Engine) SetMemory(bytes int64) {
	e.cfg.Memory = bytes
	e.reconsiderAll()
}

func (e *Engine) fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

func (e *Engine) setTime(now time.Time) { e.now = max(e.now, now.Sub(e.origin)) }
