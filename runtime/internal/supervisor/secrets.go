package supervisor

import (
	"slices"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/origin"
)

// place is a connector in a config, as that was loaded.
type place struct {
	cfg   *config.Config
	index int
}

// reread returns the connector's inputs with its ${file:PATH} secrets as they
// are now. With an error, it returns those that are in force.
func (c *connector) reread() (runInputs, error) {
	c.mu.Lock()
	from := c.origin
	c.mu.Unlock()
	read, err := origin.Reread(from.cfg, from.index)
	if err != nil {
		return c.inputs(), err
	}
	cfg := read.(*config.Config)
	c.worker.keepSecrets(from, cfg)
	return c.worker.runInputsOf(cfg, cfg.Connectors[from.index]), nil
}

// keepSecrets puts a connector's new secrets in the config that is in force, from which the admin
// server reaches Kafka. It does nothing if a reload has replaced that config meanwhile.
func (s *Supervisor) keepSecrets(from place, read *config.Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loaded == from.cfg && read != from.cfg {
		cfg := *s.cfg
		cfg.Kafka, cfg.Connectors = read.Kafka, slices.Clone(cfg.Connectors)
		cfg.Connectors[from.index] = read.Connectors[from.index]
		s.cfg = &cfg
	}
}
