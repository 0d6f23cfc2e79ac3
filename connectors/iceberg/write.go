package iceberg

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/catalog"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/ledger"
)

// maxRounds is how often a batch is begun before the worker is asked to try later.
const maxRounds = 10

var (
	// errAgain ends a round whose files suit an older version of a table, or that has learnt of an earlier delivery.
	errAgain = errors.New("the table keeps changing while the batch is written")
	// errSettled says that a later batch has put the stream's floor above this one.
	errSettled = errors.New("the batch is a repeat")
)

// delivery is what one write of a batch keeps from round to round.
type delivery struct {
	sink   *sink
	batch  *connectors.Batch
	pieces iter.Seq2[*connectors.Batch, error]
	// oldest is the age of a table's version that is good enough to start with.
	oldest time.Time
	// earlier is the records that earlier deliveries rejected, as any of the tables recorded.
	earlier ledger.Set
	// unusable is the tables that could not be created, by key.
	unusable map[string]error
	// committed is the tables that have an unsealed batch already, by key.
	committed map[string]*ledger.Entry
	// shared says that the worker may have sent other batches to share this one's commit.
	shared bool
	// mayBeStored says that files went to a committer, or that a table has the batch already.
	mayBeStored bool
}

func (s *sink) write(ctx context.Context, batch *connectors.Batch, pieces iter.Seq2[*connectors.Batch, error]) (err error) {
	d := &delivery{sink: s, batch: batch, pieces: pieces, unusable: map[string]error{}, committed: map[string]*ledger.Entry{}}
	if batch.Witness || batch.Seal != nil && batch.Seal.InDoubt {
		d.oldest = time.Now()
	}
	for range maxRounds {
		if err = newRound(d).run(ctx); !errors.Is(err, errAgain) {
			break
		}
	}
	if errors.Is(err, errSettled) {
		warnSettled(batch.Seal)
		// A sink that has begun on the pieces must reach their end.
		return d.each(ctx, func(int, *connectors.Batch, int) error { return nil })
	}
	if class, _ := connectors.Classify(err); err != nil && class != connectors.ClassReject && !d.mayBeStored {
		return fmt.Errorf("%w; %w", err, connectors.ErrUnwritten)
	}
	return err
}

// each passes over the batch. A record's place counts from the start of the first piece.
func (d *delivery) each(ctx context.Context, visit func(place int, piece *connectors.Batch, index int) error) error {
	place := 0
	for piece, err := range d.pieces {
		if err != nil {
			return err
		}
		for index := range piece.Records {
			if place%256 == 0 && ctx.Err() != nil {
				return fmt.Errorf("write the batch's files: %w", ctx.Err())
			}
			if err := visit(place, piece, index); err != nil {
				return err
			}
			place++
		}
	}
	return nil
}

// round is one try at a batch, against one version of each of its tables.
type round struct {
	*delivery
	began time.Time
	router
	rejections rejections
}

func newRound(d *delivery) *round {
	return &round{delivery: d, began: time.Now(), router: newRouter()}
}

// run marks the records last, since a mark cannot be taken back if another round follows.
func (r *round) run(ctx context.Context) error {
	defer func() {
		for _, to := range r.targets {
			to.release()
		}
	}()
	if err := r.writeFiles(ctx); catalog.IsMissing(err) {
		r.oldest = time.Now() // a table was dropped, as the request for its store's settings found
		return errAgain
	} else if err != nil {
		return err
	}
	if err := r.reconcile(ctx); err != nil {
		return err
	}
	if err := r.checkSize(); err != nil {
		return err
	}
	if !r.batch.Witness {
		if err := r.commit(ctx); err != nil {
			r.markCommitted(err)
			return err
		}
	}
	return r.mark(ctx)
}

// reconcile lets a table's refusals stand only if its version is current, and it may not be changed to suit them.
func (r *round) reconcile(ctx context.Context) (outcome error) {
	for _, to := range r.targets {
		switch err := r.reconcileTarget(ctx, to); {
		case errors.Is(err, errAgain):
			outcome = err
		case err != nil:
			return err
		}
	}
	return outcome
}

func (r *round) reconcileTarget(ctx context.Context, to *target) error {
	if to.refused && to.version != nil {
		latest, err := to.table.since(ctx, r.began)
		if err != nil {
			return againIfMissing(err)
		}
		if entry, err := r.recorded(latest); err != nil {
			return err
		} else if entry != nil || latest.layout.key != to.version.layout.key {
			return errAgain
		}
	}
	if to.proposal == nil || !to.proposal.changed || r.batch.Witness {
		return nil
	}
	err := to.table.adopt(ctx, to.proposal)
	if _, ok := errors.AsType[unusableError](err); ok && r.sink.namer.chosen {
		r.unusable[to.key], err = err, nil
	}
	if err != nil {
		return err
	}
	return errAgain
}

// commit records the rejections of the whole batch in each table, so that any one of them can repeat them.
func (r *round) commit(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(32)
	entry := ledger.Entry{ID: r.batch.ID, Rejected: r.rejections.places, Reason: r.rejections.firstReason()}
	outcomes, wait := make([]error, len(r.targets)), awaitOthers(r.batch)
	r.shared = true
	for i, to := range r.targets {
		if len(to.written) > 0 {
			r.mayBeStored = true
			for _, file := range to.written {
				r.batch.Stored(file.FileSizeBytes())
			}
			group.Go(func() error {
				outcomes[i] = to.commit(ctx, r.batch.Seal, entry, wait)
				return nil
			})
		}
	}
	_ = group.Wait()
	var outcome error
	for i, to := range r.targets {
		switch err := outcomes[i]; {
		case err == nil && len(to.written) > 0 && r.batch.Seal == nil:
			r.committed[to.key] = &entry
		case err != nil && (outcome == nil || errors.Is(outcome, errAgain)):
			outcome = err
		}
	}
	return outcome
}
