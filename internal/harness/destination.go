package harness

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// Destination is an HTTP server for the http sink's format: lines.
type Destination struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	answer   func(lines []string) int
	accepted [][]string
	requests int
}

// NewDestination starts a destination that accepts everything.
func NewDestination(t testing.TB) *Destination {
	d := &Destination{t: t}
	server := httptest.NewServer(d)
	t.Cleanup(server.Close)
	d.URL = server.URL
	return d
}

// Answer sets the status code for each request; nil accepts everything. The
// function runs concurrently, and may block.
func (d *Destination) Answer(answer func(lines []string) int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.answer = answer
}

// Refuse answers code to every request with a line that has the text.
func (d *Destination) Refuse(text string, code int) {
	d.Answer(func(lines []string) int {
		if slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, text) }) {
			return code
		}
		return http.StatusOK
	})
}

func (d *Destination) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	lines := strings.Split(strings.TrimSuffix(string(body), "\n"), "\n")
	d.mu.Lock()
	answer := d.answer
	d.requests++
	d.mu.Unlock()

	code := http.StatusOK
	if answer != nil {
		code = answer(lines)
	}
	if code == http.StatusOK {
		d.mu.Lock()
		d.accepted = append(d.accepted, lines)
		d.mu.Unlock()
	}
	w.WriteHeader(code)
}

// Requests counts the requests, accepted or not.
func (d *Destination) Requests() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.requests
}

// Batches returns the lines of each accepted request.
func (d *Destination) Batches() [][]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.accepted)
}

// Lines returns every accepted line, in order of arrival.
func (d *Destination) Lines() []string { return slices.Concat(d.Batches()...) }

// AwaitLines waits for at least that many lines, and returns them.
func (d *Destination) AwaitLines(count int) (lines []string) {
	d.t.Helper()
	testenv.Eventually(d.t, "lines at the destination", func() bool {
		lines = d.Lines()
		return len(lines) >= count
	})
	return lines
}
