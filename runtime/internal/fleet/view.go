package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/supervisor"
)

// view is the fleet at one moment. This worker's own report in it is new, and has all its texts.
type view struct {
	now    time.Time
	peers  map[string]*peer
	names  []string // of the peers, in order
	states map[string]state
	fault  error
	// unread says that the topic has never been read, so other workers may exist.
	unread bool
}

func (f *Fleet) view() view {
	own := f.own()
	f.mu.Lock()
	defer f.mu.Unlock()
	v := view{now: own.Status.Now, peers: maps.Clone(f.board.peers), states: maps.Clone(f.board.states), fault: f.fault(own.Status.Now)}
	v.unread = f.board.since.IsZero()
	v.peers[f.self.Worker] = &peer{report: own, made: v.now}
	v.names = slices.Sorted(maps.Keys(v.peers))
	return v
}

// Local returns this worker's own connectors, with the fleet's list of workers.
func (f *Fleet) Local() status.Worker { return f.local(f.view()) }

func (f *Fleet) local(v view) status.Worker {
	w := v.peers[f.self.Worker].Status
	w.Fleet = &status.Fleet{Name: f.settings.Name, Topic: f.topic, Self: f.self.Worker}
	if v.fault != nil {
		w.Fleet.Error = v.fault.Error()
	}
	for _, name := range v.names {
		p := v.peers[name]
		w.Fleet.Workers = append(w.Fleet.Workers, status.Member{
			Worker: name, Version: p.Status.Version, Started: p.onOurClock(p.Status.Started), Admin: p.Admin,
			AgeSeconds: v.age(p), Silent: p.silent(v.now), Spool: p.Status.Spool, Problems: p.problems(v.now),
		})
	}
	for _, name := range f.connectorNames(v) {
		if len(v.differences(name)) > 0 {
			w.Fleet.Differing = append(w.Fleet.Differing, name)
		}
	}
	return w
}

// Status speaks for every worker.
func (f *Fleet) Status() status.Worker {
	v := f.view()
	w := f.local(v)
	w.Connectors = f.connectors(v)
	return w
}

// Connector is one connector of Status.
func (f *Fleet) Connector(name string) (status.Connector, error) {
	v := f.view()
	if !slices.Contains(f.connectorNames(v), name) {
		return status.Connector{}, fmt.Errorf("%w: %q", supervisor.ErrUnknownConnector, name)
	}
	return f.connector(v, name), nil
}

// Why adds this worker's hot keys, and the owners of the partitions that no report has.
func (f *Fleet) Why(ctx context.Context, name string) (status.Why, error) {
	why, _ := f.worker.Why(ctx, name) // only other workers may have the connector
	c, err := f.Connector(name)
	why.Connector, why.Now = c, time.Now()
	reported := map[place]bool{}
	for _, p := range c.Partitions {
		reported[place{p.Topic, p.Partition}] = true
	}
	why.Elsewhere = slices.DeleteFunc(why.Elsewhere, func(o status.Owner) bool { return reported[place{o.Topic, o.Partition}] })
	return why, err
}

// connectorNames has this worker's first, in the order of its config.
func (f *Fleet) connectorNames(v view) (names []string) {
	seen := map[string]bool{}
	for _, worker := range append([]string{f.self.Worker}, v.names...) {
		for i := range v.peers[worker].Status.Connectors {
			if name := v.peers[worker].Status.Connectors[i].Name; !seen[name] {
				seen[name], names = true, append(names, name)
			}
		}
	}
	return names
}

func (f *Fleet) connectors(v view) []status.Connector {
	all := []status.Connector{}
	for _, name := range f.connectorNames(v) {
		all = append(all, f.connector(v, name))
	}
	return all
}

func (f *Fleet) connector(v view, name string) status.Connector {
	var tasks []status.Task
	for _, worker := range v.names {
		p := v.peers[worker]
		if c := p.connector(name); c != nil {
			tasks = append(tasks, status.Task{Worker: worker, AgeSeconds: v.age(p), Silent: p.silent(v.now), Connector: p.aged(*c, v.age(p))})
		}
	}
	c := sum(tasks, f.worker.GroupLag(name))
	c.Differences = v.differences(name)
	if s := v.states[name].current(); s.Then != "" && s.Then != status.Stopped {
		c.Notices = append(c.Notices, fmt.Sprintf("stopped for a move of its offsets through %s, until %s at the latest", s.Through, s.Until.UTC().Format(time.RFC3339)))
	} else if s.State == status.Paused || s.State == status.Stopped {
		c.Notices = append(c.Notices, fmt.Sprintf("%s for the whole fleet since %s; holdfast resume %s ends that", s.State, s.At.UTC().Format(time.RFC3339), name))
	}
	return c
}

func (v view) age(p *peer) float64 { return max(v.now.Sub(p.made), 0).Seconds() }

func (p *peer) connector(name string) *status.Connector {
	for i := range p.Status.Connectors {
		if p.Status.Connectors[i].Name == name {
			return &p.Status.Connectors[i]
		}
	}
	return nil
}

// onOurClock corrects a time in the report, if the two clocks differ by more than a write can take.
func (p *peer) onOurClock(t time.Time) time.Time {
	if skew := p.made.Sub(p.Status.Now); !t.IsZero() && skew.Abs() > time.Second {
		return t.Add(skew)
	}
	return t
}

// aged returns a connector of the report with its lags as old as they are by now, and its times on this worker's clock.
func (p *peer) aged(c status.Connector, seconds float64) status.Connector {
	older := func(age *float64) *float64 {
		if age == nil {
			return nil
		}
		return new(*age + seconds)
	}
	c.LagAgeSeconds = older(c.LagAgeSeconds)
	c.Partitions = changed(c.Partitions, func(part *status.Partition) { part.LagAgeSeconds = older(part.LagAgeSeconds) })
	c.Instances = changed(c.Instances, func(i *status.Instance) { i.LastExitTime = p.onOurClock(i.LastExitTime) })
	c.RecentDeadLetters = changed(c.RecentDeadLetters, func(l *status.DeadLetter) { l.Time = p.onOurClock(l.Time) })
	if c.Failure != nil {
		c.Failure = new(*c.Failure)
		c.Failure.Since, c.Failure.NextAttempt = p.onOurClock(c.Failure.Since), p.onOurClock(c.Failure.NextAttempt)
	}
	c.Conclude()
	return c
}

// differences compares a connector's config between the workers that are not silent.
func (v view) differences(name string) (sentences []string) {
	var having, lacking []string
	keys, anywhere := map[string]bool{}, false
	for _, worker := range v.names {
		switch p := v.peers[worker]; {
		case p.silent(v.now) || len(p.Status.Connectors) == 0: // the latter is still starting
		case p.connector(name) == nil:
			lacking = append(lacking, worker)
		case len(p.Digests[name]) == 0:
			anywhere = true
		default:
			having, anywhere = append(having, worker), true
			for key := range p.Digests[name] {
				keys[key] = true
			}
		}
	}
	if len(lacking) > 0 && anywhere {
		sentences = append(sentences, "it is not in the config of "+strings.Join(lacking, ", "))
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if camps := v.camps(having, name, key); len(camps) > 1 {
			sentences = append(sentences, fmt.Sprintf("%s differs: one way on %s", key, strings.Join(camps, "; another on ")))
		}
	}
	return sentences
}

// camps lists together the workers that agree on one key of a connector.
func (v view) camps(workers []string, name, key string) (camps []string) {
	var digests []string
	for _, worker := range workers {
		digest, set := v.peers[worker].Digests[name][key]
		if at := slices.Index(digests, digest); set && digest == "" {
			continue
		} else if at >= 0 {
			camps[at] += ", " + worker
		} else {
			digests, camps = append(digests, digest), append(camps, worker)
		}
	}
	return camps
}
