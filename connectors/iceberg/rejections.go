package iceberg

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/iceberg/internal/ledger"
)

// maxReasons is how many rejected records keep a reason of their own. It is also
// the most that the protocol lets a batch in pieces have, unless it is in doubt.
const maxReasons = 10_000

// rejections is the records of a batch that are left out.
type rejections struct {
	places  ledger.Set
	count   int
	reasons map[int]error
	first   error
}

func (r *rejections) add(place int, reason error) {
	if r.places.Add(place); r.count == 0 {
		r.first, r.reasons = reason, map[int]error{}
	}
	if r.count++; r.count <= maxReasons {
		r.reasons[place] = reason
	}
}

func (r *rejections) firstReason() string {
	if r.first == nil {
		return ""
	}
	return strings.ToValidUTF8(fmt.Sprintf("%.300s", r.first), "?")
}

// checkSize has a batch halved, before anything is committed, if it is too much for one write.
func (r *round) checkSize() error {
	var excess error
	switch inDoubt := r.batch.Seal != nil && r.batch.Seal.InDoubt; {
	case r.overflow:
		excess = fmt.Errorf("the batch spans more than %d partitions; partition the table more coarsely, or lower aggregation.max_records", maxFiles)
	case r.rejections.count > maxReasons && len(r.batch.Records) == 0 && !inDoubt:
		excess = fmt.Errorf("more than %d records of the batch were rejected, the first since %w", maxReasons, r.rejections.first)
	default:
		return nil
	}
	for _, to := range r.targets {
		if to.entry != nil {
			// Part of the batch is written, so its halves would repeat that part.
			return errors.New(excess.Error())
		}
	}
	return connectors.Reject(excess)
}

func (r *round) mark(ctx context.Context) error {
	if r.rejections.count == 0 {
		return nil
	}
	shared := fmt.Errorf("too many records of the batch were rejected to keep each reason; that of one was: %w", r.rejections.first)
	return r.each(context.WithoutCancel(ctx), func(place int, piece *connectors.Batch, index int) error {
		if reason := r.rejections.reasons[place]; reason != nil {
			piece.Mark(index, connectors.Reject(reason))
		} else if r.rejections.places.Has(place) {
			piece.Mark(index, connectors.Reject(shared))
		}
		return nil
	})
}

// markCommitted spares the tables that have an unsealed batch from getting it again
// with each retry for another. A batch in pieces takes no such marks.
func (r *round) markCommitted(failure error) {
	for i := 0; i < len(r.batch.Records) && len(r.committed) > 0 && !errors.Is(failure, errAgain); i++ {
		key, err := r.sink.namer.appendKey(r.key[:0], &r.batch.Records[i])
		if r.key = key; err == nil && r.committed[string(key)] != nil && !r.rejections.places.Has(i) {
			r.batch.Mark(i, nil)
		}
	}
}

func warnSettled(seal *connectors.Seal) {
	slog.Warn("a batch is not written again, as a later commit had settled its offsets; to deliver old records again, reset the group's offsets rather than restore them",
		"stream", seal.Stream, "last_offset", seal.Last)
}
