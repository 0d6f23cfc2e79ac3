//go:build chaos

package chaos

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"time"
)

// A target is a set of the things that a fault is done to.
type target int

const (
	aWorker target = 1 << iota
	aPlugin
	aBroker
	aLink // between a worker and the brokers
	thePooler
	theDestinations
	theCatalog
)

type faultKind struct {
	name   string
	target target
	// weight is the kind's share of the faults after the first of each.
	weight int
	// apply returns once the fault is over, and says whether it cut into a write.
	apply func(*run, fault) (midWrite bool)
}

var (
	lateWrite  = &faultKind{"Worker and plugins frozen past the session", aWorker, 3, (*run).freezeMidWrite}
	faultKinds = []*faultKind{
		{"Worker killed", aWorker, 4, (*run).killWorker},
		{"Worker stopped and started", aWorker, 1, (*run).restartWorker},
		{"Worker frozen", aWorker, 2, (*run).freezeWorker},
		lateWrite,
		{"Plugin killed", aPlugin, 5, (*run).killPlugin},
		{"Plugin frozen", aPlugin, 2, (*run).freezePlugin},
		{"Broker killed", aBroker, 1, (*run).killBroker},
		{"Broker frozen", aBroker, 1, (*run).freezeBroker},
		{"Broker cut off from the controllers", aBroker | aWorker, 1, (*run).cutOffBroker},
		{"Slow link between a worker and the brokers", aLink, 2, (*run).slowLink},
		{"Partition added while a worker is stopped", aWorker, 1, (*run).addPartition},
		{"PgBouncer killed", thePooler, 1, (*run).killPooler},
		{"Passing fatal errors", theDestinations, 1, (*run).fatalSpell},
		{"Everything rejected", theDestinations, 1, (*run).rejectionSpell},
		{"Catalog unreachable until a spool is full", theCatalog, 1, (*run).cutOffCatalog},
		{"Catalog's answers to commits lost", theCatalog, 2, (*run).loseCatalogAnswers},
	}
)

type fault struct {
	*faultKind
	number int
	// after is the time since the fault before it was due.
	after time.Duration
	// victim counts from 0, among the workers or the brokers.
	victim int
	// long makes a freeze of plugins outlast the write's timeout.
	long bool
	// dice decides the rest, whatever order the faults come to run in.
	dice *rand.Rand
}

func (f fault) between(least, most time.Duration) time.Duration {
	return least + time.Duration(f.dice.Int64N(int64(most-least)))
}

func pick[T any](f fault, from ...T) T { return from[f.dice.IntN(len(from))] }

func newFault(kind *faultKind, seed uint64, number int) fault {
	f := fault{faultKind: kind, number: number, dice: rand.New(rand.NewPCG(seed, uint64(number)))}
	f.after, f.victim = f.between(500*time.Millisecond, 4*time.Second), f.dice.IntN(min(workerCount, brokerCount))
	f.long = number > len(faultKinds) && f.dice.IntN(5) == 0
	return f
}

// chosenKinds are those that -kinds matches.
func (r *run) chosenKinds() []*faultKind {
	pattern, err := regexp.Compile(*kindPattern)
	r.must(err)
	kinds := slices.DeleteFunc(slices.Clone(faultKinds), func(kind *faultKind) bool { return !pattern.MatchString(kind.name) })
	if len(kinds) == 0 {
		r.Fatalf("no kind of fault matches -kinds %s", pattern)
	}
	return kinds
}

// schedule deals one fault of each kind, and then from weighted decks.
func schedule(kinds []*faultKind, seed uint64, count int) (faults []fault) {
	dice := rand.New(rand.NewPCG(seed, 0))
	for deck := slices.Clone(kinds); len(faults) < count; {
		dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		for _, kind := range deck {
			faults = append(faults, newFault(kind, seed, len(faults)+1))
		}
		deck = nil
		for _, kind := range kinds {
			deck = append(deck, slices.Repeat([]*faultKind{kind}, kind.weight)...)
		}
	}
	return faults[:count]
}

// inject lets faults overlap, but for those that wait for their victim's turn.
func (r *run) inject(faults []fault) {
	var running sync.WaitGroup
	for _, f := range faults {
		if !r.sleep(f.after) || r.Failed() {
			break
		}
		running.Go(func() { r.injectOne(f) })
	}
	running.Wait()
	r.must(context.Cause(r.ctx))
}

func (r *run) injectOne(f fault) {
	if f.target&aBroker != 0 {
		r.brokerTurn.Lock()
		defer r.brokerTurn.Unlock()
	}
	if f.target&theDestinations != 0 {
		r.spellTurn.Lock()
		defer r.spellTurn.Unlock()
	}
	if f.target&theCatalog != 0 {
		r.catalogTurn.Lock()
		defer r.catalogTurn.Unlock()
	}
	if f.target&(aWorker|aLink) != 0 {
		turn := &r.workers[f.victim].turn
		turn.Lock()
		defer turn.Unlock()
		r.workerTurns <- struct{}{}
		defer func() { <-r.workerTurns }()
	}
	if r.ctx.Err() != nil || r.Failed() {
		return
	}
	r.note("fault %d begins: %s, on number %d", f.number, f.name, f.victim+1)
	r.tally.add(f.name)
	if f.apply(r, f) {
		r.tally.add(f.name + midWriteSuffix)
	}
	r.note("fault %d is over", f.number)
}

// ensureALateWrite adds faults if overlapping ones spoilt every scheduled chance.
func (r *run) ensureALateWrite() {
	proven := func() bool { return r.tally.of(postgresRows.name)+r.tally.of(s3Upload.name) > 0 }
	for extra := 1; extra <= 3 && !proven() && !r.Failed(); extra++ {
		r.mustAwait("the workers to recover", r.healthy)
		r.injectOne(newFault(lateWrite, *seed, *faultCount+extra))
	}
	if !proven() {
		r.Error("no worker that was frozen past its session woke and wrote, so the run does not test that")
	}
}
