package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// statePatience is how long a connector that could read waits for the topic, in case that says it is paused.
const statePatience = 10 * time.Second

// ErrNotStored means that a state could not be written to the topic.
var ErrNotStored = errors.New("the fleet's topic did not confirm the change")

// waiting stands in for a state that is not known yet.
var waiting = state{ID: "waiting", State: status.Paused}

// applied is the last state that a connector of this worker was given.
type applied struct {
	// changing is held during a change, which may wait for a drain.
	changing sync.Mutex
	// The rest is guarded by Fleet.mu.
	id string
	// joined is when it was first seen in its group.
	joined time.Time
	// local is what an operator has asked of this worker alone since, if anything.
	local state
}

// wanted needs f.mu. Until a connector is in its group it has nothing to read, as while its brokers are
// down or refuse its login, so it can wait for its state at no cost.
func (f *Fleet) wanted(name string) state {
	if s, known := f.board.states[name]; known {
		return s.current()
	}
	select {
	case <-f.loaded:
	default:
		if joined := f.appliedTo(name).joined; joined.IsZero() || time.Since(joined) < statePatience {
			return waiting
		}
	}
	return state{State: status.Running}
}

// appliedTo needs f.mu.
func (f *Fleet) appliedTo(name string) *applied {
	if f.states[name] == nil {
		f.states[name] = &applied{}
	}
	return f.states[name]
}

func (f *Fleet) initialState(_ *config.Config, c config.Connector) status.State {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, a := f.wanted(c.Name), f.appliedTo(c.Name)
	a.id, a.local = s.ID, state{}
	return s.State
}

// observe notes that a connector has joined its group, and adds to its status why it is not in the
// fleet's state. One that waits for that must not pass for paused. It needs f.mu.
func (f *Fleet) observe(c *status.Connector) {
	a := f.appliedTo(c.Name)
	if c.Joined && a.joined.IsZero() {
		a.joined = time.Now()
	}
	switch local := a.local; {
	case local.State != "" && local.State != f.wanted(c.Name).State:
		c.Notices = append(c.Notices, fmt.Sprintf("%s with --local since %s", Done(local.State), local.At.UTC().Format(time.RFC3339)))
	case local.State == "" && a.id == waiting.ID && c.State == status.Paused:
		c.State = status.Starting
		c.Troubles = append(c.Troubles, "fleet: it reads nothing until the fleet's topic says whether it is paused")
		c.Conclude()
	}
}

// adopt puts a board that was just read in force. It keeps and returns the pauses and stops that
// the board lacks, as it does once the topic has been made again.
func (f *Fleet) adopt(next *board) (lost map[string]state) {
	f.mu.Lock()
	lost = map[string]state{}
	for connector, s := range f.board.states {
		if _, kept := next.states[connector]; !kept && s.State != status.Running {
			lost[connector], next.states[connector] = s, s
		}
	}
	f.board = next
	f.mu.Unlock()
	f.markLoaded()
	f.applyStates()
	return lost
}

// applyStates starts each change that is due, apart from the others.
func (f *Fleet) applyStates() {
	connectors := f.worker.Config().Connectors
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range connectors {
		if a := f.appliedTo(c.Name); a.id != f.wanted(c.Name).ID && a.changing.TryLock() {
			f.tasks.Go(func() {
				defer a.changing.Unlock()
				_ = f.apply(c.Name, a, false) // what fails is still due next time
			})
		}
	}
}

// applyNow waits for a change that is under way, and then makes any that is due.
func (f *Fleet) applyNow(name string) error {
	a := f.beginChange(name)
	defer a.changing.Unlock()
	return f.apply(name, a, true)
}

// beginChange returns with the connector's changing held.
func (f *Fleet) beginChange(name string) *applied {
	f.mu.Lock()
	a := f.appliedTo(name)
	f.mu.Unlock()
	a.changing.Lock()
	return a
}

// apply needs a.changing. Unless it has just been asked for, a state does not undo a local pause
// or stop that came after it, as it would when the topic is read late or made again.
func (f *Fleet) apply(name string, a *applied, asked bool) error {
	f.mu.Lock()
	s, last := f.wanted(name), a.id
	if !asked && s.State == status.Running && s.At.Before(a.local.At) {
		a.id = s.ID
		f.mu.Unlock()
		return nil
	}
	f.mu.Unlock()
	err := SetLocalState(f.worker, name, s.State)
	if err != nil && !errors.Is(err, supervisor.ErrPausedInFile) {
		return err
	}
	if s.ID != "" && s.ID != last {
		f.log.Info("an operator has set the connector's state for the fleet", "connector", name, "state", s.State, "through", s.Through)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	a.id, a.local = s.ID, state{}
	return err
}

// SetOwnState is SetLocalState for a worker in a fleet.
func (f *Fleet) SetOwnState(name string, to status.State) error {
	a := f.beginChange(name)
	defer a.changing.Unlock()
	err := SetLocalState(f.worker, name, to)
	f.mu.Lock()
	if err == nil || errors.Is(err, supervisor.ErrPausedInFile) {
		a.local = state{State: to, At: time.Now()}
	}
	f.mu.Unlock()
	go func() { f.noteFailure(f.report(f.ctx)) }() // a local command must not wait for the topic
	return err
}

// SetLocalState makes a connector Running, Paused or Stopped on one worker.
func SetLocalState(worker *supervisor.Supervisor, name string, to status.State) error {
	switch to {
	case status.Paused:
		return worker.Pause(name)
	case status.Stopped:
		return worker.Stop(name)
	default:
		return worker.Resume(name)
	}
}

// SetState stores that a connector is Running, Paused or Stopped, and waits for each worker to follow.
func (f *Fleet) SetState(ctx context.Context, name string, to status.State) (status.Changed, error) {
	return f.store(ctx, name, state{State: to})
}

// StopFor stops a connector for a job of this worker's. If the worker dies before it sets another
// state, the connector goes back by itself to the one that it had.
func (f *Fleet) StopFor(ctx context.Context, name string, limit time.Duration) (status.Changed, error) {
	return f.store(ctx, name, state{State: status.Stopped, Until: time.Now().Add(limit), Then: f.StateOf(name)})
}

func (f *Fleet) store(ctx context.Context, name string, s state) (status.Changed, error) {
	c, err := f.Connector(name)
	if err != nil {
		return status.Changed{}, err
	}
	s.ID, s.Through, s.At = rand.Text(), f.self.Worker, time.Now()
	if err := f.write(context.WithoutCancel(ctx), f.message(stateKind, name, s)); err != nil {
		return status.Changed{}, fmt.Errorf("%w: %w; try again, or change each worker alone with --local", ErrNotStored, err)
	}
	changed := status.Changed{Workers: f.Ask(ctx, Command{Kind: applyState, Connector: name, State: s.State})}
	if count := unowned(c); count > 0 {
		changed.Notices = append(changed.Notices, unownedNotice(c, count))
	}
	return changed, nil
}

// StateOf returns what an operator has last asked a connector to be. A stop for a job does not count.
func (f *Fleet) StateOf(name string) status.State {
	s := f.stored(name)
	return cmp.Or(s.Then, s.State)
}

func (f *Fleet) stored(name string) state {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s, known := f.board.states[name]; known {
		return s.current()
	}
	return state{State: status.Running}
}
