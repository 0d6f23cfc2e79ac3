package guard

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/bulk"
)

// ErrConflict says that another transaction changed a row after this one had read its version.
var ErrConflict = errors.New("another worker changed the same row at the same time")

// Row is what is stored about one key.
type Row struct {
	// Key is the key's values, as the text of an array.
	Key string
	// Known says that a change has been applied, and Changed that the row must be saved.
	Known, Changed bool
	Version        Version
	Deleted        bool
	Notes

	// revision is 0 until the row is stored, and place is then its ctid.
	revision int64
	place    [6]byte
}

// Notes are what only some rows need.
type Notes struct {
	// Kept has the columns that the last change left as they were, each with the version of its value.
	Kept map[string]Version `json:"kept,omitempty"`
	// PassedDelete says that an old delete was passed over, so its tombstone must be too.
	PassedDelete bool `json:"passed_delete,omitempty"`
	// MovedAt is the version that the row had when it moved to another key.
	MovedAt *Version `json:"moved_at,omitempty"`
	// Source is the row's, as an index into [State.Sources].
	Source int `json:"source,omitempty"`
}

// Apply notes a change.
func (r *Row) Apply(v Version, deleted bool) {
	// The same record may come again between an old delete and its tombstone.
	notes := Notes{PassedDelete: r.PassedDelete && v.Offset == r.Version.Offset}
	r.Version, r.Deleted, r.Notes = v.Replacing(r.Version), deleted, notes
	r.Known, r.Changed = true, true
}

// QueueLoad fills in rows that have only their keys. It keeps the slice, and sorts it.
func (t *Table) QueueLoad(batch *bulk.Batch, rows []*Row) {
	if len(rows) == 0 {
		return
	}
	// Each look-up then finds most of its index pages in the CPU's cache.
	slices.SortFunc(rows, byKey)
	params := []bulk.Column{{Type: bulk.Bigint}, {}}
	for n, r := range rows {
		params[0].AddInt(int64(n))
		params[1].AddString(r.Key)
	}
	// LIMIT makes it one look-up for each key, whatever the statistics say.
	sql := fmt.Sprintf(`SELECT n, found.* FROM %s, LATERAL (SELECT ctid, revision, version, deleted_at IS NOT NULL, notes::text
		FROM %s WHERE relation = %d::oid AND key = given.key LIMIT 1) found`, bulk.Given("n", "key"), t.store.rows(), t.relation)
	batch.Queue(bulk.Statement{SQL: sql, Params: params, Row: func(found [][]byte) error {
		if err := rows[bulk.Int(found[0])].read(found[1:]); err != nil {
			return fmt.Errorf("a row of %s is damaged; restore it: %w", t.store.rows(), err)
		}
		return nil
	}})
}

func byKey(a, b *Row) int   { return strings.Compare(a.Key, b.Key) }
func byPlace(a, b *Row) int { return bytes.Compare(a.place[:], b.place[:]) }

func (r *Row) read(stored [][]byte) (err error) {
	r.Known, r.Deleted, r.revision = true, stored[3][0] == 1, bulk.Int(stored[1])
	copy(r.place[:], stored[0])
	if r.Version, err = parseArray(stored[2]); err == nil && len(stored[4]) > 0 {
		err = json.Unmarshal(stored[4], &r.Notes)
	}
	return err
}

// QueueSave stores the rows that have changed, which also locks them. The batch fails with
// [ErrConflict] if one is no longer as it was loaded, or was not loaded and exists.
func (t *Table) QueueSave(batch *bulk.Batch, rows []*Row) {
	added, replaced := make([]*Row, 0, len(rows)), make([]*Row, 0, len(rows))
	for _, r := range rows {
		if r.Changed && r.revision == 0 {
			added = append(added, r)
		} else if r.Changed {
			replaced = append(replaced, r)
		}
	}
	// Transactions lock in one order, so that they do not deadlock. For stored rows that is the order on disk,
	// which holds whether the server looks each one up or scans the table.
	slices.SortFunc(added, byKey)
	slices.SortFunc(replaced, byPlace)
	queueRows(batch, added, fmt.Sprintf(`INSERT INTO %s (relation, key, revision, version, notes, deleted_at) SELECT %d::oid, key, 1,
		$5[at + 1 : at + 10], notes::jsonb, CASE WHEN deleted THEN now() END FROM %s`, t.store.rows(), t.relation, bulk.Given("key", "at", "notes", "deleted")))
	// A row is found by its ctid, which spares a search of the index. Its key is compared too, as the ctid may have
	// been reused, but inside CASE, so that the planner does not choose the index after all.
	queueRows(batch, replaced, fmt.Sprintf(`UPDATE %s known SET revision = given.revision + 1,
		version = $7[at + 1 : at + 10], notes = given.notes::jsonb, deleted_at = CASE WHEN deleted THEN now() END FROM %s
		WHERE known.ctid = place AND CASE WHEN known.key = given.key THEN relation = %d::oid AND known.revision = given.revision END`,
		t.store.rows(), bulk.Joined("key", "at", "notes", "deleted", "place", "revision"), t.relation))
}

// queueRows takes rows that are all stored, or all new. Their versions go last and in one array, as
// PostgreSQL has no array of arrays.
func queueRows(batch *bulk.Batch, rows []*Row, sql string) {
	if len(rows) == 0 {
		return
	}
	params, versions := []bulk.Column{{}, {Type: bulk.Bigint}, {}, {Type: bulk.Boolean}}, bulk.Column{Type: bulk.Bigint}
	if rows[0].revision != 0 {
		params = append(params, bulk.Column{Type: bulk.TID}, bulk.Column{Type: bulk.Bigint})
	}
	for _, r := range rows {
		var notes []byte
		if len(r.Kept) > 0 || r.PassedDelete || r.MovedAt != nil || r.Source != 0 {
			notes, _ = json.Marshal(r.Notes)
		}
		params[0].AddString(r.Key)
		params[1].AddInt(int64(versions.Len()))
		params[2].Add(notes)
		params[3].AddBool(r.Deleted)
		if r.revision != 0 {
			params[4].Add(r.place[:])
			params[5].AddInt(r.revision)
		}
		for _, n := range r.Version.numbers() {
			versions.AddInt(n)
		}
	}
	params = append(params, versions)
	batch.Queue(bulk.Statement{SQL: sql, Params: params, Done: func(affected int64, refusal error) error {
		if refusal == nil && affected != int64(len(rows)) {
			return ErrConflict
		}
		return ConflictIfTaken(affected, refusal)
	}})
}

// ConflictIfTaken is the [bulk.Statement.Done] of an insert of keys that are thought to be new.
func ConflictIfTaken(_ int64, refusal error) error {
	// The row that has the key may be met first in any of the table's indexes.
	const uniqueViolation, exclusionViolation = "23505", "23P01"
	if server, ok := errors.AsType[*pgconn.PgError](refusal); ok && (server.Code == uniqueViolation || server.Code == exclusionViolation) {
		return ErrConflict
	}
	return refusal
}

// Truncate notes a truncate, and forgets the rows that it removes. It needs the exclusive lock, and
// returns a query for the keys of the rows that are newer, each a text[].
func (t *Table) Truncate(ctx context.Context, v Version) (survivors string, err error) {
	t.Truncated = &v
	if err := t.Save(ctx); err != nil {
		return "", err
	}
	own := fmt.Sprintf("FROM %s WHERE relation = %d::oid AND ", t.store.rows(), t.relation)
	_, err = t.conn.Exec(ctx, "DELETE "+own+v.olderSQL())
	return "SELECT key::text[] " + own + "deleted_at IS NULL", err
}

// Moves holds the values of rows whose keys have changed, from the delete of the old key until the
// create of the new one. It is by [Version.Change] and then by column, and nil stands for null.
type Moves map[string]map[string]*string

// Change names a change of key. Both of its events have the same name.
func (v Version) Change() string {
	// The first part of a position may differ when an event is sent again.
	return fmt.Sprintf("%d.%d@%d", v.Position[1], v.Position[2], v.Committed)
}

// QueueLoadMoves adds those of the changes that are stored to moves.
func (t *Table) QueueLoadMoves(batch *bulk.Batch, changes bulk.Column, moves Moves) {
	sql := fmt.Sprintf(`SELECT change, cells::text FROM %s WHERE relation = %d::oid AND change = ANY ($1)`, t.store.moves(), t.relation)
	batch.Queue(bulk.Statement{SQL: sql, Params: []bulk.Column{changes}, Row: func(found [][]byte) error {
		var cells map[string]*string
		if err := json.Unmarshal(found[1], &cells); err != nil {
			return fmt.Errorf("a row of %s is damaged; restore it: %w", t.store.moves(), err)
		}
		moves[string(found[0])] = cells
		return nil
	}})
}

// QueueSaveMoves stores the moves that have begun, and forgets those that have ended.
func (t *Table) QueueSaveMoves(batch *bulk.Batch, begun Moves, ended bulk.Column) {
	if len(begun) > 0 {
		params := make([]bulk.Column, 2)
		for change, cells := range begun {
			encoded, _ := json.Marshal(cells)
			params[0].AddString(change)
			params[1].Add(encoded)
		}
		sql := fmt.Sprintf(`INSERT INTO %s (relation, change, cells) SELECT %d::oid, change, cells::jsonb FROM %s ON CONFLICT DO NOTHING`,
			t.store.moves(), t.relation, bulk.Given("change", "cells"))
		batch.Queue(bulk.Statement{SQL: sql, Params: params})
	}
	if ended.Len() > 0 {
		sql := fmt.Sprintf(`DELETE FROM %s WHERE relation = %d::oid AND change = ANY ($1)`, t.store.moves(), t.relation)
		batch.Queue(bulk.Statement{SQL: sql, Params: []bulk.Column{ended}})
	}
}
