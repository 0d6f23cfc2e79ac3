package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/aggregation"
	"github.com/holdfast-sink/holdfast/delivery"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// worker drives one engine as the runtime does.
type worker struct {
	*world
	id      int
	engine  *delivery.Engine
	totals  *status.Totals
	hasDLQ  bool
	tenures []*tenure // by partition

	stopping, dead bool
	thaws          time.Duration
	timerDue       time.Time
	handOvers      []*handOver
	committer
	holdModel
	disk

	calls   []*call
	starts  []start
	sources map[*byte][]byte // what each folded frame was made from
	ids     []idModel
	posting bool
	// witness is the assignment whose record the sink last took.
	witness                  *tenure
	sawFatal                 bool
	everRefused, everDropped bool

	// acknowledged counts the records that the sink or the DLQ answered for.
	acknowledged int64
	// overdraft is the bytes of restored seals, which are read whatever the
	// budget, and of the rest of the slab in which each partition's seals end.
	overdraft int64
}

func (w *world) startWorker() {
	w.started++
	k := &worker{
		world: w, id: w.started, totals: status.NewTotals(), hasDLQ: w.HasDLQ,
		tenures: make([]*tenure, w.Partitions), sources: map[*byte][]byte{},
	}
	cfg := w.engineConfig()
	cfg.Seed, cfg.Totals = w.random.Uint64(), k.totals
	if w.LatestPerKey {
		cfg.Strategy = k
	}
	if w.SpoolLimit > 0 {
		if cfg.Spool = k; w.LatestPerKey {
			cfg.Strategy = aggregation.LatestPerKey{}
		}
	}
	if k.ids = make([]idModel, w.IDs+1); w.Merging {
		cfg.Merger = k
	}
	k.engine = delivery.New(cfg, w.now())
	w.workers = append(w.workers, k)
	w.after(w.upTo(20*ms), w.rebalance)
}

// Fold shows the model the replaced records, which the sink never sees.
func (k *worker) Fold(sources []byte) (sent []byte, into []int) {
	sent, into = aggregation.LatestPerKey{}.Fold(sources)
	k.sources[&sent[0]] = sources
	return sent, into
}

// after runs a step of the worker's, if it lives and once it is not frozen.
func (k *worker) after(delay time.Duration, change func()) {
	k.world.after(delay, func() {
		if k.thaws > k.elapsed {
			k.after(k.thaws-k.elapsed+k.upTo(5*ms), change)
		} else if !k.dead {
			k.step(change)
		}
	})
}

func (k *worker) step(change func()) {
	change()
	k.pump()
	for !k.dead && k.advanceHandOvers() {
		k.pump()
	}
	k.check()
}

func (k *worker) pump() {
	if k.dead {
		return
	}
	for write := k.engine.NextWrite(k.now()); write != nil; write = k.engine.NextWrite(k.now()) {
		write.Identify()
		k.startWrite(write)
	}
	k.startTasks()
	for handle := k.engine.NextResumed(); handle != nil; handle = k.engine.NextResumed() {
		k.tenureOf(handle).resume()
	}
	if k.engine.HasPosts() && !k.posting {
		k.posting = true
		k.after(k.upTo(10*ms), k.post)
	}
	if err := k.engine.Err(); err != nil && !k.stopping {
		k.excuseStop(err.Error())
		k.shutDown()
	}
	k.planCommit()
	if due, ok := k.engine.Deadline(); ok && (k.timerDue.IsZero() || due.Before(k.timerDue)) {
		k.timerDue = due
		k.after(due.Sub(k.now()), func() {
			if k.timerDue.Equal(due) {
				k.timerDue = time.Time{}
			}
		})
	}
}

// excuseStop accepts the reasons to stop that are true, and mends their causes
// as an operator would.
func (k *worker) excuseStop(reason string) {
	k.log("w%d fails: %s", k.id, reason)
	switch {
	case strings.Contains(reason, "cannot go on") && k.sawFatal:
	case strings.Contains(reason, "the spool could not be read") && k.damaged:
		k.saw("spool damaged")
	case strings.Contains(reason, "there is no DLQ") && !k.hasDLQ && k.holdsRecordAtFault():
		k.saw("stopped without a DLQ")
		k.HasDLQ = k.HasDLQ || !k.fault(.7)
	case strings.Contains(reason, "offset.metadata.max.bytes") && k.ExactlyOnce && k.limitIsTooLow():
		if k.MetadataLimit >= leastSealLimit && k.MetadataLimit < defaultLimit {
			k.saw(rareStop)
		}
		k.MetadataLimit = defaultLimit
	default:
		k.violate("no needless stop", "%s", reason)
	}
}

// limitIsTooLow says that the broker has no room for one seal, or that an earlier
// owner, which had not learnt of the low limit, left seals that fill it.
func (k *worker) limitIsTooLow() bool {
	inherited := slices.ContainsFunc(k.owned(), func(t *tenure) bool { return len(t.inherited.seals)+len(t.inherited.settled) > 0 })
	return k.everRefused && (k.smallestRefused <= leastSealLimit+leastSealLimit/2 || inherited)
}

func (k *worker) tenureOf(handle *delivery.Partition) *tenure {
	at := slices.IndexFunc(k.tenures, func(t *tenure) bool { return t != nil && t.handle == handle })
	if at < 0 {
		k.violate("a former owner changes nothing", "the engine named %v, which it has dropped", handle)
	}
	return k.tenures[at]
}

func (k *worker) owned() []*tenure {
	return slices.DeleteFunc(slices.Clone(k.tenures), func(t *tenure) bool { return t == nil })
}

func (k *worker) setMemory(bytes int64) {
	k.log("w%d memory %d", k.id, bytes)
	k.engine.SetMemory(bytes)
}

func (k *worker) freeze(length time.Duration) {
	k.log("w%d frozen for %v", k.id, length)
	k.saw("worker frozen")
	k.thaws = max(k.thaws, k.elapsed+length)
	if k.chance(.8) {
		for _, t := range k.owned() {
			k.expel(t)
		}
	}
}

func (k *worker) crash() {
	k.saw("worker crashed")
	for _, c := range k.calls {
		if !c.answered && k.chance(.5) {
			k.answer(c)
		}
	}
	k.exit()
}

func (k *worker) exit() {
	k.log("w%d exits", k.id)
	k.dead = true
	for _, t := range k.owned() {
		k.release(t)
	}
	k.workers = slices.DeleteFunc(k.workers, func(other *worker) bool { return other == k })
	k.startWorker()
}
