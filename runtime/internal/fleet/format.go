package fleet

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/holdfast-sink/holdfast/internal/status"
	"github.com/holdfast-sink/holdfast/runtime/internal/kafka"
)

// formatVersion changes only if a worker would misread a record by ignoring what it does not know.
const formatVersion = 1

// A record's key is KIND/NAME. Compaction keeps the last of each, so the keys are few.
const (
	reportKind  = "report"  // named for its worker; a null value says that the worker has gone
	stateKind   = "state"   // named for its connector
	requestKind = "request" // named for the worker that asks
	answerKind  = "answer"  // named for the worker that answers
)

// report is what a worker says of itself.
type report struct {
	Admin           string        `json:"admin,omitempty"`
	IntervalSeconds float64       `json:"interval_seconds"`
	Status          status.Worker `json:"status"`
	Digests         Digests       `json:"digests,omitempty"`
}

// state is what an operator has asked a connector to be, on every worker.
type state struct {
	// ID tells a new request from a repeat, so that it overrides one that was made of a single worker.
	ID      string       `json:"id"`
	State   status.State `json:"state"`
	Through string       `json:"through"`
	At      time.Time    `json:"at"`
	// Unless Until is zero, the state then ends by itself, and gives way to Then.
	Until time.Time    `json:"until,omitzero"`
	Then  status.State `json:"then,omitempty"`
}

// current returns the state that holds by now.
func (s state) current() state {
	if s.Until.IsZero() || time.Now().Before(s.Until) {
		return s
	}
	return state{ID: s.ID + "-over", State: s.Then, Through: s.Through, At: s.Until}
}

// request is a command for some workers.
type request struct {
	ID      string               `json:"id"`
	From    string               `json:"from"`
	To      map[string]addressee `json:"to"`
	Command Command              `json:"command"`
}

// addressee repeats two times from a worker's last report. By them the worker can tell, on its own
// clock, that a request is recent and is not meant for an earlier process of its name.
type addressee struct {
	Started time.Time `json:"started"`
	AsOf    time.Time `json:"as_of"`
}

type answer struct {
	ID      string         `json:"id"`
	Outcome status.Outcome `json:"outcome"`
}

type envelope[T any] struct {
	Version int `json:"v"`
	Body    T   `json:"body"`
}

func key(kind, name string) []byte { return []byte(kind + "/" + name) }

func (f *Fleet) message(kind, name string, body any) kafka.Message {
	value, err := json.Marshal(envelope[any]{formatVersion, body})
	if err != nil {
		// An empty value is reported by each reader. A null one would delete the key.
		f.log.Error("could not encode a record for the fleet", "kind", kind, "error", err)
		value = []byte{}
	}
	return kafka.Message{Key: key(kind, name), Value: value, Timestamp: time.Now()}
}

func decode[T any](value []byte) (body T, err error) {
	var e envelope[T]
	err = json.Unmarshal(value, &e)
	switch {
	case e.Version > formatVersion:
		return body, fmt.Errorf("is in format %d, and this worker reads %d; upgrade it", e.Version, formatVersion)
	case err != nil || e.Version < 1:
		return body, fmt.Errorf("is not in format %d; see what else writes to the topic", formatVersion)
	}
	return e.Body, nil
}
