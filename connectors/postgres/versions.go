package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/bulk"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/native"
)

const pruneInterval = time.Hour

var (
	errForgotten = errors.New("the record is older than the deletes that are still remembered, so it could bring a deleted row back; " +
		"send the row anew if it should exist, and raise remember_deletes")
	errNoOrder = errors.New("offsets and timestamps disagree on whether the record is older than its row's last, as when a topic is made again; " +
		"produce it anew, with a current timestamp, if it should apply")
)

// versions is what an instance knows of the guard's tables.
type versions struct {
	exist atomic.Bool
	// pruned has the time at which each table's expired deletes were last forgotten.
	pruned sync.Map
}

func (v *versions) isPruneDue(table string) bool {
	last, found := v.pruned.Load(table)
	return !found || time.Since(last.(time.Time)) > pruneInterval
}

func (s *sink) prune(ctx context.Context, name string, t *guard.Table) error {
	more, err := t.Prune(ctx, s.config.RememberDeletes)
	if err == nil && !more {
		s.versions.pruned.Store(name, time.Now())
	}
	return err
}

func (s *sink) store() guard.Store {
	if schema := s.config.ownSchema(); schema != "" {
		return guard.Store(quote(schema) + ".")
	}
	return ""
}

// createGuard looks first, as even IF NOT EXISTS needs the right to create.
func (s *sink) createGuard(ctx context.Context, tx *transaction) error {
	if s.versions.exist.Load() {
		return nil
	}
	defer tx.rollback(ctx)
	if err := tx.begin(ctx); err != nil {
		return err
	}
	found, err := tableExists(ctx, tx.conn, string(s.store())+guard.Names[len(guard.Names)-1])
	if err == nil && !found && s.mirror != nil {
		err = tx.createSchema(ctx, s.config.ownSchema())
	}
	if err == nil && !found {
		err = tx.define(ctx, s.store().Definition()...)
	}
	if err == nil {
		err = tx.commit(ctx)
	}
	s.versions.exist.Store(err == nil)
	return err
}

// isReplay reports whether a batch is of dead letters.
func isReplay(batch *connectors.Batch) bool { return len(batch.Logs) == 0 }

// appendKeyPart adds a value to the text of an array, in one spelling for all that the column holds equal.
func appendKeyPart(key []byte, c *column, text []byte) []byte {
	switch {
	case c.valueType.name == "citext" || c.valueType.oid == pgtype.UUIDOID:
		text = bytes.ToLower(text)
	case c.valueType.oid == pgtype.NumericOID && bytes.Contains(text, []byte(".")) && !bytes.ContainsAny(text, "eE"):
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	if len(key) == 0 {
		key = append(key, '{')
	} else {
		key[len(key)-1] = ','
	}
	return append(native.AppendQuoted(key, text), '}')
}

// versioned is one table's part of a plan, under the setting versioning.
type versioned struct {
	*guard.Table
	rows  []*guard.Row
	byKey map[string]*guard.Row
}

// execute writes a plan, without the rows that versioning finds to be old.
func (s *sink) execute(ctx context.Context, tx *transaction, batch *connectors.Batch, p *plan) error {
	if s.config.Versioning != versioningOffset {
		return p.execute(ctx, tx.conn)
	}
	tables, stored, err := s.loadVersions(ctx, tx, p)
	if err != nil {
		return err
	}
	// A row counts for the rows after it in the batch, but is stored only once it has been written.
	latest := make(map[*guard.Row]guard.Row)
	p.rows = slices.DeleteFunc(p.rows, func(r row) bool {
		last, seen := latest[stored[r.record]]
		if !seen {
			last = *stored[r.record]
		}
		v := guard.At(batch, &batch.Records[r.record])
		old, err := isOld(v, &last, tables[r.table].Forgotten, isReplay(batch))
		if err != nil && !batch.Witness {
			p.reject(r.record, err)
		} else if !old {
			latest[stored[r.record]] = guard.Row{Known: true, Version: v}
		}
		return old && !batch.Witness
	})
	if err := p.execute(ctx, tx.conn); err != nil {
		return err
	}
	for _, reject := range p.rejects {
		delete(stored, reject.Index)
	}
	for _, r := range p.rows {
		if written := stored[r.record]; written != nil {
			written.Apply(guard.At(batch, &batch.Records[r.record]), r.isDelete)
		}
	}
	var saves bulk.Batch
	for _, t := range tables {
		t.QueueSave(&saves, t.rows)
	}
	return saves.Run(ctx, tx.conn.PgConn())
}

// isOld orders a plain record. Its timestamp is the producer's choice, so it decides alone only
// between partitions.
func isOld(v guard.Version, last *guard.Row, forgotten int64, replay bool) (bool, error) {
	stored := last.Version
	byOffset, byTime := v.Offset < stored.Offset, v.Sent < stored.Sent
	switch tagged := v.Tag != 0 && stored.Tag != 0; {
	case !last.Known && replay && forgotten != 0 && v.Sent <= forgotten:
		return true, errForgotten
	case !last.Known:
		return false, nil
	case !v.SamePartition(stored):
		return byTime, nil
	case tagged && v.Tag == stored.Tag, !tagged && v.Sent == stored.Sent:
		return byOffset, nil
	case tagged && v.Sent <= stored.Sent, !tagged && replay && byOffset != byTime:
		return true, errNoOrder
	}
	return byOffset && byTime, nil
}

// loadVersions returns the plan's tables, and what is stored for each record's row.
func (s *sink) loadVersions(ctx context.Context, tx *transaction, p *plan) (map[*table]*versioned, map[int]*guard.Row, error) {
	tables, stored := make(map[*table]*versioned), make(map[int]*guard.Row, len(p.rows))
	var key []byte
	for i := range p.rows {
		r := &p.rows[i]
		if tables[r.table] == nil {
			tables[r.table] = &versioned{byKey: make(map[string]*guard.Row)}
		}
		key = key[:0]
		for _, index := range r.table.key {
			key = appendKeyPart(key, &r.table.columns[index], p.param(p.cellsOf(r)[index]))
		}
		t := tables[r.table]
		if t.byKey[string(key)] == nil {
			added := &guard.Row{Key: string(key)}
			t.byKey[added.Key], t.rows = added, append(t.rows, added)
		}
		stored[r.record] = t.byKey[string(key)]
	}
	var loads bulk.Batch
	for _, t := range slices.SortedFunc(maps.Keys(tables), func(a, b *table) int { return strings.Compare(a.name, b.name) }) {
		var err error
		if tables[t].Table, err = s.openVersions(ctx, tx, t); err != nil {
			return nil, nil, fmt.Errorf("the versions of %s: %w", t.name, err)
		}
		tables[t].QueueLoad(&loads, tables[t].rows)
	}
	return tables, stored, loads.Run(ctx, tx.conn.PgConn())
}

// openVersions takes the table's lock alone the first time, and whenever it is time to prune.
func (s *sink) openVersions(ctx context.Context, tx *transaction, t *table) (*guard.Table, error) {
	due := s.versions.isPruneDue(t.name)
	var opening pgx.Batch
	guard.QueueLock(&opening, t.place.name, due)
	opened := s.store().QueueOpen(&opening, tx.conn, t.name)
	if err := tx.conn.SendBatch(ctx, &opening).Close(); err != nil {
		return nil, err
	}
	if !opened.Known {
		if err := opened.Save(ctx); err != nil {
			// Not wrapped, so that it is retried: another worker may have been first.
			return nil, errors.New(err.Error())
		}
	}
	if due {
		return opened, s.prune(ctx, t.name, opened)
	}
	return opened, nil
}
