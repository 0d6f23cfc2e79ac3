package fleet

import (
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

// statePatience is how long connectors wait for the topic, in case it says that they are paused.
const statePatience = 10 * time.Second

// ErrNotStored means that a state could not be written to the topic.
var ErrNotStored = errors.New("the fleet's topic did not confirm the change")

// waiting stands in for a state that is not known yet.
var waiting = state{ID: "waiting", State: status.Paused}

// applied is the last state that a connector of this worker was given.
type applied struct {
	// changing is held during a change, which may wait for a drain.
	changing sync.Mutex
	// id is guarded by Fleet.mu.
	id string
}

// wanted needs f.mu. While the brokers are down, a connector that uses them has nothing to read,
// so it can wait for its state at no cost. One with its own Kafka settings may have.
func (f *Fleet) wanted(c config.Connector) state {
	if s, known := f.board.states[c.Name]; known {
		return s.current()
	}
	select {
	case <-f.loaded:
	default:
		if c.Kafka == nil || time.Since(f.started) < statePatience {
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
	s := f.wanted(c)
	f.appliedTo(c.Name).id = s.ID
	return s.State
}

// showWaiting keeps a connector that waits for its state from passing for one that an operator has paused. It needs f.mu.
func (f *Fleet) showWaiting(c *status.Connector) {
	if f.appliedTo(c.Name).id == waiting.ID && c.State == status.Paused {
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
		if a := f.appliedTo(c.Name); a.id != f.wanted(c).ID && a.changing.TryLock() {
			f.tasks.Go(func() {
				defer a.changing.Unlock()
				_ = f.apply(c, a) // what fails is still due next time
			})
		}
	}
}

// applyNow waits for a change that is under way, and then makes any that is due.
func (f *Fleet) applyNow(name string) error {
	f.mu.Lock()
	a := f.appliedTo(name)
	f.mu.Unlock()
	a.changing.Lock()
	defer a.changing.Unlock()
	return f.apply(config.Connector{Name: name}, a)
}

// apply needs a.changing.
func (f *Fleet) apply(c config.Connector, a *applied) error {
	f.mu.Lock()
	s, last := f.wanted(c), a.id
	f.mu.Unlock()
	err := SetLocalState(f.worker, c.Name, s.State)
	if err != nil && !errors.Is(err, supervisor.ErrPausedInFile) {
		return err
	}
	if s.ID != "" && s.ID != last {
		f.log.Info("an operator has set the connector's state for the fleet", "connector", c.Name, "state", s.State, "through", s.Through)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	a.id = s.ID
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

// StateOf returns what an operator has last asked a connector to be.
func (f *Fleet) StateOf(name string) status.State {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s, known := f.board.states[name]; known {
		return s.current().State
	}
	return status.Running
}
