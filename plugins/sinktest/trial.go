package sinktest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/backoff"
	"github.com/holdfast-sink/holdfast/internal/sleep"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
)

const (
	openTimeout  = 30 * time.Second
	writeTimeout = 30 * time.Second
	maxAttempts  = 6
)

var retryBackoff = backoff.Policy{Initial: 50 * time.Millisecond, Max: time.Second}

type suite struct {
	Options
	*maker
	source plugins.Source
	// blockedBy names a failed check that the rest depend on.
	blockedBy string
	// opened is what the sink said when it last opened, or nil.
	opened *plugins.Info
}

func newSuite(source plugins.Source, options Options) *suite {
	return &suite{Options: options, maker: newMaker(), source: source}
}

func (s *suite) launch(config map[string]any) plugins.Launch {
	return plugins.Launch{Source: s.source, Connector: "sinktest", Config: config, Env: s.Env, Schemas: &s.schemas}
}

// trial is one check's use of a freshly opened sink.
type trial struct {
	*suite
	ctx  context.Context
	sink *plugins.Instance
	info plugins.Info
	// metrics are those of every process that the trial has started.
	metrics plugins.Metrics
}

func withSink(run func(*trial) error) func(context.Context, *suite) error {
	return func(ctx context.Context, s *suite) error {
		t := &trial{suite: s, ctx: ctx}
		defer func() { _ = t.close() }() // only the shutdown check tests Close
		if err := t.open(); err != nil {
			return err
		}
		if err := run(t); err != nil {
			return err
		}
		if status := t.sink.Status(); status.Restarts > 0 {
			return fmt.Errorf("the plugin died during the check (%s)", status.LastExit)
		}
		return nil
	}
}

func (t *trial) open() (err error) {
	launch := t.launch(t.Config)
	launch.Metrics = &t.metrics
	t.sink = plugins.Start(launch)
	ctx, cancel := context.WithTimeout(t.ctx, openTimeout)
	defer cancel()
	if t.info, err = t.sink.Ready(ctx); err != nil {
		return fmt.Errorf("the sink did not open: %w", err)
	}
	t.opened = new(t.info)
	return nil
}

func (t *trial) close() error {
	ctx, cancel := context.WithTimeout(t.ctx, openTimeout)
	defer cancel()
	return t.sink.Close(ctx)
}

// signal does nothing to a sink in this process.
func (t *trial) signal(signal syscall.Signal) {
	if pid := t.sink.Status().PID; pid != 0 {
		_ = syscall.Kill(pid, signal)
	}
}

func (t *trial) killAndReopen() error {
	t.signal(syscall.SIGKILL)
	_ = t.close() // fails, as the plugin is dead
	return t.open()
}

// outcomes returns the outcome of each record in a batch.
func outcomes(result wire.Result, count int) []wire.Outcome {
	each := slices.Repeat([]wire.Outcome{result.Outcome}, count)
	for index, outcome := range result.Marked() {
		each[index] = *outcome
	}
	return each
}

func has(each []wire.Outcome, verdict wire.Verdict) (string, bool) {
	if i := slices.IndexFunc(each, func(o wire.Outcome) bool { return o.Verdict == verdict }); i >= 0 {
		return each[i].Message, true
	}
	return "", false
}

// send retries a batch as a worker would, until each of its records is
// delivered or rejected.
func (t *trial) send(request wire.Request) (wire.Result, error) {
	for {
		request.Attempt++
		result := t.sink.Write(t.ctx, request, writeTimeout)
		each := outcomes(result, request.Count)
		if message, crashed := has(each, wire.Crashed); crashed {
			return result, errors.New(message)
		}
		if message, fatal := has(each, wire.Fatal); fatal {
			return result, fmt.Errorf("the sink answered fatal, which stops a connector: %s", message)
		}
		message, again := has(each, wire.Retry)
		if !again {
			return result, nil
		}
		if request.Attempt >= maxAttempts {
			return result, fmt.Errorf("the sink still asks for a retry after %d attempts: %s", request.Attempt, message)
		}
		if !sleep.For(t.ctx, max(result.Delay, retryBackoff.Delay(request.Attempt))) {
			return result, t.ctx.Err()
		}
	}
}

// deliver writes ordinary records, halving a batch that is rejected whole.
func (t *trial) deliver(records []connectors.Record) error {
	result, err := t.send(t.pack(records))
	if err != nil {
		return err
	}
	if half := len(records) / 2; half > 0 && result.Verdict == wire.Rejected && len(result.Marks) == 0 {
		if err := t.deliver(records[:half]); err != nil {
			return err
		}
		return t.deliver(records[half:])
	}
	return allDelivered(result, len(records))
}

func allDelivered(result wire.Result, count int) error {
	if message, rejected := has(outcomes(result, count), wire.Rejected); rejected {
		return fmt.Errorf("the sink rejected an ordinary record: %s", message)
	}
	return nil
}

// read returns nil if there is no way to read the destination.
func (t *trial) read() (contents, error) {
	if t.ReadBack == nil {
		return nil, nil
	}
	values, err := t.ReadBack(t.ctx)
	if err != nil {
		return nil, fmt.Errorf("read the destination back: %w", err)
	}
	stored := contents{}
	for _, value := range values {
		stored[identity(value)]++
	}
	return stored, nil
}

func (t *trial) expectStored(records []connectors.Record) error {
	stored, err := t.read()
	if stored == nil {
		return err
	}
	lost := slices.DeleteFunc(slices.Clone(records), func(r connectors.Record) bool { return stored.of(r) > 0 })
	if len(lost) > 0 {
		return fmt.Errorf("%d of %d acknowledged records are missing from the destination, or altered; the first is %.120q",
			len(lost), len(records), lost[0].Value)
	}
	return nil
}

func (t *trial) deliverAndVerify(records []connectors.Record) error {
	if err := t.deliver(records); err != nil {
		return err
	}
	return t.expectStored(records)
}

// oddity is a record that a sink may reject.
type oddity struct {
	what   string
	record connectors.Record
}

// offer writes each oddity alone. It must be stored exactly, or else rejected
// and not stored.
func (t *trial) offer(oddities ...oddity) error {
	before, err := t.read()
	if err != nil {
		return err
	}
	accepted := make([]bool, len(oddities))
	for i, odd := range oddities {
		result, err := t.send(t.pack([]connectors.Record{odd.record}))
		if err != nil {
			return fmt.Errorf("%s must be stored or rejected, but %w", odd.what, err)
		}
		accepted[i] = outcomes(result, 1)[0].Verdict == wire.Delivered
	}
	after, err := t.read()
	if after == nil {
		return err
	}
	for i, odd := range oddities {
		switch added := after.of(odd.record) > before.of(odd.record); {
		case accepted[i] && !added:
			return fmt.Errorf("%s was acknowledged, but is missing from the destination, or altered", odd.what)
		case added && !accepted[i]:
			return fmt.Errorf("%s was rejected, but is in the destination", odd.what)
		}
	}
	return nil
}
