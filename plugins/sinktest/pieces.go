package sinktest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/wire"
	"github.com/holdfast-sink/holdfast/plugins"
)

func takesPieces(info plugins.Info) bool { return info.TakesPieces }

func storesFiles(info plugins.Info) bool { return info.StoresFiles }

// cutFrame is a frame in pieces of perPiece records.
type cutFrame struct {
	frame    []byte
	perPiece int
	// before, if set, is called before each piece is read. Its error ends them.
	before func(piece int) error
}

func (c *cutFrame) Size() int64 { return int64(len(c.frame)) }

func (c *cutFrame) Frames() iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for piece, rest := 0, c.frame; len(rest) > 0; piece++ {
			if c.before != nil {
				if err := c.before(piece); err != nil {
					yield(nil, err)
					return
				}
			}
			from := rest
			for i := 0; i < c.perPiece && len(rest) > 0; i++ {
				_, rest = wire.Next(rest)
			}
			if !yield(from[:len(from)-len(rest)], nil) {
				return
			}
		}
	}
}

// cut returns a request in pieces, or as it is if perPiece is 0.
func cut(request wire.Request, perPiece int) wire.Request {
	if perPiece > 0 {
		request.Frame, request.Pieces = nil, &cutFrame{frame: request.Frame, perPiece: perPiece}
	}
	return request
}

// doubted returns a request as it is sent after an attempt that may have been stored.
func doubted(request wire.Request) wire.Request {
	if request.Seal != nil {
		request.Seal = new(*request.Seal)
		request.Seal.InDoubt = true
	}
	return request
}

func sameFates(a, b wire.Result, count int) bool {
	return slices.EqualFunc(outcomes(a, count), outcomes(b, count), func(a, b wire.Outcome) bool { return a.Verdict == b.Verdict })
}

// motley returns records that many sinks reject, first, in the middle and last among ordinary ones.
func (t *trial) motley() []connectors.Record {
	return slices.Concat([]connectors.Record{t.raw(t.binary())}, t.ordinary(0, 3, 20), t.mixed(), []connectors.Record{t.raw(t.binary())})
}

// sealIfAble seals a batch for a sink that is idempotent, so that it would take an attempt that it
// wrongly remembers for a repeat.
func (t *trial) sealIfAble(records []connectors.Record) wire.Request {
	if t.info.Idempotent {
		return t.seal(records)
	}
	return t.pack(records)
}

func checkPieces(t *trial) error {
	var all []connectors.Record
	for _, perPiece := range []int{1, 7, 20} {
		records := t.ordinary(0, 20, 20)
		if !t.info.SinglePartition {
			records = append(records[:10], t.ordinary(1, 10, 20)...)
		}
		if err := t.sendWhole(cut(t.pack(records), perPiece)); err != nil {
			return fmt.Errorf("in pieces of %d: %w", perPiece, err)
		}
		all = append(all, records...)
	}
	return t.expectStored(all)
}

func checkPieceMarks(t *trial) error {
	whole, err := t.send(t.pack(t.motley()))
	if err != nil {
		return err
	}
	for _, perPiece := range []int{1, 3} {
		records := t.motley()
		result, err := t.send(cut(t.pack(records), perPiece))
		if err == nil {
			err = t.expectTruthful(records, result)
		}
		if err != nil {
			return fmt.Errorf("in pieces of %d: %w", perPiece, err)
		}
		if !sameFates(whole, result, len(records)) {
			return fmt.Errorf("in pieces of %d, a batch did not get the same rejections as one like it did whole", perPiece)
		}
	}
	return nil
}

func checkPieceFailure(t *trial) error {
	return t.breakOff("could not be read", func(context.CancelFunc) error { return errors.New("the suite has failed the disk") })
}

// breakOff calls fault before the last piece of a batch. Nothing may be stored until the retry.
func (t *trial) breakOff(what string, fault func(context.CancelFunc) error) error {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	records := t.ordinary(0, 40, 20)
	request := t.sealIfAble(records)
	broken := cut(request, 10)
	broken.Attempt, broken.Pieces.(*cutFrame).before = 1, func(piece int) error {
		if piece < 3 {
			return nil
		}
		return fault(cancel)
	}
	result := t.sink.Write(ctx, broken, writeTimeout)
	if result.Verdict != wire.Retry {
		return fmt.Errorf("a batch whose last piece %s must be retried, but got: %s", what, cmp.Or(result.Message, "OK"))
	}
	stored, err := t.read()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(records, func(r connectors.Record) bool { return stored.of(r) > 0 }) {
		return fmt.Errorf("part of a batch whose last piece %s is in the destination; publish nothing before the pieces have ended", what)
	}
	request.Attempt = 1
	if err = t.sendWhole(cut(doubted(request), 15)); err == nil {
		err = t.expectStored(records)
	}
	if err != nil {
		return fmt.Errorf("the retry of a batch whose last piece %s: %w", what, err)
	}
	return nil
}

func checkPieceCancellation(t *trial) error {
	if err := t.interruptEachWay(50); err != nil {
		return err
	}
	return t.breakOff("was cancelled", func(cancel context.CancelFunc) error {
		cancel()
		return context.Canceled
	})
}

func checkPieceIdempotence(t *trial) error {
	switch {
	case !t.info.Idempotent:
		return skip("the plugin does not declare idempotence")
	case t.ReadBack == nil:
		return needsReadBack
	}
	raced := t.ordinary(0, 20, 20)
	racedBatch := doubted(t.seal(raced))
	var rivals errgroup.Group
	for _, perPiece := range []int{0, 1, 7} {
		rivals.Go(func() error { return t.sendWhole(cut(racedBatch, perPiece)) })
	}
	if err := rivals.Wait(); err != nil {
		return err
	}
	wholeFirst, err := t.repeat(0, 3)
	if err != nil {
		return err
	}
	cutFirst, err := t.repeat(3, 2, 0)
	if err != nil {
		return err
	}
	return t.expectOnce(slices.Concat(raced, wholeFirst, cutFirst))
}

// repeat sends one sealed batch cut in each of these ways, with a kill after the first. It returns
// the records that were delivered.
func (t *trial) repeat(first int, again ...int) (delivered []connectors.Record, err error) {
	records := t.motley()
	request := t.seal(records)
	want, err := t.send(cut(request, first))
	if err != nil {
		return nil, err
	}
	if err := t.killAndReopen(); err != nil {
		return nil, fmt.Errorf("after a kill: %w", err)
	}
	for _, perPiece := range again {
		got, err := t.send(cut(doubted(request), perPiece))
		if err != nil {
			return nil, err
		}
		if !sameFates(want, got, len(records)) {
			return nil, errors.New("a repeated batch that was cut otherwise did not get the same rejections, so dead letters would be lost or invented")
		}
	}
	for i, fate := range outcomes(want, len(records)) {
		if fate.Verdict == wire.Delivered {
			delivered = append(delivered, records[i])
		}
	}
	return delivered, nil
}

// checkManyRejections passes the limit on marks with a batch's very last record.
func checkManyRejections(t *trial) error {
	probe, err := t.send(cut(t.pack(t.mixed()), 1))
	if err != nil {
		return err
	}
	if len(probe.Marks) == 0 {
		return skip("the sink does not mark a binary value as rejected")
	}
	records := t.ordinary(0, 5, 20)
	for range wire.MaxMarks + 1 {
		records = append(records, t.raw([]byte("\xff\x00"+randomHex(8))))
	}
	request := cut(t.sealIfAble(records), 1000)
	result, err := t.send(request)
	if err == nil {
		err = t.expectTruthful(records, result)
	}
	if err != nil || request.Seal == nil {
		return err
	}
	if result, err = t.send(doubted(request)); err != nil {
		return err
	}
	return t.expectTruthful(records, result)
}

func checkStoredSize(t *trial) error {
	for _, perPiece := range []int{0, 3} {
		result, err := t.send(cut(t.pack(t.ordinary(0, 10, 20)), perPiece))
		if err != nil {
			return err
		}
		if result.Stored == 0 {
			return errors.New("the plugin declares that it stores files, but did not give the size of one")
		}
	}
	return nil
}
