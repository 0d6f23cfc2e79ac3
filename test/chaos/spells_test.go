//go:build chaos

package chaos

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/hold"
)

// mostSpellLetters is how many records a spell may cost each connector. A worker that starts
// during it knows nothing of it, and adds hold.Believed.
const mostSpellLetters = 100

var (
	// spellName is in the reason for each rejection of a spell.
	spellName = regexp.MustCompile(`spell_\d+`)
	// passingFailure matches the failures that fatalSpell causes.
	passingFailure = regexp.MustCompile(`connector.*failed.*(answered 401|the table \S+ does not exist)`)
	// spellbound are the connectors whose destinations have spells.
	spellbound = []string{"http-key", "http-partition", "postgres"}
)

// fatalSpell fails connectors for a few seconds: the receiver answers 401, and
// one partition's table has another name. Nobody restarts them.
func (r *run) fatalSpell(f fault) bool {
	table := fmt.Sprint("events_", f.dice.Int32N(firstPartitions))
	before := r.failures()
	r.duringSpell(refusal{http.StatusUnauthorized, ""},
		fmt.Sprintf("ALTER TABLE %s.%s RENAME TO away", r.name, table), fmt.Sprintf("ALTER TABLE %s.away RENAME TO %s", r.name, table),
		func() {
			r.awaitEach(f, "fail", func(name string) bool { return r.failures()[name] > before[name] })
			r.sleep(f.between(time.Second, 8*time.Second))
		})
	return false
}

// failures counts those that the workers have logged, by connector.
func (r *run) failures() map[string]int {
	counts := map[string]int{}
	for _, w := range r.workers {
		for line := range strings.Lines(w.Log()) {
			if _, rest, found := strings.Cut(line, " connector="); found && strings.Contains(line, "level=ERROR") {
				name, _, _ := strings.Cut(rest, " ")
				counts[name]++
			}
		}
	}
	return counts
}

// rejectionSpell has the receiver answer 400 to everything, and a constraint fail every row.
func (r *run) rejectionSpell(f fault) bool {
	name, starts := fmt.Sprint("spell_", f.number), r.tally.of(workerStarts)
	alter := "ALTER TABLE " + r.name + ".events "
	r.duringSpell(refusal{http.StatusBadRequest, name}, alter+"ADD CONSTRAINT "+name+" CHECK (false) NOT VALID", alter+"DROP CONSTRAINT "+name, func() {
		r.awaitEach(f, "hold records", r.isHolding)
		r.sleep(f.between(4*time.Second, 10*time.Second))
	})
	r.tally.addMany(name, mostSpellLetters+hold.Believed*(r.tally.of(workerStarts)-starts))
	return false
}

func (r *run) isHolding(connector string) bool {
	for _, w := range r.workers {
		if len(w.Connector(connector).Outages) > 0 {
			return true
		}
	}
	return false
}

// duringSpell changes the database first, since that may wait for a frozen plugin's locks.
func (r *run) duringSpell(answer refusal, breakSQL, mendSQL string, wait func()) {
	r.alter(breakSQL)
	r.receiver.spell.Store(&answer)
	wait()
	r.receiver.spell.Store(nil)
	r.alter(mendSQL)
}

// alter tries again, as a statement that locks every table may lose a deadlock.
func (r *run) alter(sql string) {
	var err error
	if !r.await(patience, func() bool { err = r.execute(sql); return err == nil }) {
		r.Errorf("%s: %v", sql, err)
	}
	r.note("done: %s", sql)
}

// awaitEach fails the run if a spell has no effect on one of its connectors.
func (r *run) awaitEach(f fault, effect string, seen func(connector string) bool) {
	for _, name := range spellbound {
		if !r.await(patience, func() bool { return seen(name) }) {
			r.Errorf("fault %d did not make %s %s", f.number, name, effect)
			return
		}
		r.note("fault %d has made %s %s", f.number, name, effect)
	}
}

// checkSpellLetters holds each spell to what it may cost, and returns the most that one did.
func (r *run) checkSpellLetters(c connector, bySpell map[string][]record) (most int) {
	for name, letters := range bySpell {
		distinct := map[record]bool{}
		for _, letter := range letters {
			distinct[letter] = true
		}
		if most = max(most, len(distinct)); len(distinct) > r.tally.of(name) {
			r.Errorf("%s: %s made %d dead letters, and may make %d", c.name, name, len(distinct), r.tally.of(name))
		}
	}
	return most
}
