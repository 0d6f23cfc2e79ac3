// Package sinktest checks that a sink keeps the promises that a worker relies on.
//
// The suite writes to a real destination, so give it one that is scratch. Its
// records are of the topic "sinktest". An ordinary one has a unique text key,
// and a value that is decoded JSON with a schema:
//
//	{"id":"k3f9-12","n":9007199254740993,"text":"some text"}
//
// id is a string equal to the key, n is an int64, and text is an optional string
// of up to 5 MiB. Ordinary records must be delivered. Odd ones (null and empty
// keys and values, binary data, a NUL in the text, a huge text) must be either
// stored exactly or rejected. A null value may also delete its key.
package sinktest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/plugins"
)

const checkTimeout = 2 * time.Minute

// Options say how to run a sink, and how to see what it did.
type Options struct {
	// Config is the sink's settings, as under sink.config.
	Config map[string]any
	// Env grants a binary environment variables: NAME, PREFIX* or NAME=value.
	Env []string

	// ReadBack returns the value of every record that the destination holds,
	// in any order and with any repeats. A null is nil, and an empty value is
	// not. A JSON object may differ in spacing and order, have further fields,
	// and lack a field that was null.
	//
	// Without it, the suite checks only the sink's answers.
	ReadBack func(ctx context.Context) ([][]byte, error)

	// Stall makes the destination stop answering until resume is called.
	//
	// Without it, a sink that ignores its context is caught only if it is slow.
	Stall func() (resume func())

	// Refuse makes the destination reject every record until mend is called.
	//
	// Without it, a sink that remembers such rejections is not caught.
	Refuse func() (mend func())
}

// Verdict is how a check ended.
type Verdict string

// The verdicts.
const (
	Passed  Verdict = "passed"
	Failed  Verdict = "failed"
	Skipped Verdict = "skipped"
)

// Result is the end of one check.
type Result struct {
	Check   string
	Verdict Verdict
	// Reason says why it failed or was skipped.
	Reason string
}

// Binary runs the suite on a plugin binary in any language, as subtests of t.
func Binary(t *testing.T, path string, options Options) {
	t.Helper()
	newSuite(plugins.Binary(path), options).test(t)
}

// Plugin runs the suite on a sink in this process, as subtests of t. With no
// process to kill or signal, it proves a little less than [Binary].
func Plugin[C any](t *testing.T, plugin connectors.Plugin[C], options Options) {
	t.Helper()
	newSuite(plugins.InProcess(plugin), options).test(t)
}

// Check runs the suite on a plugin binary outside a test, with a result for
// each check. Those of pieces and of stored sizes are only for sinks that declare them.
func Check(ctx context.Context, path string, options Options) []Result {
	s := newSuite(plugins.Binary(path), options)
	var results []Result
	for _, c := range checks {
		if s.applies(ctx, c) {
			results = append(results, s.run(ctx, c))
		}
	}
	return results
}

func (s *suite) test(t *testing.T) {
	t.Helper()
	for _, c := range checks {
		if !s.applies(t.Context(), c) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			switch result := s.run(t.Context(), c); result.Verdict {
			case Failed:
				t.Error(result.Reason)
			case Skipped:
				t.Skip(result.Reason)
			case Passed:
			}
		})
	}
}

func (s *suite) applies(ctx context.Context, c check) bool {
	if c.only == nil {
		return true
	}
	if s.opened == nil && s.blockedBy == "" { // go test -run has passed over the open check
		err := withSink(func(*trial) error { return nil })(ctx, s)
		return err != nil || c.only(*s.opened) // the check itself then reports the error
	}
	return s.opened != nil && c.only(*s.opened)
}

// skip is the error of a check that does not apply.
type skip string

func (s skip) Error() string { return string(s) }

func (s *suite) run(ctx context.Context, c check) Result {
	if s.blockedBy != "" {
		return Result{c.name, Skipped, "the " + s.blockedBy + " check failed"}
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	err := c.run(ctx, s)
	if reason, skipped := errors.AsType[skip](err); skipped {
		return Result{c.name, Skipped, string(reason)}
	}
	if err == nil {
		return Result{Check: c.name, Verdict: Passed}
	}
	if c.essential {
		s.blockedBy = c.name
	}
	return Result{c.name, Failed, err.Error()}
}
