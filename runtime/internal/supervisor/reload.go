package supervisor

import (
	"cmp"
	"context"
	"os"
	"reflect"
	"time"

	"github.com/holdfast-sink/holdfast/config"
	"github.com/holdfast-sink/holdfast/internal/origin"
	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/spool"
)

// runInputs is everything that a connector's run depends on. A reload restarts the connector if any
// of it changes.
type runInputs struct {
	settings        config.Connector
	kafka           config.Kafka
	shutdownTimeout time.Duration
	spool           *config.Spool
	// The contents of the CA files, which a connector reads only when it starts.
	kafkaCA, registryCA string
	plugin              string
	binary              os.FileInfo // nil for a sink in this process
}

func (s *Supervisor) runInputsOf(cfg *config.Config, settings config.Connector) runInputs {
	r := runInputs{settings: settings, kafka: cfg.Kafka, shutdownTimeout: cfg.ShutdownTimeout, spool: cfg.Spool, kafkaCA: authorities(cfg.Kafka.TLS)}
	if registry := cfg.Kafka.SchemaRegistry; registry != nil {
		r.registryCA = authorities(registry.TLS)
	}
	if _, inProcess := s.Sinks[settings.Sink.Plugin]; !inProcess {
		if source, err := s.Source(cfg, settings.Sink.Plugin); err == nil {
			r.plugin = source.String()
			r.binary, _ = os.Stat(r.plugin)
		}
	}
	return r
}

func authorities(settings *config.TLS) string {
	if settings == nil || settings.CAFile == "" {
		return ""
	}
	pem, _ := os.ReadFile(settings.CAFile) // checkCertificates reports a file that cannot be read
	return string(pem)
}

func (r runInputs) same(other runInputs) bool {
	a, b := r.binary, other.binary
	r.binary, other.binary = nil, nil
	return SameBinary(a, b) && reflect.DeepEqual(r, other)
}

// SameBinary reports whether a plugin's file is unchanged. nil stands for no file.
func SameBinary(a, b os.FileInfo) bool {
	return a == nil && b == nil || os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// Reload reads the config file again and applies it. If the file has any
// problem, nothing changes.
func (s *Supervisor) Reload(ctx context.Context) (status.Reloaded, error) {
	// The file is read under the lock, so that an older reading is never applied after a newer.
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.running == nil || s.running.Err() != nil {
		return status.Reloaded{}, ErrNotRunning
	}
	cfg, err := s.Load(ctx, origin.File(s.Config()))
	if err != nil {
		s.Log.Error("reload refused; nothing has changed", "error", err)
		return status.Reloaded{}, err
	}
	needRestart := keepFixed(s.Config(), cfg)
	result := s.apply(cfg)
	result.NeedRestart = needRestart
	s.Log.Info("config reloaded", "added", result.Added, "restarted", result.Restarted, "removed", result.Removed)
	if len(result.NeedRestart) > 0 {
		s.Log.Warn("some changes take effect only when the worker restarts", "keys", result.NeedRestart)
	}
	return result, nil
}

// apply puts a config that has been checked into force, wherever it came from.
// Connectors that changed drain and restart. It needs s.changing.
func (s *Supervisor) apply(cfg *config.Config) status.Reloaded {
	before := s.current()
	result := status.Reloaded{Added: []string{}, Restarted: []string{}, Removed: []string{}, Unchanged: []string{}}
	after := make([]*connector, len(cfg.Connectors))
	kept := map[*connector]bool{}
	for i, settings := range cfg.Connectors {
		last, err := find(before, settings.Name)
		switch {
		case err != nil:
			after[i], result.Added = s.newcomer(cfg, settings), append(result.Added, settings.Name)
		case last.inputs().same(s.runInputsOf(cfg, settings)):
			after[i], kept[last], result.Unchanged = last, true, append(result.Unchanged, settings.Name)
		default:
			after[i], result.Restarted = last, append(result.Restarted, settings.Name)
		}
	}
	for _, c := range before {
		if _, err := find(after, c.name); err != nil {
			result.Removed = append(result.Removed, c.name)
		}
		if !kept[c] {
			c.stop()
		}
	}
	for _, c := range before {
		if !kept[c] {
			<-c.done
		}
	}
	if len(kept) == 0 { // a change to the spool keeps none, so two spools are never in use at once
		s.openSpool(cfg.Spool)
	}
	for i, c := range after {
		if kept[c] {
			c.adopt(place{cfg, i})
		} else {
			after[i] = s.launch(place{cfg, i}, c, false)
		}
	}
	s.publish(cfg, after)
	return result
}

// newcomer stands for the last run of a connector that has had none.
func (s *Supervisor) newcomer(cfg *config.Config, settings config.Connector) *connector {
	if s.Initial == nil {
		return &connector{}
	}
	state := s.Initial(cfg, settings)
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
