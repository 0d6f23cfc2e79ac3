package supervisor

import "slices"

// Pause stops a connector's reading. It keeps its partitions, and what it has
// read is still delivered.
func (s *Supervisor) Pause(name string) error { return s.setPaused(name, true) }

// Resume undoes Pause or Stop.
func (s *Supervisor) Resume(name string) error { return s.setPaused(name, false) }

func (s *Supervisor) setPaused(name string, paused bool) error {
	return s.change(name, func(c *connector) {
		if c.setPaused(paused); c.stopped {
			c.stopped = false
			s.relaunch(c)
		}
	})
}

// Stop drains a connector and takes it out of its group, until it is resumed.
func (s *Supervisor) Stop(name string) error {
	return s.change(name, func(c *connector) {
		c.stopped = true
		s.relaunch(c) // replaces the run with one that is already stopped, which also clears a failure
		stopped, _ := find(s.current(), name)
		<-stopped.done
	})
}

// Restart drains a connector and starts it again at once, failed or not, with its
// secrets read again. One that is paused or stopped stays so.
func (s *Supervisor) Restart(name string) error { return s.change(name, s.relaunch) }

func (s *Supervisor) change(name string, apply func(*connector)) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.running == nil || s.running.Err() != nil {
		return ErrNotRunning
	}
	c, err := find(s.current(), name)
	if err == nil {
		apply(c)
	}
	return err
}

func (s *Supervisor) relaunch(last *connector) {
	last.halt()
	connectors := slices.Clone(s.current())
	connectors[slices.Index(connectors, last)] = s.launch(last.origin, last, !last.stopped)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connectors = connectors
}
