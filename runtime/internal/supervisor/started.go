package supervisor

// Started reports whether the worker has applied its config. It waits for no drain.
func (s *Supervisor) Started() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loaded != nil
}
