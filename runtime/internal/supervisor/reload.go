package supervisor

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/spool"
)

// Reload reads the config again, applies it, and waits for the drains that this takes. If the
// main file has any problem, nothing changes. A fault in an included file stays within it.
func (s *Supervisor) Reload(ctx context.Context) (status.Reloaded, error) {
	finish, err := s.BeginReload(ctx)
	if err != nil {
		return status.Reloaded{}, err
	}
	return finish(), nil
}

// BeginReload is Reload up to the wait, which it leaves to finish.
func (s *Supervisor) BeginReload(ctx context.Context) (finish func() status.Reloaded, err error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if err := s.locked(func() error { return nil }); err != nil {
		return nil, err
	}
	s.mu.Lock()
	inForce := s.loaded // a connector that is kept reads its secrets again from there
	s.mu.Unlock()
	cfg, err := s.load(ctx, origin.File(inForce), inForce, s.isRunningAs)
	if err != nil {
		s.Log.Error("reload refused; nothing has changed", "error", err)
		return nil, err
	}
	needRestart := keepFixed(inForce, cfg)
	var (
		result status.Reloaded
		drains []*succession
	)
	if err := s.locked(func() error { result, drains = s.apply(cfg); return nil }); err != nil {
		return nil, err
	}
	result.NeedRestart = needRestart
	for _, warning := range origin.Warnings(cfg) {
		result.Warnings = append(result.Warnings, status.Problem(warning))
	}
	return func() status.Reloaded {
		for _, drain := range drains {
			<-drain.done
		}
		s.Log.Info("config reloaded", "added", result.Added, "restarted", result.Restarted, "removed", result.Removed)
		if len(needRestart) > 0 {
			s.Log.Warn("some changes take effect only when the worker restarts", "keys", needRestart)
		}
		return result
	}, nil
}

// isRunningAs reports whether a connector has been started with just these settings, and this plugin.
func (s *Supervisor) isRunningAs(cfg *config.Config, settings config.Connector) bool {
	c, err := find(s.current(), settings.Name)
	return err == nil && c.refusal == nil && c.inputs().same(s.runInputsOf(cfg, settings))
}

// apply puts a config that has been admitted into force. Each connector that has changed drains
// and restarts at its own pace. It needs s.changing.
func (s *Supervisor) apply(cfg *config.Config) (result status.Reloaded, drains []*succession) {
	result = status.Reloaded{Added: []string{}, Restarted: []string{}, Removed: []string{}, Unchanged: []string{}, Problems: Problems(cfg)}
	before := s.current()
	respool := before == nil || !reflect.DeepEqual(s.Config().Spool, cfg.Spool)
	after := make([]*connector, len(cfg.Connectors))
	for i, settings := range cfg.Connectors {
		at := place{cfg, i}
		last, _ := find(before, settings.Name)
		if s.classify(last, at, &result) || respool && last != nil {
			drains = append(drains, s.replace(last, &at, at.home().Kept))
		}
		after[i] = last
	}
	for _, c := range before {
		if slices.Contains(after, c) {
			continue
		}
		if !c.removed() {
			result.Removed, drains = append(result.Removed, c.name), append(drains, s.replace(c, nil, false))
		}
		after = append(after, c) // it is shown until it has drained
	}
	if respool {
		for _, c := range before {
			<-c.done // all are draining, so that two spools are never in use at once
		}
		s.openSpool(cfg.Spool)
	}
	for i, c := range after[:len(cfg.Connectors)] {
		if at := (place{cfg, i}); c == nil {
			after[i] = s.launch(at, s.newcomer(at), false)
		} else if c.next == nil {
			c.adopt(at)
		}
	}
	s.publish(cfg, after)
	s.logFaults(cfg)
	return result, drains
}

// classify lists a connector in a reload's result, and reports whether its last run, which may be nil, must be replaced.
func (s *Supervisor) classify(last *connector, at place, result *status.Reloaded) (replace bool) {
	name := at.settings().Name
	list, ending := &result.Unchanged, last != nil && last.next != nil
	switch home := at.home(); {
	case len(home.Faults) > 0:
		list = &result.Refused
		replace = last != nil && !home.Kept && (last.refusal == nil || last.refusal.Error() != at.refusal().Error())
	case last == nil || last.removed() || last.refusal != nil && !ending:
		list, replace = &result.Added, last != nil
	case !s.comingInputs(last).same(s.runInputsOf(at.cfg, at.settings())):
		list, replace = &result.Restarted, true
	}
	*list = append(*list, name)
	if ending && !replace { // its next run takes this config, but the reload need not wait for it
		last.next.origin = &at
	}
	return replace
}

// comingInputs are those of a connector's run or, if that is ending, of its next.
func (s *Supervisor) comingInputs(c *connector) runInputs {
	if c.next != nil {
		return s.runInputsOf(c.next.origin.cfg, c.next.origin.settings())
	}
	return c.inputs()
}

// newcomer stands for the last run of a connector that has had none.
func (s *Supervisor) newcomer(at place) *connector {
	if s.Initial == nil {
		return &connector{}
	}
	state := s.Initial(at.cfg, at.settings())
	return &connector{paused: state == status.Paused, stopped: state == status.Stopped}
}

// keepFixed puts back the settings that a running worker cannot change, and
// names those that differed.
func keepFixed(old, next *config.Config) []string {
	differing := []string{}
	if old.Admin.Listen != next.Admin.Listen {
		differing = append(differing, "admin.listen")
	}
	if !reflect.DeepEqual(old.Admin.TLS, next.Admin.TLS) {
		differing = append(differing, "admin.tls")
	}
	if old.Log != next.Log {
		differing = append(differing, "log")
	}
	if !reflect.DeepEqual(old.Fleet, next.Fleet) {
		differing = append(differing, "fleet")
	}
	next.Admin.Listen, next.Admin.TLS, next.Log, next.Fleet = old.Admin.Listen, old.Admin.TLS, old.Log, old.Fleet
	return differing
}

// openSpool takes a folder that is of no use for an outage, which the connectors report once they need it.
func (s *Supervisor) openSpool(settings *config.Spool) {
	var disk *spool.Disk
	if settings != nil {
		disk = spool.New(settings.Dir, int64(settings.Limit))
		if err := cmp.Or(disk.Prepare(), spool.Inspect(settings.Dir, int64(settings.Limit))); err != nil {
			s.Log.Warn("check the spool's folder", "error", err)
		}
	}
	s.spool.Store(disk)
}
