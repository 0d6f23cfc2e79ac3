package main

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-sink/holdfast/bench/internal/tally"
)

// responseTimes is how a destination's delays are spread around their mean.
type responseTimes string

const (
	steady responseTimes = "steady"
	// longTailed is log-normal with sigma 1: its p99 is 6.2 times its mean.
	longTailed responseTimes = "long-tailed"
)

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// destination is an HTTP server that takes lines slowly, and watches how they
// come. Its results may be read once done is closed.
type destination struct {
	mean    time.Duration
	times   responseTimes
	records int
	// inKeyOrder fails a key that is out of order, or in two requests at once.
	inKeyOrder bool
	fail       func(error)
	dead       atomic.Bool
	// started is closed after the first answer, and done after the last.
	started, done chan struct{}

	mu          sync.Mutex
	random      *rand.Rand
	got         tally.Tally
	first, last time.Time
	keys        []keyState
	// answered is by record id, and is kept only if it is not nil.
	answered []time.Time
	delays   []float64

	requests, inFlight, mostInFlight, largest int
	// instances are the plugin processes that send an Instance header. The first
	// to do so gets answers ten times as slow.
	instances map[string]*instance
	slowed    *instance
}

type keyState struct {
	nextID int
	holder *request
}

type instance struct {
	records int
	busy    bool
}

type request struct {
	lines     tally.Tally
	ids, keys []int
	sender    *instance
	arrived   time.Time
	finished  bool
}

func newDestination(records int, mean time.Duration, times responseTimes, fail func(error)) *destination {
	return &destination{
		records: records, mean: mean, times: times, fail: fail, started: make(chan struct{}), done: make(chan struct{}),
		random: rand.New(rand.NewPCG(1, 2)), keys: make([]keyState, keyCount), instances: map[string]*instance{},
	}
}

// serve returns the URL of a server that lasts as long as the trial.
func (t *trial) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.later(server.Close)
	return server.URL
}

func (d *destination) ServeHTTP(w http.ResponseWriter, incoming *http.Request) {
	if d.dead.Load() {
		refuse(w, incoming, http.StatusServiceUnavailable)
		return
	}
	r, err := d.read(incoming.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		d.fail(err)
		return
	}
	time.Sleep(time.Until(r.arrived.Add(d.admit(r, incoming.Header.Get("Instance")))))
	d.answer(r)
}

func (d *destination) read(from io.Reader) (*request, error) {
	r, body := &request{arrived: time.Now()}, bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(from); err != nil {
		return nil, err
	}
	r.lines = tallyLines(body.Bytes(), verbatim)
	if !d.inKeyOrder {
		return r, nil
	}
	for line := range bytes.Lines(body.Bytes()) {
		id, key, ok := parseOrder(line)
		if !ok || id < 0 || id >= d.records {
			return nil, fmt.Errorf("this record was never sent: %.100q", line)
		}
		r.ids, r.keys = append(r.ids, id), append(r.keys, key)
	}
	return r, nil
}

// admit returns how long the request is to take.
func (d *destination) admit(r *request, sender string) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.requests++; d.requests == 1 {
		d.first = r.arrived
	}
	d.inFlight++
	d.mostInFlight, d.largest = max(d.mostInFlight, d.inFlight), max(d.largest, r.lines.Count)
	for i, key := range r.keys {
		state := &d.keys[key]
		if state.holder != nil && state.holder != r && !state.holder.finished {
			d.fail(fmt.Errorf("key %d is in two requests at once", key))
		} else if r.ids[i] < state.nextID {
			d.fail(fmt.Errorf("record %d of key %d came after record %d", r.ids[i], key, state.nextID-1))
		}
		*state = keyState{r.ids[i] + 1, r}
	}

	delay := float64(d.mean)
	if d.times == longTailed {
		delay *= math.Exp(d.random.NormFloat64() - 0.5)
	}
	if sender != "" {
		if d.instances[sender] == nil {
			d.instances[sender] = &instance{}
		}
		if r.sender = d.instances[sender]; r.sender.busy {
			d.fail(fmt.Errorf("instance %s is writing two batches at once", sender))
		}
		r.sender.busy, r.sender.records = true, r.sender.records+r.lines.Count
		if d.slowed == nil {
			d.slowed = r.sender
		}
		if d.slowed == r.sender {
			delay *= 10
		}
	}
	return time.Duration(delay)
}

func (d *destination) answer(r *request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inFlight, d.last, r.finished = d.inFlight-1, time.Now(), true
	if r.sender != nil {
		r.sender.busy = false
	}
	if d.delays = append(d.delays, milliseconds(d.last.Sub(r.arrived))); len(d.delays) == 1 {
		close(d.started)
	}
	if d.answered != nil {
		for _, id := range r.ids {
			d.answered[id] = d.last
		}
	}
	wasShort := d.got.Count < d.records
	if d.got.Merge(r.lines); wasShort && d.got.Count >= d.records {
		close(d.done)
	}
}
