package supervisor

import (
	"context"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/internal/version"
)

// Status reports on every connector.
func (s *Supervisor) Status() status.Worker {
	worker := status.Worker{ID: s.id, Version: version.String(), Started: s.started, Now: time.Now(), Connectors: []status.Connector{}}
	worker.Problems = Problems(s.Config())
	for _, c := range s.current() {
		worker.Connectors = append(worker.Connectors, s.report(c, c.latest().Status()))
	}
	if disk := s.spool.Load(); disk != nil {
		used, limit := disk.Usage()
		worker.Spool = &status.Spool{UsedBytes: used, LimitBytes: limit}
	}
	return worker
}

// StatusOf reports on one connector.
func (s *Supervisor) StatusOf(name string) (status.Connector, error) {
	c, err := find(s.current(), name)
	if err != nil {
		return status.Connector{}, err
	}
	return s.report(c, c.latest().Status()), nil
}

// Why is StatusOf, with the details that are slow to gather.
func (s *Supervisor) Why(ctx context.Context, name string) (status.Why, error) {
	c, err := find(s.current(), name)
	if err != nil {
		return status.Why{}, err
	}
	why := c.latest().Why(ctx)
	why.Connector, why.Now = s.report(c, why.Connector), time.Now()
	return why, nil
}

// report adds to a pipeline's status what outlasts the pipeline.
func (s *Supervisor) report(c *connector, current status.Connector) status.Connector {
	current = c.withFailure(current)
	c.lag.addTo(&current)
	current.Conclude()
	return current
}
