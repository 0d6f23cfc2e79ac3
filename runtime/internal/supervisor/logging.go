package supervisor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/config"
)

// A worker has the root logger, and under it one for each connector.
const (
	RootLogger       = "root"
	connectorLoggers = "connector."
)

// ErrUnknownLevel is the error of [Supervisor.SetLogLevel] for a level that Log4j does not have.
var ErrUnknownLevel = errors.New("the level must be TRACE, DEBUG, INFO, WARN, ERROR, FATAL, ALL or OFF")

// log4jLevels are the words that Connect's tools send.
var log4jLevels = map[string]slog.Level{
	"ALL": slog.LevelDebug, "TRACE": slog.LevelDebug, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo,
	"WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError, "OFF": math.MaxInt,
}

// LogLevel is a logger's level, in the shape that Connect gives it.
type LogLevel struct {
	Level string `json:"level"`
	// LastModified is in milliseconds since 1970, and nil while the level is the config's.
	LastModified *int64 `json:"last_modified"`
}

// Logger returns the worker's logger.
func (s Setup) Logger(cfg config.Log) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(cfg.Level)) // the config allows only levels that parse
	settings := &slog.HandlerOptions{Level: level}
	handler := &levelHandler{set: &setLevels{}}
	handler.set.byLogger.Store(&map[string]LogLevel{})
	switch {
	case s.Log != nil:
		handler.Handler = s.Log.Handler()
	case cfg.Format == "json":
		handler.Handler = slog.NewJSONHandler(os.Stderr, settings)
	default:
		handler.Handler = slog.NewTextHandler(os.Stderr, settings)
	}
	return slog.New(handler)
}

// setLevels are those that an operator has set. A change replaces the map, so logging takes no lock.
type setLevels struct {
	changing sync.Mutex
	byLogger atomic.Pointer[map[string]LogLevel]
}

func (s *setLevels) of(logger string) (level LogLevel, isSet bool) {
	levels := *s.byLogger.Load()
	if level, isSet = levels[logger]; !isSet {
		level, isSet = levels[RootLogger]
	}
	return level, isSet
}

// levelHandler puts the levels that an operator has set before its handler's own.
type levelHandler struct {
	slog.Handler
	set *setLevels
	// logger is empty until the attribute "connector" is added.
	logger string
}

func (h *levelHandler) Enabled(ctx context.Context, level slog.Level) bool {
	if least, isSet := h.set.of(h.logger); isSet {
		return level >= log4jLevels[least.Level]
	}
	return h.Handler.Enabled(ctx, level)
}

func (h *levelHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	derived := &levelHandler{h.Handler.WithAttrs(attrs), h.set, h.logger}
	for _, attr := range attrs {
		if attr.Key == "connector" {
			derived.logger = connectorLoggers + attr.Value.String()
		}
	}
	return derived
}

func (h *levelHandler) WithGroup(name string) slog.Handler {
	return &levelHandler{h.Handler.WithGroup(name), h.set, h.logger}
}

func (h *levelHandler) levelOf(logger string) LogLevel {
	if level, isSet := h.set.of(logger); isSet {
		return level
	}
	for _, word := range []string{"DEBUG", "INFO", "WARN", "ERROR"} {
		if h.Handler.Enabled(context.Background(), log4jLevels[word]) {
			return LogLevel{Level: word}
		}
	}
	return LogLevel{Level: "OFF"}
}

func (s *Supervisor) levels() *levelHandler { return s.Log.Handler().(*levelHandler) }

// LogLevels returns every logger's level.
func (s *Supervisor) LogLevels() map[string]LogLevel {
	all := map[string]LogLevel{RootLogger: s.levels().levelOf(RootLogger)}
	for _, c := range s.Config().Connectors {
		all[connectorLoggers+c.Name] = s.levels().levelOf(connectorLoggers + c.Name)
	}
	return all
}

// SetLogLevel sets a logger's level until the process ends, and returns the loggers that it has
// changed. Setting the root's sets them all. The name of a Java logger changes none and is no error,
// as Connect's tools set those unasked.
func (s *Supervisor) SetLogLevel(logger, level string) (changed []string, err error) {
	level = strings.ToUpper(strings.TrimSpace(level))
	if _, known := log4jLevels[level]; !known {
		return nil, ErrUnknownLevel
	}
	set := s.levels().set
	set.changing.Lock()
	defer set.changing.Unlock()
	all, next := s.LogLevels(), maps.Clone(*set.byLogger.Load())
	switch _, exists := all[logger]; {
	case strings.EqualFold(logger, RootLogger):
		logger, changed = RootLogger, slices.Sorted(maps.Keys(all))
		clear(next)
	case exists:
		changed = []string{logger}
	case strings.HasPrefix(logger, connectorLoggers):
		return nil, fmt.Errorf("%w: %.200q", ErrUnknownConnector, strings.TrimPrefix(logger, connectorLoggers))
	default:
		return []string{}, nil
	}
	s.Log.Info("setting a log level", "logger", logger, "to", level)
	next[logger] = LogLevel{level, new(time.Now().UnixMilli())}
	set.byLogger.Store(&next)
	return changed, nil
}
