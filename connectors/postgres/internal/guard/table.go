package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	format = 1
	// lockClass is the first key of the advisory lock on a table. It must never change.
	lockClass = 0x484f4c46
	// pruneLimit bounds the rows that one transaction forgets.
	pruneLimit = 10_000
)

// Names are the tables of a store.
var Names = []string{"holdfast_tables", "holdfast_rows", "holdfast_moves"}

// Store is the guard's tables. It is their schema, quoted and with its dot, or "" for the search path.
type Store string

func (s Store) tables() string { return string(s) + Names[0] }
func (s Store) rows() string   { return string(s) + Names[1] }
func (s Store) moves() string  { return string(s) + Names[2] }

// Definition returns the statements that create the store. A table is known by its OID, so one
// that is dropped and made again starts afresh. The type regclass survives a dump and a restore.
func (s Store) Definition() []string {
	return strings.Split(`CREATE TABLE IF NOT EXISTS `+s.tables()+` (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  relation regclass UNIQUE,
  name text NOT NULL,
  format integer NOT NULL,
  state jsonb NOT NULL
);
CREATE TABLE IF NOT EXISTS `+s.rows()+` (
  relation regclass,
  key text COLLATE "C",
  revision bigint NOT NULL,
  version bigint[] NOT NULL,
  notes jsonb,
  deleted_at timestamptz,
  PRIMARY KEY (relation, key)
);
CREATE INDEX IF NOT EXISTS holdfast_rows_deleted ON `+s.rows()+` (relation, deleted_at) WHERE deleted_at IS NOT NULL;
CREATE TABLE IF NOT EXISTS `+s.moves()+` (
  relation regclass,
  change text,
  cells jsonb NOT NULL,
  written_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (relation, change)
)`, ";\n")
}

// State is what is stored about a whole table.
type State struct {
	// Forgotten is when the newest delete that is no longer remembered was sent.
	Forgotten int64    `json:"forgotten,omitempty"`
	Truncated *Version `json:"truncated,omitempty"`
	// Sources are the tables that it mirrors, and Feeds the connectors and topics that bring them.
	Sources []string `json:"sources,omitempty"`
	Feeds   []Feed   `json:"feeds,omitempty"`
	// Fields are the source's columns in the newest schema, which was first seen at Since.
	Fields []Field  `json:"fields,omitempty"`
	Since  Version  `json:"since,omitzero"`
	Former []Former `json:"former,omitempty"`
}

// Feed is a topic as one connector reads it.
type Feed struct {
	Connector string `json:"connector"`
	Topic     string `json:"topic"`
}

// Field is a column of the source.
type Field struct {
	Name string `json:"name"`
	// Type is the one that matches the source's, if the events have schemas.
	Type string `json:"type,omitempty"`
	// Column is the attnum of the column that holds it, which a rename does not change.
	Column int `json:"column,omitempty"`
	// Fill is set only for a field of the first schema, whose column no one has been asked about.
	Fill Fill `json:"fill,omitempty"`
	// After is set for any later field. It is when the last schema without it was first seen.
	After Version `json:"after,omitzero"`
}

// Fill says what is known of a column's value in rows that are older than the column.
type Fill string

// The kinds of Fill.
const (
	// FillKnown is the column's default, or null.
	FillKnown Fill = ""
	// FillDoubtful is null, unless there is a default of a type whose defaults Debezium leaves out.
	FillDoubtful Fill = "doubtful"
	FillUnknown  Fill = "unknown"
)

// Former is a column that the source had before Until. Its values now belong in Became, or nowhere.
type Former struct {
	Name   string  `json:"name"`
	Until  Version `json:"until"`
	Became string  `json:"became,omitempty"`
	// Stays is the attnum of its column, if that was left as it is.
	Stays int `json:"stays,omitempty"`
}

// Table is one table's part of a store, within a transaction that holds the table's lock.
type Table struct {
	State
	// Known says that its state is stored under its OID.
	Known bool

	store    Store
	conn     *pgx.Conn
	name     string
	id       *int64
	relation uint32
}

// QueueLock takes a table's lock. Writers of rows share it, and whoever changes its state holds it
// alone. It goes by the bare name, which all connectors spell alike.
func QueueLock(batch *pgx.Batch, name string, exclusive bool) {
	function := "pg_advisory_xact_lock_shared"
	if exclusive {
		function = "pg_advisory_xact_lock"
	}
	batch.Queue("SELECT "+function+"($1::int, $2::int)", lockClass, int32(crc32.ChecksumIEEE([]byte(name))))
}

// QueueOpen reads the state of the table with a quoted name, which need not exist yet.
func (s Store) QueueOpen(batch *pgx.Batch, conn *pgx.Conn, quoted string) *Table {
	t := &Table{store: s, conn: conn, name: quoted}
	batch.Queue(`SELECT coalesce(found::oid, 0), id, relation IS NOT NULL, coalesce(format, 0), coalesce(state, '{}')
		FROM to_regclass($1) found LEFT JOIN `+s.tables()+` ON relation = found OR relation IS NULL AND name = $1
		ORDER BY relation LIMIT 1`, quoted).QueryRow(func(row pgx.Row) error {
		var stored int
		var state []byte
		if err := row.Scan(&t.relation, &t.id, &t.Known, &stored, &state); err != nil {
			return err
		}
		if stored > format {
			return fmt.Errorf("%s has the format %d, and this sink knows only format %d; upgrade holdfast-sink-postgres", s.tables(), stored, format)
		}
		return json.Unmarshal(state, &t.State)
	})
	return t
}

// Exists reports whether the table did when its state was read or saved.
func (t *Table) Exists() bool { return t.relation != 0 }

// Save stores the state. It needs the exclusive lock.
func (t *Table) Save(ctx context.Context) error {
	state, err := json.Marshal(t.State)
	if err != nil {
		return err
	}
	sql, args := `INSERT INTO `+t.store.tables()+` (relation, name, format, state) VALUES (to_regclass($1), $1, $2, $3)`, []any{t.name, format, string(state)}
	if t.id != nil {
		sql, args = `UPDATE `+t.store.tables()+` SET relation = to_regclass($1), format = $2, state = $3 WHERE id = $4`, append(args, *t.id)
	}
	err = t.conn.QueryRow(ctx, sql+` RETURNING id, coalesce(relation::oid, 0)`, args...).Scan(&t.id, &t.relation)
	t.Known = t.relation != 0
	return err
}

// Found is a table that has a state.
type Found struct {
	Schema, Name string
	State        State
}

// Find returns the tables whose states contain all of wanted.
func (s Store) Find(ctx context.Context, conn *pgx.Conn, wanted State) ([]Found, error) {
	text, _ := json.Marshal(wanted)
	rows, _ := conn.Query(ctx, `SELECT nspname::text, relname::text, state
		FROM `+s.tables()+` JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
		WHERE state @> $1::text::jsonb ORDER BY id DESC`, string(text))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Found])
}

// ForgetSources returns the statement after which the table takes the next event's source for its own.
func (t *Table) ForgetSources() string {
	return fmt.Sprintf("UPDATE %s SET state = state - 'sources' WHERE id = %d", t.store.tables(), *t.id)
}

// Prune forgets deletes and moves that are older than keep, and all about dropped tables. It
// needs the exclusive lock, and reports whether more is left.
func (t *Table) Prune(ctx context.Context, keep time.Duration) (more bool, err error) {
	var deletes, orphans int
	var newest int64
	err = t.conn.QueryRow(ctx, fmt.Sprintf(`WITH expired AS (
			DELETE FROM %[2]s WHERE ctid = ANY (ARRAY(SELECT ctid FROM %[2]s
				WHERE relation = $1::oid AND deleted_at < now() - $2::bigint * interval '1 millisecond' LIMIT %[4]d)) RETURNING version[6] AS sent
		), dropped AS (
			SELECT relation FROM %[1]s WHERE relation IS NOT NULL AND NOT EXISTS (SELECT FROM pg_class WHERE oid = relation) LIMIT 1 FOR UPDATE SKIP LOCKED
		), orphans AS (
			DELETE FROM %[2]s WHERE ctid = ANY (ARRAY(SELECT ctid FROM %[2]s WHERE relation = (TABLE dropped) LIMIT %[4]d)) RETURNING 1
		), moves AS (
			DELETE FROM %[3]s WHERE relation = (TABLE dropped) OR relation = $1::oid AND written_at < now() - $2::bigint * interval '1 millisecond'
		), emptied AS (
			DELETE FROM %[1]s WHERE relation = (TABLE dropped) AND NOT EXISTS (TABLE orphans)
		)
		SELECT count(*), coalesce(max(sent), 0), (SELECT count(*) FROM dropped) FROM expired`,
		t.store.tables(), t.store.rows(), t.store.moves(), pruneLimit), t.relation, keep.Milliseconds()).Scan(&deletes, &newest, &orphans)
	if err == nil && newest > t.Forgotten {
		t.Forgotten = newest
		err = t.Save(ctx)
	}
	return deletes == pruneLimit || orphans > 0, err
}
