package supervisor

import (
	"os"
	"reflect"
	"time"

	"github.com/holdfast-sink/holdfast/config"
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
	kafka := cfg.KafkaOf(settings)
	r := runInputs{settings: withoutLive(settings), kafka: kafka, shutdownTimeout: cfg.ShutdownTimeout, spool: cfg.Spool, kafkaCA: authorities(kafka.TLS)}
	if registry := kafka.SchemaRegistry; registry != nil {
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

// withoutLive clears the settings that a running connector takes up without a restart.
func withoutLive(settings config.Connector) config.Connector {
	settings.Paused, settings.MemoryLimit = false, 0
	return settings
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
