package fleet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// forgetAfter is how long a silent worker stays listed. One that is replaced under a new name never says that it has gone.
const forgetAfter = time.Hour

// board is what the topic says, up to the last record read.
type board struct {
	peers  map[string]*peer
	states map[string]state
	// unreadable has, by key, why its last record could not be read.
	unreadable map[string]error
	// since is a time before which no later record was written: when the topic's end was asked for,
	// or when this worker made the last report that has come back.
	since time.Time
}

// peer is a worker's last report, which is never changed.
type peer struct {
	report
	// made is when, by this worker's clock.
	made time.Time
	// twin is another process's report under the same name, once the two have been seen to take turns.
	twin *peer
}

func newBoard() *board {
	return &board{peers: map[string]*peer{}, states: map[string]state{}, unreadable: map[string]error{}}
}

func silentAfter(interval time.Duration) time.Duration { return 5*interval + 5*time.Second }

func (p *peer) silent(now time.Time) bool {
	return now.Sub(p.made) > silentAfter(time.Duration(p.IntervalSeconds*float64(time.Second)))
}

// problems are the faults in the worker's config, of which a name that another has too is one.
func (p *peer) problems(now time.Time) []status.Problem {
	if p.twin == nil || p.twin.silent(now) {
		return p.Status.Problems
	}
	both := []string{cmp.Or(p.Admin, p.Status.ID), cmp.Or(p.twin.Admin, p.twin.Status.ID)}
	message := fmt.Sprintf("the workers at %s and %s have one name, so each hides the other; give each its own", slices.Min(both), slices.Max(both))
	return append(slices.Clone(p.Status.Problems), status.Problem{Path: "fleet.worker", Message: message})
}

// takeReport trusts the writer's clock only within what the order of the records allows, so a
// wrong clock neither hides a dead worker nor buries a live one.
func (b *board) takeReport(now time.Time, worker string, value []byte) error {
	if value == nil {
		delete(b.peers, worker)
		return nil
	}
	r, err := decode[report](value)
	if err != nil {
		return err
	}
	age := max(now.Sub(r.Status.Now), 0)
	if !b.since.IsZero() {
		age = min(age, now.Sub(b.since))
	}
	next := &peer{report: r, made: now.Add(-age)}
	switch last := b.peers[worker]; {
	case last == nil:
	case last.Status.Started.Equal(r.Status.Started):
		next.twin = last.twin
	case last.twin != nil && last.twin.Status.Started.Equal(r.Status.Started) || last.Status.Started.After(r.Status.Started): // a restart only ever brings a later start
		next.twin = &peer{report: last.report, made: last.made}
	}
	b.peers[worker] = next
	return nil
}

func (b *board) takeState(connector string, value []byte) error {
	if value == nil {
		delete(b.states, connector)
		return nil
	}
	s, err := decode[state](value)
	if err != nil {
		return err
	}
	if !slices.Contains([]status.State{status.Running, status.Paused, status.Stopped}, s.State) {
		return errors.New("has a state that this worker does not know; upgrade it")
	}
	b.states[connector] = s
	return nil
}

// take applies a report or a state, and notes one that cannot be read.
func (b *board) take(now time.Time, kind, name string, value []byte) {
	var err error
	switch kind {
	case reportKind:
		err = b.takeReport(now, name, value)
	case stateKind:
		err = b.takeState(name, value)
	}
	at := string(key(kind, name))
	if delete(b.unreadable, at); err != nil {
		b.unreadable[at] = fmt.Errorf("the %s of %.300q %w", kind, name, err)
	}
}

func (b *board) fault() error {
	if len(b.unreadable) == 0 {
		return nil
	}
	return b.unreadable[slices.Min(slices.Collect(maps.Keys(b.unreadable)))]
}

// history gathers the last record of each key, so that those which compaction has not yet removed
// are never decoded.
type history map[[2]string][]byte

func (h history) add(kind, name string, value []byte) {
	if kind == reportKind || kind == stateKind {
		h[[2]string{kind, name}] = bytes.Clone(value)
	}
}

func (h history) board(now, endAsked time.Time) *board {
	b := newBoard()
	for at, value := range h {
		b.take(now, at[0], at[1], value)
	}
	b.since = endAsked
	return b
}
