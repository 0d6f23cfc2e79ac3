package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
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

	revision int64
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

// QueueLoad fills in rows that have only their keys.
func (t *Table) QueueLoad(batch *bulk.Batch, rows []*Row) {
	keys := make([]bulk.Column, 1)
	for _, r := range rows {
		keys[0].AddString(r.Key)
	}
	// LIMIT makes it one look-up for each key, whatever the statistics say.
	batch.Queue(fmt.Sprintf(`SELECT n, found.* FROM unnest($1) WITH ORDINALITY wanted (key, n), LATERAL (
		SELECT revision, version, deleted_at IS NOT NULL, notes FROM %s WHERE relation = %d::oid AND key = wanted.key LIMIT 1) found`,
		t.store.rows(), t.relation), keys, func(result *pgconn.Result) error {
		for _, found := range result.Rows {
			n, _ := strconv.Atoi(string(found[0]))
			if err := rows[n-1].read(found[1:]); err != nil {
				return fmt.Errorf("a row of %s is damaged; restore it: %w", t.store.rows(), err)
			}
		}
		return nil
	})
}

func (r *Row) read(stored [][]byte) (err error) {
	r.Known, r.Deleted = true, string(stored[2]) == "t"
	r.revision, _ = strconv.ParseInt(string(stored[0]), 10, 64)
	if r.Version, err = parseArray(stored[1]); err == nil && len(stored[3]) > 0 {
		err = json.Unmarshal(stored[3], &r.Notes)
	}
	return err
}

// QueueSave stores the rows that have changed, which also locks them. The batch fails with
// [ErrConflict] if one is no longer as it was loaded.
func (t *Table) QueueSave(batch *bulk.Batch, rows []*Row) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *Row) bool { return !r.Changed })
	if len(rows) == 0 {
		return
	}
	// All transactions lock in one order, so they cannot deadlock.
	slices.SortFunc(rows, func(a, b *Row) int { return strings.Compare(a.Key, b.Key) })
	columns := make([]bulk.Column, 5)
	var text []byte
	for _, r := range rows {
		columns[0].AddString(r.Key)
		columns[1].Add(strconv.AppendInt(text[:0], r.revision+1, 10))
		text = r.Version.appendArray(text[:0])
		columns[2].Add(text)
		var notes []byte
		if len(r.Kept) > 0 || r.PassedDelete || r.MovedAt != nil || r.Source != 0 {
			notes, _ = json.Marshal(r.Notes)
		}
		columns[3].Add(notes)
		columns[4].AddString(strconv.FormatBool(r.Deleted))
	}
	batch.Queue(fmt.Sprintf(`INSERT INTO %s AS known (relation, key, revision, version, notes, deleted_at)
		SELECT %d::oid, key, revision::bigint, version::bigint[], notes::jsonb, CASE deleted WHEN 'true' THEN now() END
		FROM unnest($1, $2, $3, $4, $5) given (key, revision, version, notes, deleted)
		ON CONFLICT (relation, key) DO UPDATE
		SET revision = excluded.revision, version = excluded.version, notes = excluded.notes, deleted_at = excluded.deleted_at
		WHERE known.revision = excluded.revision - 1`, t.store.rows(), t.relation), columns, func(result *pgconn.Result) error {
		if result.CommandTag.RowsAffected() != int64(len(rows)) {
			return ErrConflict
		}
		return nil
	})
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
	batch.Queue(fmt.Sprintf(`SELECT change, cells FROM %s WHERE relation = %d::oid AND change = ANY ($1)`, t.store.moves(), t.relation),
		[]bulk.Column{changes}, func(result *pgconn.Result) error {
			for _, found := range result.Rows {
				var cells map[string]*string
				if err := json.Unmarshal(found[1], &cells); err != nil {
					return fmt.Errorf("a row of %s is damaged; restore it: %w", t.store.moves(), err)
				}
				moves[string(found[0])] = cells
			}
			return nil
		})
}

// QueueSaveMoves stores the moves that have begun, and forgets those that have ended.
func (t *Table) QueueSaveMoves(batch *bulk.Batch, begun Moves, ended bulk.Column) {
	if len(begun) > 0 {
		columns := make([]bulk.Column, 2)
		for change, cells := range begun {
			encoded, _ := json.Marshal(cells)
			columns[0].AddString(change)
			columns[1].Add(encoded)
		}
		batch.Queue(fmt.Sprintf(`INSERT INTO %s (relation, change, cells) SELECT %d::oid, change, cells::jsonb FROM unnest($1, $2) given (change, cells)
			ON CONFLICT DO NOTHING`, t.store.moves(), t.relation), columns, nil)
	}
	if ended.Len() > 0 {
		batch.Queue(fmt.Sprintf(`DELETE FROM %s WHERE relation = %d::oid AND change = ANY ($1)`, t.store.moves(), t.relation), []bulk.Column{ended}, nil)
	}
}
