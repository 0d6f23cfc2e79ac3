package supervisor

import (
	"fmt"
	"slices"

	"github.com/holdfast-sink/holdfast/internal/status"
)

// Pause stops a connector's reading. It keeps its partitions, and what it has
// read is still delivered.
func (s *Supervisor) Pause(name string) error {
	return s.change(name, func(c *connector) (*succession, error) { return s.setPaused(c, true), nil })
}

// Resume undoes Pause or Stop. If the config pauses the connector too, it stays paused, and
// the error is ErrPausedInFile.
func (s *Supervisor) Resume(name string) error {
	return s.change(name, func(c *connector) (*succession, error) {
		next := s.setPaused(c, false)
		if c.coming().settings().Paused {
			return next, fmt.Errorf("connector %s stays paused: %w", name, ErrPausedInFile)
		}
		return next, nil
	})
}

func (s *Supervisor) setPaused(c *connector, paused bool) *succession {
	if c.setPaused(paused); !c.stopped {
		return nil
	}
	c.stopped, c.suspended = false, false
	return s.replace(c, c.coming(), true)
}

// Stop drains a connector and takes it out of its group, until it is resumed.
func (s *Supervisor) Stop(name string) error { return s.stop(name, false) }

// Suspend is Stop for the time of a job. StateAsked goes on giving the state to return to, until someone sets another.
func (s *Supervisor) Suspend(name string) error { return s.stop(name, true) }

func (s *Supervisor) stop(name string, forJob bool) error {
	return s.change(name, func(c *connector) (*succession, error) {
		if c.stopped {
			c.suspended = c.suspended && forJob
			return c.next, nil
		}
		c.stopped, c.suspended = true, forJob
		return s.replace(c, c.coming(), false), nil // by a run that is already stopped, which also clears a failure
	})
}

// Restart drains a connector and starts it again at once, failed or not, with its
// secrets read again. One that is paused or stopped stays so.
func (s *Supervisor) Restart(name string) error {
	return s.change(name, func(c *connector) (*succession, error) {
		if refusal := c.coming().refusal(); refusal != nil {
			return nil, fmt.Errorf("connector %s: %w", name, refusal)
		}
		return s.replace(c, c.coming(), true), nil
	})
}

// StateAsked returns the state that an operator last gave a connector: Running, Paused or Stopped.
func (s *Supervisor) StateAsked(name string) status.State {
	s.changing.Lock()
	defer s.changing.Unlock()
	switch c, err := find(s.current(), name); {
	case err != nil: // an unknown connector has been asked nothing
	case c.stopped && !c.suspended:
		return status.Stopped
	case c.paused:
		return status.Paused
	}
	return status.Running
}

// change begins a change under the lock, and waits without the lock for the drain that it may need.
func (s *Supervisor) change(name string, begin func(*connector) (*succession, error)) error {
	var next *succession
	err := s.locked(func() error {
		c, err := find(s.current(), name)
		if err == nil && c.removed() {
			_, err = find(nil, name)
		}
		if err == nil {
			next, err = begin(c)
		}
		return err
	})
	if next != nil {
		<-next.done
	}
	return err
}

// locked runs change with s.changing, unless the worker is not running.
func (s *Supervisor) locked(change func() error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.running == nil || s.running.Err() != nil {
		return ErrNotRunning
	}
	return change()
}

// succession is what follows a run that is draining. Changes that come during the drain alter
// it, so the next run starts as the last of them asked. Supervisor.changing guards it.
type succession struct {
	// origin is nil if the connector has been removed.
	origin *place
	reread bool
	// done is closed once the next run has taken the place of the last.
	done chan struct{}
}

func (c *connector) removed() bool { return c.next != nil && c.next.origin == nil }

// coming returns the config that the connector's next run would have.
func (c *connector) coming() *place {
	if c.next != nil {
		return c.next.origin
	}
	return new(c.place())
}

// replace tells a run to drain, and has another follow it. It needs s.changing.
func (s *Supervisor) replace(last *connector, origin *place, reread bool) *succession {
	if last.next == nil {
		last.next = &succession{done: make(chan struct{})}
		last.stop()
		go s.succeed(last, last.next)
	}
	last.next.origin, last.next.reread = origin, reread
	return last.next
}

func (s *Supervisor) succeed(last *connector, next *succession) {
	defer close(next.done)
	<-last.done
	ended := last
	_ = s.locked(func() error { // a worker that is stopping needs no next run
		connectors := slices.Clone(s.current())
		at := slices.Index(connectors, last)
		if next.origin == nil {
			connectors = slices.Delete(connectors, at, at+1)
		} else if connectors[at] = s.launch(*next.origin, last, next.reread && !last.stopped); last.stopped {
			ended = connectors[at]
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.connectors = connectors
		s.noteFailure()
		return nil
	})
	<-ended.done
}
