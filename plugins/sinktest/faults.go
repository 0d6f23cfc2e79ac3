package sinktest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

const stalledTimeout = 200 * time.Millisecond

func checkCancellation(t *trial) error {
	if err := t.interruptEachWay(0); err != nil {
		return err
	}
	abandoned := t.pack(t.ordinary(0, 200, 20))
	abandoned.Attempt = 1
	ctx, cancel := context.WithTimeout(t.ctx, 2*time.Millisecond)
	defer cancel()
	t.sink.Write(ctx, abandoned, writeTimeout)
	if err := t.deliverAndVerify(t.ordinary(0, 5, 20)); err != nil {
		return fmt.Errorf("after a cancelled write: %w", err)
	}
	return nil
}

func (t *trial) interruptEachWay(perPiece int) error {
	for _, timeout := range []time.Duration{-time.Second, time.Millisecond} {
		if err := t.interrupt(perPiece, timeout, func() func() { return func() {} }); err != nil {
			return err
		}
	}
	if t.Stall == nil {
		return nil
	}
	return t.interrupt(perPiece, stalledTimeout, t.Stall)
}

// interrupt gives a write too little time. The sink must still answer, must not claim records that
// it has not stored, and must accept the retry.
func (t *trial) interrupt(perPiece int, timeout time.Duration, stall func() (resume func())) error {
	records := t.ordinary(0, 200, 20)
	request := cut(t.pack(records), perPiece)
	request.Attempt = 1
	resume := stall()
	each := outcomes(t.sink.Write(t.ctx, request, timeout), len(records))
	resume()

	for _, wrong := range []wire.Verdict{wire.Crashed, wire.Rejected, wire.Fatal} {
		if message, found := has(each, wrong); found {
			return fmt.Errorf("a write that runs out of time must soon ask for a retry, but got: %s", message)
		}
	}
	if _, again := has(each, wire.Retry); again {
		if _, err := t.send(request); err != nil {
			return fmt.Errorf("the retry of a write that ran out of time: %w", err)
		}
	}
	if err := t.expectStored(records); err != nil {
		return fmt.Errorf("after a write that ran out of time: %w", err)
	}
	return nil
}

func checkDurability(t *trial) error {
	if t.ReadBack == nil {
		return needsReadBack
	}
	records := t.ordinary(0, 100, 20)
	if err := t.deliver(records); err != nil {
		return err
	}
	t.signal(syscall.SIGKILL)
	if err := t.expectStored(records); err != nil {
		return fmt.Errorf("with the plugin killed as soon as it answered: %w", err)
	}
	if err := t.killAndReopen(); err != nil {
		return fmt.Errorf("after a kill: %w", err)
	}
	later := t.ordinary(0, 5, 20)
	if err := t.deliver(later); err != nil {
		return fmt.Errorf("after a kill: %w", err)
	}
	return t.expectStored(append(records, later...))
}

func checkIdempotence(t *trial) error {
	switch {
	case !t.info.Idempotent:
		return skip("the plugin does not declare it")
	case t.ReadBack == nil:
		return needsReadBack
	}
	plain, mixed := t.ordinary(0, 20, 20), t.mixed()
	plainBatch, mixedBatch := t.seal(plain), t.seal(mixed)
	mixedBatch.Seal.Floor = plainBatch.Seal.Floor

	// A worker that has lost its partition may write at the same time as its successor.
	var rivals errgroup.Group
	for range 4 {
		rivals.Go(func() error { return t.sendWhole(plainBatch) })
	}
	if err := rivals.Wait(); err != nil {
		return err
	}
	first, err := t.send(mixedBatch)
	if err != nil {
		return err
	}

	if err := t.killAndReopen(); err != nil {
		return fmt.Errorf("after a kill: %w", err)
	}
	if err := t.sendWhole(plainBatch); err != nil {
		return err
	}
	second, err := t.send(mixedBatch)
	if err != nil {
		return err
	}
	if !sameFates(first, second, len(mixed)) {
		return errors.New("a repeated batch did not get the same rejections as the first time, so dead letters would be lost or invented")
	}

	// The later batch's floor lets the sink forget the first batch's id. It must still not write
	// the first batch again.
	later := t.ordinary(0, 5, 20)
	if err := errors.Join(t.sendWhole(t.seal(later)), t.sendWhole(plainBatch)); err != nil {
		return err
	}
	for i, fate := range outcomes(first, len(mixed)) {
		if fate.Verdict == wire.Delivered {
			later = append(later, mixed[i])
		}
	}
	return t.expectOnce(slices.Concat(plain, later))
}

func (t *trial) sendWhole(request wire.Request) error {
	result, err := t.send(request)
	if err != nil {
		return err
	}
	return allDelivered(result, request.Count)
}

func (t *trial) expectOnce(records []connectors.Record) error {
	stored, err := t.read()
	if err != nil {
		return err
	}
	for _, record := range records {
		if count := stored.of(record); count != 1 {
			return fmt.Errorf("the plugin declares itself idempotent, but a record of a sealed batch is in the destination %d times", count)
		}
	}
	return nil
}
