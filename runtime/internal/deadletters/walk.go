package deadletters

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/dlq"
)

// maxOthers bounds the names kept of other connectors.
const maxOthers = 100

// Entry is a letter in the DLQ. Its bytes last until the visit returns.
type Entry struct {
	dlq.Letter
	Place Place
	// HasContext is false for a letter without error headers. Its record then
	// has its place in the DLQ for coordinates.
	HasContext bool
	// Fate is this letter's, or that of another of the same record.
	Fate Fate
	// Repeat says that the walk has already visited a letter of the same record.
	Repeat bool
}

// Time returns when the record failed or, failing that, its timestamp.
func (e *Entry) Time() time.Time {
	if e.FailedAt.IsZero() {
		return e.Record.Timestamp
	}
	return e.FailedAt
}

// Others counts the letters that were left out as other connectors', by name.
type Others map[string]int64

// ErrEnough, returned by a visit, ends a walk early and is no error.
var ErrEnough = errors.New("enough letters")

// Walk visits the letters that filter selects, by DLQ partition and offset.
func (q *Queue) Walk(ctx context.Context, filter Filter, visit func(*Entry) error) (Others, error) {
	known, err := q.readReceipts(ctx)
	if err != nil && ctx.Err() == nil {
		q.spec.Note("cannot tell which letters were replayed or dismissed, so all are shown as pending: " + err.Error())
		known = nil
	}
	others, err := q.walk(ctx, "reading", filter, known, visit)
	if errors.Is(err, ErrEnough) {
		err = nil
	}
	return others, err
}

func (q *Queue) walk(ctx context.Context, stage string, filter Filter, known fates, visit func(*Entry) error) (Others, error) {
	return q.walkAll(ctx, stage, filter, known, func(e *Entry, selected bool) error {
		if !selected {
			return nil
		}
		return visit(e)
	})
}

// walkAll also visits the connector's letters that filter does not select.
func (q *Queue) walkAll(ctx context.Context, stage string, filter Filter, known fates, visit func(e *Entry, selected bool) error) (Others, error) {
	var (
		prints        fingerprinter
		done, visited recent
		others        = Others{}
	)
	// A record can have several letters, and the one with a receipt may not be the first. So a
	// first pass collects the fingerprints of those that have one.
	if len(known) > 0 {
		err := q.scan(ctx, "looking for repeats", q.ranges, func(stored *connectors.Record) error {
			if fate := known.of(Place{stored.Partition, stored.Offset}); fate != Pending {
				letter, _ := dlq.Parse(*stored)
				done.raise(prints.of(&letter.Record), fate)
			}
			return nil
		})
		if err != nil {
			return others, err
		}
	}
	return others, q.scan(ctx, stage, q.ranges, func(stored *connectors.Record) error {
		e := Entry{Place: Place{stored.Partition, stored.Offset}}
		e.Letter, e.HasContext = dlq.Parse(*stored)
		record := prints.of(&e.Record)
		if e.Fate = max(known.of(e.Place), done.fate(record)); e.Fate != Pending {
			done.raise(record, e.Fate)
		}
		if !filter.AnyConnector && e.Connector != "" && e.Connector != q.spec.Connector.Name {
			if name := clip(e.Connector); len(others) < maxOthers || others[name] > 0 {
				others[name]++
			}
			return nil
		}
		if !filter.selects(&e) {
			return visit(&e, false)
		}
		e.Repeat = visited.has(record)
		visited.add(record)
		return visit(&e, true)
	})
}
