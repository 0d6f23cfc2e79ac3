// Package output brings what a plugin prints and answers into the worker's
// log: without its secrets, and at a bounded size and rate.
package output

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/internal/redact"
)

const (
	maxLine        = 64 << 10
	maxText        = 4 << 10
	maxAttributes  = 32
	tailLines      = 20
	burstLines     = 200
	linesPerSecond = 20
	// maxCauseAge is how long before an exit a line of stderr can still be its cause.
	maxCauseAge = 5 * time.Second
)

// Relay takes the output of one plugin, over all its restarts.
type Relay struct {
	log    *slog.Logger
	masker atomic.Pointer[strings.Replacer]

	mu      sync.Mutex
	secrets []string
	tokens  float64
	refill  time.Time
	dropped int

	tail []string
	// cause is the line of stderr that would best explain an exit: the first
	// line of a panic, or else the latest.
	cause      string
	causeAt    time.Time
	sincePanic int // lines since a panic began, or 0 if none has
}

// NewRelay returns a relay to log.
func NewRelay(log *slog.Logger) *Relay { return &Relay{log: log} }

// Level returns the lowest level that the log has enabled.
func (r *Relay) Level() slog.Level {
	level := slog.LevelDebug
	for level < slog.LevelError && !r.log.Enabled(context.Background(), level) {
		level += slog.LevelInfo - slog.LevelDebug
	}
	return level
}

// Hide adds to the secrets that are masked.
func (r *Relay) Hide(secrets []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.secrets = append(r.secrets, secrets...)
	slices.Sort(r.secrets)
	r.secrets = slices.Compact(r.secrets)
	r.masker.Store(redact.NewMasker(r.secrets))
}

// Clean masks the secrets in a plugin's text, and bounds its size.
func (r *Relay) Clean(text string) string {
	if masker := r.masker.Load(); masker != nil && text != "" {
		text = masker.Replace(text)
	}
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Lines calls each for every line of a stream, cutting those that are too long.
func Lines(stream io.Reader, each func(line string)) {
	reader := bufio.NewReader(stream) // a small buffer, as most plugins print nothing
	for {
		var line []byte
		err := bufio.ErrBufferFull
		for errors.Is(err, bufio.ErrBufferFull) && len(line) < maxLine {
			var piece []byte
			piece, err = reader.ReadSlice('\n')
			line = append(line, piece...)
		}
		if text := strings.TrimRight(string(line), "\r\n"); text != "" {
			each(text)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = reader.ReadSlice('\n')
		}
		if err != nil {
			return
		}
	}
}

// Stdout logs a line of the plugin's standard output.
func (r *Relay) Stdout(line string) {
	if r.admit(slog.LevelInfo) {
		r.log.Info(r.Clean(line), "stream", "stdout")
	}
}

// Stderr logs a line of the plugin's standard error, and remembers it.
func (r *Relay) Stderr(line string) {
	level, message, attributes := r.parse(line)
	text := message
	for _, attribute := range attributes {
		text += " " + attribute.String()
	}
	r.remember(r.Clean(text))
	if attributes == nil {
		attributes = []slog.Attr{slog.String("stream", "stderr")}
	}
	if r.admit(level) {
		r.log.LogAttrs(context.Background(), level, message, attributes...)
	}
}

// parse reads a line of slog's JSON. Any other line is a warning, with nil
// attributes.
func (r *Relay) parse(line string) (level slog.Level, message string, attributes []slog.Attr) {
	var fields map[string]any
	if strings.HasPrefix(line, "{") {
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		_ = decoder.Decode(&fields) // leaves no fields if it fails
	}
	message, hasMessage := fields[slog.MessageKey].(string)
	levelName, _ := fields[slog.LevelKey].(string)
	if !hasMessage || level.UnmarshalText([]byte(levelName)) != nil {
		return slog.LevelWarn, r.Clean(line), nil
	}
	attributes = []slog.Attr{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if key != slog.MessageKey && key != slog.LevelKey && key != slog.TimeKey && len(attributes) < maxAttributes {
			attributes = append(attributes, slog.String(r.Clean(key), r.Clean(fmt.Sprint(fields[key]))))
		}
	}
	return level, r.Clean(message), attributes
}

// remember keeps the last lines of stderr. Of a Go panic it keeps the first lines, which say what
// went wrong.
func (r *Relay) remember(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	switch {
	case r.sincePanic > 0 && now.Sub(r.causeAt) < maxCauseAge:
		if r.sincePanic++; r.sincePanic > tailLines {
			return
		}
	case strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: "):
		r.cause, r.causeAt, r.sincePanic = line, now, 1
	default:
		r.cause, r.causeAt, r.sincePanic = line, now, 0
	}
	r.tail = append(r.tail[max(0, len(r.tail)-tailLines+1):], line)
}

// Tail returns the last lines of standard error.
func (r *Relay) Tail() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.tail)
}

// LastWords returns the line most likely to explain an exit that has just
// happened, if any, and forgets it.
func (r *Relay) LastWords() (line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.causeAt) < maxCauseAge {
		line = r.cause
	}
	r.cause, r.sincePanic = "", 0
	return line
}

// admit rate-limits the log with a token bucket.
func (r *Relay) admit(level slog.Level) bool {
	if !r.log.Enabled(context.Background(), level) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.tokens = min(burstLines, r.tokens+now.Sub(r.refill).Seconds()*linesPerSecond)
	r.refill = now
	// Once lines are being dropped, wait for a second's worth of tokens. Otherwise every line that
	// got through would come with a notice of dropped lines.
	if r.tokens < 1 || r.dropped > 0 && r.tokens < linesPerSecond {
		r.dropped++
		return false
	}
	r.tokens--
	if r.dropped > 0 {
		r.log.Warn("the plugin printed too much, so lines were dropped", "lines", r.dropped)
		r.dropped = 0
	}
	return true
}
