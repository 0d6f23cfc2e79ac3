package supervisor

import (
	"log/slog"
	"os"

	"github.com/holdfast-sink/holdfast/config"
)

// Logger returns the worker's logger.
func (s Setup) Logger(cfg config.Log) *slog.Logger {
	if s.Log != nil {
		return s.Log
	}
	var level slog.Level
	_ = level.UnmarshalText([]byte(cfg.Level)) // the config allows only levels that parse
	settings := &slog.HandlerOptions{Level: level}
	if cfg.Format == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, settings))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, settings))
}
