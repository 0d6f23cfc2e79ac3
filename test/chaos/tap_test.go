//go:build chaos

package chaos

import (
	"io"
	"net"
	"regexp"
	"sync"
	"time"
)

// A moment is a step of a write, known by what the plugin sends.
type moment struct {
	plugin, name string
	sent         *regexp.Regexp
}

var (
	recordKey = regexp.MustCompile(`key-\d`)

	httpRequest     = &moment{"http", "an HTTP request", recordKey}
	postgresClaim   = &moment{"postgres", "a PostgreSQL batch id", regexp.MustCompile(`\x00\x00\x00\x20[0-9a-f]{32}`)}
	postgresRows    = &moment{"postgres", "PostgreSQL rows", recordKey}
	postgresCommit  = &moment{"postgres", "a PostgreSQL commit", regexp.MustCompile(`COMMIT\x00`)}
	s3Lookup        = &moment{"s3", "an S3 look-up", regexp.MustCompile(`^HEAD /`)}
	s3Upload        = &moment{"s3", "an S3 upload", recordKey}
	icebergUpload   = &moment{"iceberg", "an Iceberg data file", regexp.MustCompile(`^PUT /\S+\.parquet`)}
	icebergSnapshot = &moment{"iceberg", "an Iceberg manifest list", regexp.MustCompile(`^PUT /\S+/snap-`)}
	icebergCommit   = &moment{"iceberg", "an Iceberg commit", regexp.MustCompile(`"add-snapshot"`)}
)

// tap relays one worker's connections to a destination, unchanged. It lets a
// fault land in the middle of a write, and shows what a former owner sends.
type tap struct {
	address string

	mu       sync.Mutex
	watchers map[*func()]*moment
}

func (r *run) newTap(destination string) *tap {
	t := &tap{watchers: map[*func()]*moment{}}
	t.address = r.relayThrough(t, destination)
	return t
}

func (r *run) relayThrough(t *tap, destination string) (address string) {
	return r.listen(func(client net.Conn) { relay(client, client, destination, t, io.Discard) })
}

// Write sees each chunk before the destination does.
func (t *tap) Write(chunk []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for act, m := range t.watchers {
		if m.sent.Match(chunk) {
			delete(t.watchers, act)
			(*act)()
		}
	}
	return len(chunk), nil
}

// watch acts at the worker's next such moment, unless stop is called first.
func (w *worker) watch(m *moment, act func()) (stop func() (acted bool)) {
	t := w.taps[m.plugin]
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers[&act] = m
	return func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		_, waiting := t.watchers[&act]
		delete(t.watchers, &act)
		return !waiting
	}
}

// ambush acts at the worker's next such moment, or anyway if none comes in time.
func (w *worker) ambush(m *moment, limit time.Duration, act func()) (midWrite bool) {
	acted := make(chan struct{})
	stop := w.watch(m, func() {
		act()
		close(acted)
	})
	select {
	case <-acted:
	case <-time.After(limit):
	}
	if stop() {
		return true
	}
	act()
	return false
}
