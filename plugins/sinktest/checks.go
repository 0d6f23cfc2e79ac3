package sinktest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/options"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
)

type check struct {
	name string
	run  func(context.Context, *suite) error
	// essential says that later checks would only repeat this one's failure.
	essential bool
	// only, if set, says which sinks the check is for. For others it has no result.
	only func(plugins.Info) bool
}

var checks = []check{
	{name: "handshake", run: checkHandshake, essential: true},
	{name: "config", run: checkConfig, essential: true},
	{name: "open", run: withSink(func(*trial) error { return nil }), essential: true},
	{name: "write", run: withSink(checkWrite)},
	{name: "null_and_empty", run: withSink(checkNullAndEmpty)},
	{name: "binary_data", run: withSink(checkBinary)},
	{name: "mixed_batch", run: withSink(checkMixedBatch)},
	{name: "concurrent_writes", run: withSink(checkConcurrent)},
	{name: "cancellation", run: withSink(checkCancellation)},
	{name: "durability", run: withSink(checkDurability)},
	{name: "idempotence", run: withSink(checkIdempotence)},
	{name: "witness", run: withSink(checkWitness)},
	{name: "mended_destination", run: withSink(checkMendedDestination)},
	{name: "stored_size", run: withSink(checkStoredSize), only: storesFiles},
	{name: "pieces", run: withSink(checkPieces), only: takesPieces},
	{name: "pieces_marks", run: withSink(checkPieceMarks), only: takesPieces},
	{name: "pieces_many_rejections", run: withSink(checkManyRejections), only: takesPieces},
	{name: "pieces_failure", run: withSink(checkPieceFailure), only: takesPieces},
	{name: "pieces_cancellation", run: withSink(checkPieceCancellation), only: takesPieces},
	{name: "pieces_idempotence", run: withSink(checkPieceIdempotence), only: takesPieces},
	{name: "metrics", run: withSink(checkMetrics)},
	{name: "shutdown", run: withSink(checkShutdown)},
	// Last, as every later read of the destination would be slow.
	{name: "large_batches", run: withSink(checkLarge)},
}

const needsReadBack = skip("it needs a way to read the destination back")

func checkHandshake(ctx context.Context, s *suite) error {
	description, err := plugins.Describe(ctx, s.launch(nil))
	if err != nil {
		return err
	}
	name, named := strings.CutPrefix(filepath.Base(s.source.String()), "holdfast-sink-")
	if description.Name == "" || named && name != description.Name {
		return fmt.Errorf("the plugin calls itself %q; its name must be what follows holdfast-sink- in its file's name", description.Name)
	}
	return nil
}

func checkConfig(ctx context.Context, s *suite) error {
	description, problems, err := plugins.Validate(ctx, s.launch(s.Config))
	if err != nil {
		return err
	}
	if len(problems) > 0 {
		return fmt.Errorf("the config given to the suite is refused: %s", problems[0])
	}

	garbled := map[string]any{}
	maps.Copy(garbled, s.Config)
	for _, option := range description.Options {
		if option.Kind == options.String && len(option.Enum) == 0 {
			garbled[option.Name] = "\x00{{%zz\n"
		}
	}
	for _, config := range []map[string]any{nil, garbled} {
		if _, _, err := plugins.Validate(ctx, s.launch(config)); err != nil {
			return fmt.Errorf("a bad config must be answered with problems, but %w", err)
		}
	}
	return nil
}

func checkWrite(t *trial) error {
	t.sink.Assigned([]connectors.TopicPartition{{Topic: topic, Partition: 0}, {Topic: topic, Partition: 1}})
	records := append(t.ordinary(0, 10, 20), t.record(0, new("'\"); -- ../%s {{.}} \\ \r\n\t é 日本語 😀")))
	if !t.info.SinglePartition {
		records = append(records, t.ordinary(1, 10, 20)...)
	}
	return t.deliverAndVerify(records)
}

func checkNullAndEmpty(t *trial) error {
	err := t.offer(
		oddity{"a null field", t.record(0, nil)},
		oddity{"an empty field", t.record(0, new(""))},
		oddity{"a record with a null key", t.odd(func(r *connectors.Record) { r.Key = nil })},
		oddity{"a record with an empty key", t.odd(func(r *connectors.Record) { r.Key = []byte{} })},
		oddity{"a record with no timestamp", t.odd(func(r *connectors.Record) { r.Timestamp = time.Time{} })},
		oddity{"a record with null, empty and repeated headers", t.odd(func(r *connectors.Record) {
			r.Headers = []connectors.Header{{Key: "h"}, {Key: "h", Value: []byte{}}, {Key: "", Value: []byte("v")}}
		})},
		oddity{"an empty value", t.raw([]byte{})},
	)
	if err != nil {
		return err
	}
	return checkTombstone(t)
}

func checkTombstone(t *trial) error {
	earlier := t.ordinary(0, 1, 20)
	if err := t.deliver(earlier); err != nil {
		return err
	}
	before, err := t.read()
	if err != nil {
		return err
	}
	tombstone := t.raw(nil)
	tombstone.Key = earlier[0].Key
	result, err := t.send(t.pack([]connectors.Record{tombstone}))
	if err != nil {
		return fmt.Errorf("a null value must be stored, delete its key or be rejected, but %w", err)
	}
	after, err := t.read()
	if after == nil {
		return err
	}
	empty := identity([]byte{})
	stored, deleted := after.of(tombstone) > before.of(tombstone), after.of(earlier[0]) < before.of(earlier[0])
	switch {
	case after[empty] > before[empty]:
		return errors.New("a null value was stored as an empty one")
	case outcomes(result, 1)[0].Verdict == wire.Delivered && !stored && !deleted:
		return errors.New("a null value was acknowledged, but was not stored as null and did not delete its key")
	}
	return nil
}

func checkBinary(t *trial) error {
	return t.offer(
		oddity{"a binary value", t.raw(t.binary())},
		oddity{"a value that is not UTF-8", t.raw([]byte("\xff\xc0" + randomHex(8)))},
		oddity{"a record with a binary key", t.odd(func(r *connectors.Record) { r.Key = t.binary() })},
		oddity{"a record with a binary header", t.odd(func(r *connectors.Record) {
			r.Headers = []connectors.Header{{Key: "\xff\n", Value: t.binary()}}
		})},
		oddity{"a text with a NUL", t.record(0, new("a\x00b"))},
	)
}

// mixed returns a record that many sinks reject, between two that every sink must accept.
func (t *trial) mixed() []connectors.Record {
	return []connectors.Record{t.record(0, new("before")), t.raw(t.binary()), t.record(0, new("after"))}
}

func checkMixedBatch(t *trial) error {
	records := t.mixed()
	result, err := t.send(t.pack(records))
	if err != nil {
		return err
	}
	return t.expectTruthful(records, result)
}

func (t *trial) expectTruthful(records []connectors.Record, result wire.Result) error {
	stored, err := t.read()
	if stored == nil {
		return err
	}
	for i, outcome := range outcomes(result, len(records)) {
		switch present := stored.of(records[i]) > 0; {
		case outcome.Verdict == wire.Delivered && !present:
			return fmt.Errorf("record %d of a batch with a binary value was acknowledged, but is missing from the destination", i)
		case outcome.Verdict == wire.Rejected && present:
			return fmt.Errorf("record %d of a batch was rejected, but is in the destination; mark the records that were written", i)
		}
	}
	return nil
}

func checkConcurrent(t *trial) error {
	const writers, rounds, size = 16, 4, 10
	written := make([][]connectors.Record, writers)
	var group errgroup.Group
	for writer := range writers {
		// Under key ordering, batches of one partition overlap too.
		written[writer] = t.ordinary(int32(writer/2), rounds*size, 20+writer)
	}
	for _, records := range written {
		group.Go(func() error {
			for batch := range slices.Chunk(records, size) {
				if err := t.deliver(batch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return t.expectStored(slices.Concat(written...))
}

func checkLarge(t *trial) error {
	// Both pass the 4 MiB at which gRPC servers stop by default.
	records, huge := t.ordinary(0, 5000, 900), t.ordinary(0, 1, 5<<20)
	if err := t.deliver(records); err != nil {
		return err
	}
	if t.info.TakesPieces {
		more := t.ordinary(0, 2500, 900)
		if err := t.sendWhole(cut(t.pack(more), 1000)); err != nil {
			return fmt.Errorf("in pieces: %w", err)
		}
		records = append(records, more...)
	}
	result, err := t.send(t.pack(huge))
	if err != nil {
		return fmt.Errorf("a record of 5 MiB must be stored or rejected, but %w", err)
	}
	if outcomes(result, 1)[0].Verdict == wire.Delivered {
		records = append(records, huge...)
	}
	return t.expectStored(records)
}

func checkMetrics(t *trial) error {
	// Only the write's effect on the metrics matters here. Other checks judge its answer.
	t.sink.Write(t.ctx, t.pack(t.ordinary(0, 5, 20)), writeTimeout)
	_ = t.close() // takes the last of the metrics
	return t.metrics.Problem()
}

func checkShutdown(t *trial) error {
	t.signal(syscall.SIGINT)
	t.signal(syscall.SIGTERM)
	records := t.ordinary(0, 5, 20)
	if err := t.deliver(records); err != nil {
		return fmt.Errorf("a plugin must write on after SIGINT and SIGTERM, but %w", err)
	}
	if status := t.sink.Status(); status.Restarts > 0 {
		return fmt.Errorf("a plugin must ignore SIGINT and SIGTERM, but it died (%s)", status.LastExit)
	}
	if err := t.close(); err != nil {
		return err
	}
	if exit := t.sink.Status().LastExit; strings.HasPrefix(exit, "killed") {
		return errors.New("the plugin was " + exit)
	}
	return t.expectStored(records)
}
