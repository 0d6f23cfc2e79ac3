package delivery

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery/internal/batch"
	"github.com/holdfast-sink/holdfast/delivery/internal/budget"
	"github.com/holdfast-sink/holdfast/delivery/internal/buffering"
	"github.com/holdfast-sink/holdfast/delivery/internal/dedupe"
	"github.com/holdfast-sink/holdfast/delivery/internal/dispatch"
	"github.com/holdfast-sink/holdfast/delivery/internal/merging"
	"github.com/holdfast-sink/holdfast/delivery/internal/ordering"
	"github.com/holdfast-sink/holdfast/delivery/internal/outcome"
	"github.com/holdfast-sink/holdfast/delivery/internal/queue"
	"github.com/holdfast-sink/holdfast/delivery/internal/sealer"
	"github.com/holdfast-sink/holdfast/delivery/internal/spill"
	"github.com/holdfast-sink/holdfast/dlq"
	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/hold"
	"github.com/holdfast-sink/holdfast/internal/pace"
	"github.com/holdfast-sink/holdfast/internal/status"
)

const (
	// longestTrialInterval is the slowest pace of new batches during an outage.
	longestTrialInterval = 100 * time.Millisecond
	// crashRound is how many batches may go between two that are suspected of crashing the plugin.
	crashRound = 16
)

// Engine is one connector's delivery state. It is not safe for concurrent use.
type Engine struct {
	cfg        Config
	origin     time.Time // the parts count time from here
	err        error
	partitions []*Partition

	budget     *budget.Budget
	domains    *ordering.Domains[*batch.Batch]
	store      *batch.Store
	ids        *dedupe.IDs
	buffers    *buffering.Buffers
	merges     *merging.Merges
	sealer     *sealer.Sealer
	dispatcher *dispatch.Dispatcher
	outcomes   *outcome.Handler
	spooling   spooling
	scans      scans
}

// New returns an engine that owns no partitions.
func New(cfg Config, now time.Time) *Engine {
	cfg = cfg.withDefaults()
	random := rand.New(rand.NewPCG(cfg.Seed, 0))
	gate := &cfg.Rejections.gate
	if gate.Limits = (hold.Limits{}); cfg.HasDLQ { // without one, a rejected record stops the engine
		gate.Limits = hold.Limits{For: cfg.Policy.HoldFor, Most: cfg.Policy.GiveUpAfter, Threshold: cfg.HoldThreshold}
	}
	e := &Engine{cfg: cfg, origin: gate.Origin(now), budget: new(budget.Budget)}
	e.buildIntake()
	e.buildOutput(random)
	e.setTime(now)
	e.SetMemory(cfg.Memory)
	if o := cfg.Ordering; o != ByPartition && o != ByKey && o != Unordered {
		e.fail(needsDecision{fmt.Errorf("%q is not an ordering; use partition, key or none", o)})
	}
	if cfg.ExactlyOnce && cfg.DedupeWindow > 0 {
		e.fail(needsDecision{errors.New("repeats cannot be dropped under exactly-once, as a partition's next owner would not know their ids")})
	}
	return e
}

// buildIntake makes the parts that take a record as far as a closed batch.
func (e *Engine) buildIntake() {
	cfg, merges := e.cfg, e.cfg.Merger != nil
	// A seal belongs to one partition's commit, and must not wait for another partition.
	singlePartition := cfg.SinglePartition || cfg.ExactlyOnce
	submit := func(b *batch.Batch) { e.sealer.Submit(b) }
	e.domains = ordering.New[*batch.Batch](e.budget)
	if _, keyed := cfg.Strategy.(aggregation.LatestPerKey); cfg.Spool != nil && cfg.UsesSpool() {
		e.spooling.spiller = spill.New(cfg.Spool, e.budget, keyed)
	}
	e.store = batch.NewStore(batch.Config{
		Limits: cfg.Limits, Strategy: cfg.Strategy, Merger: cfg.Merger, SinglePartition: singlePartition, ByKey: cfg.keysAreDomains(),
		MergesInTasks: cfg.MergesInTasks, FileSize: cfg.FileSize, Spiller: e.spooling.spiller, TakesPieces: cfg.TakesPieces,
		// A seal has exact offsets, each id needs a run of its own, and keys must stay in their order.
		MayLoosen: !cfg.ExactlyOnce && cfg.Ordering != ByKey && cfg.DedupeWindow == 0,
		Budget:    e.budget, Domains: e.domains, Totals: cfg.Totals, Submit: submit,
		Closed:  func(b *batch.Batch) { e.buffers.Forget(b); e.merges.Forget(b) },
		Decided: func(first *batch.First, in *batch.Batch) { e.ids.Decided(first, in) },
	})
	e.merges = merging.New(merging.Config{
		PerWrite: cfg.MergedPerWrite, Wait: cfg.MergedWait, Limits: cfg.Limits,
		Ordered: cfg.Ordering != Unordered, SinglePartition: singlePartition, Sealed: cfg.ExactlyOnce,
		Store: e.store, Domains: e.domains, Submit: submit,
	})
	buffers := buffering.Config{
		MaxWait: cfg.Limits.MaxWait, MaxIdle: cfg.MaxIdle, GroupBy: cfg.GroupBy,
		ByPartition: cfg.Ordering == ByPartition && !merges, ByKey: cfg.keysAreDomains(),
		SinglePartition: singlePartition, KeysPerPartition: cfg.ExactlyOnce, Sealed: cfg.ExactlyOnce,
		Store: e.store, Budget: e.budget, Domains: e.domains, Submit: submit, Expect: func(b *batch.Batch) { e.sealer.Expect(b) },
		Crowded: func() bool { return e.dispatcher.Crowded() }, Paced: func() bool { return e.dispatcher.Paced() },
	}
	if merges { // groups are then put in order once they are closed
		buffers.Submit = e.merges.Add
	}
	e.buffers = buffering.New(buffers)
	e.ids = dedupe.New(dedupe.Config{
		Window: cfg.DedupeWindow, Store: e.store, Totals: cfg.Totals, Send: e.buffers.AddLate,
		Condemn: func(b *batch.Batch, cause dlq.Cause) { e.outcomes.Condemn(b, cause) },
	})
}

// buildOutput makes the parts that take a closed batch to its outcome.
func (e *Engine) buildOutput(random *rand.Rand) {
	cfg := e.cfg
	e.dispatcher = dispatch.New(dispatch.Config{
		MaxInFlight: cfg.MaxInFlight, CrashRound: crashRound, Probes: !cfg.ExactlyOnce,
		Adaptive: cfg.Adaptive, ByKey: cfg.keysAreDomains(),
		Rate: pace.Amount{Writes: cfg.RateLimit.Writes, Records: cfg.RateLimit.Records, Bytes: cfg.RateLimit.Bytes}, RatePer: cfg.RateLimit.Per,
		BreakerThreshold: cfg.BreakerThreshold, TrialInterval: min(cfg.RetryInitial, longestTrialInterval),
		TakesPieces: cfg.TakesPieces, Scan: e.scan, Random: random, Store: e.store, Budget: e.budget,
	})
	e.sealer = sealer.New(sealer.Config{
		ExactlyOnce: cfg.ExactlyOnce, Ordered: cfg.Ordering != Unordered, MetadataLimit: cfg.MetadataLimit,
		Salt: xxh3.HashString(cfg.Group), Random: random, Store: e.store, Close: e.closeForMetadata, Scan: e.scan,
		Ready: func(b *batch.Batch) { e.outcomes.Ready(b) }, Fail: func(err error) { e.fail(needsDecision{err}) },
	})
	e.outcomes = outcome.New(outcome.Config{
		Policy: cfg.Policy, Backoff: backoff.Policy{Initial: cfg.RetryInitial, Max: cfg.RetryMax}, HasDLQ: cfg.HasDLQ,
		Gate: &cfg.Rejections.gate, Sealed: cfg.ExactlyOnce, ByKey: cfg.Ordering == ByKey, TakesPieces: cfg.TakesPieces,
		Random: random, Totals: cfg.Totals, Store: e.store, Budget: e.budget, Sealer: e.sealer, Dispatcher: e.dispatcher, Fail: e.fail,
	})
}

func (e *Engine) closeForMetadata(b *batch.Batch) {
	oldest := b.Partition().Ledger.Head()
	if b.State() == batch.Open {
		e.buffers.Close(b, status.ClosedMetadata)
	}
	if b = oldest.In.Batch; b.State() == batch.Gathering {
		e.sealer.Submit(b)
	}
}

// release lets the records that waited for others move on. Every event that takes
// records out of a batch ends with it.
func (e *Engine) release() {
	if e.ids.Release(); e.store.Merges() {
		e.merges.Release()
	} else {
		e.buffers.Release()
	}
	e.recheckPaused()
}

// ErrNeedsDecision matches an [Engine.Err] that a new engine would meet again,
// until a person chooses what to do.
var ErrNeedsDecision = errors.New("the cause needs a decision")

type needsDecision struct{ error }

func (needsDecision) Is(target error) bool { return target == ErrNeedsDecision }

// Err returns why the connector must stop, or nil. Once it is set, no more
// batches go out; results and commits are still taken.
func (e *Engine) Err() error { return e.err }

func (e *Engine) fail(err error) {
	if e.dispatcher.Stop(); e.err == nil {
		e.err = err
	}
}

// Deadline returns when [Engine.NextWrite], [Engine.NextPost] and [Engine.NextTask] must
// be asked again, if nothing else happens first.
func (e *Engine) Deadline() (time.Time, bool) {
	due := min(e.buffers.Deadline(), e.merges.Deadline(), e.outcomes.Deadline(), e.dispatcher.Deadline())
	if s := e.spooling.spiller; s != nil {
		due = min(due, s.Deadline())
	}
	if due == queue.Never {
		return time.Time{}, false
	}
	return e.origin.Add(due), true
}

func (e *Engine) setTime(now time.Time) { e.store.Advance(now.Sub(e.origin)) }

func (e *Engine) fireTimers(now time.Time) {
	e.setTime(now)
	e.buffers.CloseDue()
	e.merges.SubmitDue()
	if e.outcomes.RetryDue(); e.store.Merges() {
		e.release() // a batch of which nothing could be merged has ended
		e.merges.SubmitDue()
	}
}
