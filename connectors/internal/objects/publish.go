package objects

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors"
)

const (
	// maxHeld bounds the files that await publishing, and so the work after the last piece.
	maxHeld       = 128
	maxHeldBytes  = 8 << 20
	publishAtOnce = 8
)

// hold takes a closed file, to publish it with others.
func (w *writing) hold(o *output) error {
	if o.draft != nil || !w.mayPublish && w.heldBytes+cap(o.buffer) > maxHeldBytes {
		if err := o.finishDraft(); err != nil {
			return err
		}
	}
	w.held, w.heldBytes = append(w.held, o), w.heldBytes+cap(o.buffer)
	if w.mayPublish && (o.draft != nil || len(w.held) >= maxHeld || w.heldBytes > maxHeldBytes) {
		return w.publishHeld()
	}
	return nil
}

// publishHeld tries every file even if some fail, so that a retry has fewer left.
func (w *writing) publishHeld() (failure error) {
	var group errgroup.Group
	group.SetLimit(publishAtOnce)
	for _, o := range w.held {
		group.Go(func() error {
			o.result = o.publish()
			return nil
		})
	}
	_ = group.Wait()
	for _, o := range w.held {
		err := w.settle(o)
		if class, _ := connectors.Classify(err); class == connectors.ClassFatal {
			failure = err
		}
		failure = cmp.Or(failure, err)
	}
	w.discard(w.held)
	w.held, w.heldBytes = nil, 0
	return failure
}

// settle notes what became of a file, and whether it needs another round.
func (w *writing) settle(o *output) error {
	switch err, fate := o.result, o.fate; {
	case err == nil:
		fate.stored, w.published = new(o.receipt), true
		w.batch.Stored(o.receipt.size)
		return nil
	case errors.Is(err, ErrTaken) && o.mayTryWhole():
		fate.style.whole, fate.sum = true, nil
	case errors.Is(err, ErrTaken):
		return errDiffers(o.name(), w.batch)
	case errors.Is(err, ErrNameTooLong):
		fate.refusal = connectors.Reject(err)
	case !errors.Is(err, ErrRedo):
		return err
	}
	w.again = append(w.again, o.file)
	return nil
}

// discard removes drafts side by side, as each may wait for a store that is down.
func (w *writing) discard(outputs []*output) {
	var group sync.WaitGroup
	for _, o := range outputs {
		if delete(w.outputs, o); o.draft != nil {
			group.Go(o.discard)
		}
	}
	group.Wait()
}

func (w *writing) discardAll() { w.discard(slices.Collect(maps.Keys(w.outputs))) }
