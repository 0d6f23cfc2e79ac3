package sim

import (
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"
)

// maxSteps turns a livelock into a failure.
const maxSteps = 300_000

var epoch = time.Unix(1_700_000_000, 0)

type world struct {
	scenario
	random *rand.Rand
	seen   coverage
	trace  io.Writer

	elapsed time.Duration
	events  events
	serial  int
	healed  bool

	logs    []*partitionLog
	workers []*worker
	started int
	sink    sink
}

type violation string

// simulate runs one seed, and returns the first promise that it saw broken.
func simulate(seed uint64, seen coverage, trace io.Writer) (err error) {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), seen: seen, trace: trace, sink: newSink()}
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("seed %d at %v: %s", seed, w.elapsed, problem)
		default:
			err = fmt.Errorf("seed %d at %v: panic: %v\n%s", seed, w.elapsed, problem, debug.Stack())
		}
	}()
	w.scenario = newScenario(w.random)
	w.addLastingFaults(rand.New(rand.NewPCG(seed, 1)))
	switch seed % 4 {
	case 2:
		w.addAggregation(rand.New(rand.NewPCG(seed, 2)))
	case 0:
		w.addSpool(rand.New(rand.NewPCG(seed, 3)))
	}
	if seed%7 == 0 || seed%7 == 3 {
		w.addPace(rand.New(rand.NewPCG(seed, 4)))
	}
	w.log("%+v", w.scenario)
	w.produce()
	for range w.Workers {
		w.startWorker()
	}
	for range w.Upsets {
		w.after(w.upTo(faultyTime), w.upset)
	}
	w.after(faultyTime, w.heal)
	if w.StuckPartitions > 0 {
		w.after(2*faultyTime, func() { w.watchHealthyPartitions(-1, 0) })
	}

	for steps := 0; len(w.events) > 0; steps++ {
		if steps > maxSteps {
			w.violate("lag reaches zero", "still busy after %d steps: %s", steps, w.describe())
		}
		next := heap.Pop(&w.events).(*event)
		w.elapsed = next.at
		next.run()
	}
	w.checkEnd()
	return nil
}

func (w *world) violate(promise, format string, args ...any) {
	panic(violation(fmt.Sprintf("broken promise %q: ", promise) + fmt.Sprintf(format, args...)))
}

func (w *world) log(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%10.3f %s\n", w.elapsed.Seconds()*1000, fmt.Sprintf(format, args...))
	}
}

func (w *world) saw(event string) { w.seen[event]++ }

func (w *world) now() time.Time { return epoch.Add(w.elapsed) }

func (w *world) chance(p float64) bool { return p > 0 && w.random.Float64() < p }

// fault is a chance that healing takes away.
func (w *world) fault(p float64) bool { return !w.healed && w.chance(p) }

func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(most)))
}

// maxCrashSpells keeps bad luck below the evidence that convicts a record: a
// plugin that crashes just when a record comes, time after time, does convict it.
const maxCrashSpells = 2

// upset is one fault, of a kind and on a victim that the seed picks.
func (w *world) upset() {
	victim, l := pick(w.random, w.workers...), pick(w.random, w.logs...)
	owner := l.owner
	switch kind := w.random.IntN(14); {
	case kind <= 1 && owner != nil:
		owner.worker.after(0, func() { owner.worker.revoke(owner) })
	case kind == 2 && owner != nil:
		w.expel(owner)
	case kind == 3:
		victim.crash()
	case kind == 4:
		victim.after(0, victim.shutDown)
	case kind == 5:
		victim.freeze(w.upTo(faultyTime))
	case kind == 6:
		w.sink.downUntil = w.elapsed + w.upTo(faultyTime/2)
	case kind == 7 && w.sink.crashSpells < maxCrashSpells:
		w.sink.crashSpells++
		w.sink.crashingUntil = w.elapsed + w.upTo(pick(w.random, faultyTime/20, 3*faultyTime))
	case kind == 8:
		w.sink.fatalUntil = w.elapsed + w.upTo(faultyTime/20)
	case kind == 9 && !w.ExactlyOnce && len(l.records) > 0:
		w.saw("compacted")
		pick(w.random, l.records...).compacted = true
	case kind == 10 && w.StuckPartitions == 0:
		victim.after(0, func() { victim.setMemory(pick(w.random, w.Memory/2, w.Memory)) })
	case kind == 11 && w.Policy.HoldFor > 0:
		victim.after(0, victim.releaseHeld)
	case kind >= 11 && owner != nil:
		owner.worker.after(0, func() { owner.skip(owner.head(), w.chance(.5)) })
	}
}

func (w *world) heal() {
	w.log("healed")
	w.healed = true
	if w.Limits.MaxWait == endlessWait {
		w.after(endlessWait/2, w.checkAllRead)
	}
}

// expel takes a partition from a worker that hears of it only later.
func (w *world) expel(t *tenure) {
	w.log("%v expelled", t)
	w.saw("lost")
	w.release(t)
	t.worker.after(w.upTo(200*ms), func() { t.worker.drop(t) })
}

func (w *world) release(t *tenure) {
	if t.log.owner == t {
		t.log.owner = nil
		w.after(w.upTo(20*ms), w.rebalance)
	}
}

func (w *world) rebalance() {
	for _, l := range w.logs {
		if l.owner != nil {
			continue
		}
		able := slices.DeleteFunc(slices.Clone(w.workers), func(k *worker) bool {
			return k.stopping || k.thaws > w.elapsed || k.tenures[l.partition] != nil
		})
		if len(able) == 0 {
			w.after(50*ms, w.rebalance)
			return
		}
		k := pick(w.random, able...)
		k.step(func() { k.assign(l) })
	}
}

type event struct {
	at     time.Duration
	serial int
	run    func()
}

func (w *world) after(delay time.Duration, run func()) {
	w.serial++
	heap.Push(&w.events, &event{w.elapsed + max(delay, 0), w.serial, run})
}

type events []*event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(*event)) }

func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].serial < e[j].serial
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}
