package supervisor

import "github.com/holdfast-sink/holdfast/internal/status"

// StateAsked returns the state that an operator last gave a connector: Running, Paused or Stopped.
func (s *Supervisor) StateAsked(name string) status.State {
	state := status.Running
	_ = s.change(name, func(c *connector) { // an unknown connector has been asked nothing
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.stopped {
			state = status.Stopped
		} else if c.paused {
			state = status.Paused
		}
	})
	return state
}
