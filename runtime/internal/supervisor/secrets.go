package supervisor

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/internal/status"
)

// place is a connector in a config, as that was loaded.
type place struct {
	cfg   *config.Config
	index int
}

func (p place) settings() config.Connector { return p.cfg.Connectors[p.index] }
func (p place) home() origin.Home          { return origin.HomeOf(p.cfg, p.index) }
func (p place) memory() int64              { return int64(p.cfg.MemoryOf(p.settings())) }

// refusal returns the fault that keeps the connector from starting, if there is one.
func (p place) refusal() error {
	if home := p.home(); home.Refused() {
		return fmt.Errorf("%w: %s", ErrNotStarted, summary(home.Faults))
	}
	return nil
}

// secretsInterval is how often a connector that is stuck looks for a new secret.
const secretsInterval = 5 * time.Second

// read returns the config with the connector's ${file:PATH} secrets as they are now.
func (p place) read() (*config.Config, error) {
	cfg, err := origin.Reread(p.cfg, p.index)
	if err != nil {
		return nil, err
	}
	return cfg.(*config.Config), nil
}

// RereadKafka returns the worker's own Kafka settings with their secrets as they are now or, if
// those cannot be read, as they were.
func (s *Supervisor) RereadKafka() config.Kafka {
	s.mu.Lock()
	loaded, inForce := cmp.Or(s.loaded, s.cfg), s.cfg
	s.mu.Unlock()
	if cfg, err := (place{loaded, origin.NoConnector}).read(); err == nil {
		return cfg.Kafka
	}
	return inForce.Kafka
}

func (c *connector) place() place {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.origin
}

// reread returns the inputs for the next attempt or, with an error, those that are in force.
func (c *connector) reread() (runInputs, error) {
	from := c.place()
	cfg, err := from.read()
	if err != nil {
		return c.inputs(), err
	}
	c.worker.keepSecrets(from, cfg)
	return c.worker.runInputsOf(cfg, cfg.Connectors[from.index]), nil
}

func (c *connector) hasNewSecret() bool {
	from, inForce := c.place(), c.inputs()
	cfg, err := from.read()
	if err != nil {
		return false
	}
	settings := cfg.Connectors[from.index]
	return !reflect.DeepEqual(cfg.KafkaOf(settings), inForce.kafka) || !reflect.DeepEqual(withoutLive(settings), inForce.settings)
}

// mayNeedNewSecret reports whether an attempt is stuck without having failed, as it is with a sink
// that retries a refused password. One that has found a log gone may hold the only copy of
// some records, which a restart would drop.
func mayNeedNewSecret(first, now status.Connector) bool {
	stuck := now.State == status.Starting || now.Condition == status.Joining || now.Condition == status.Stalled || now.Condition == status.Holding
	return stuck && now.Totals.LogGone == first.Totals.LogGone
}

// keepSecrets puts a connector's new secrets in the config that is in force, from which the admin
// server reaches Kafka. It does nothing if a reload has replaced that config meanwhile.
func (s *Supervisor) keepSecrets(from place, read *config.Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loaded != from.cfg {
		return
	}
	cfg := *s.cfg
	cfg.Kafka, cfg.Connectors = read.Kafka, slices.Clone(cfg.Connectors)
	if cfg.Connectors[from.index] = read.Connectors[from.index]; !reflect.DeepEqual(&cfg, s.cfg) {
		s.cfg = &cfg
	}
}
