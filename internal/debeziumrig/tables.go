package debeziumrig

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Null stands for SQL's NULL in a [Table].
const Null = "<NULL>"

// Table is a table's content, with each value as PostgreSQL prints it.
type Table struct {
	// Types has each column's type.
	Types map[string]string
	// Key has the primary key's columns, by name.
	Key []string
	// Rows has the values of each row's columns, by the row's key.
	Rows map[string]map[string]string
}

// Tables are a database's tables, by qualified name.
type Tables map[string]*Table

const columnsQuery = `
	SELECT format('%I.%I', nspname, relname), attname, format_type(atttypid, atttypmod),
		EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND attnum = ANY (indkey))
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
	WHERE relkind = 'r' AND attnum > 0 AND NOT attisdropped AND nspname NOT IN ('pg_catalog', 'information_schema')
		AND attname NOT LIKE 'holdfast\_dropped\_%' AND relname <> 'spatial_ref_sys' AND relname NOT LIKE 'holdfast\_%' AND relpersistence <> 't'
	ORDER BY 1, 2`

// ReadTables returns every table but those of PostGIS and of Holdfast's bookkeeping. Each must have a primary key.
func ReadTables(ctx context.Context, conn *pgx.Conn) (Tables, error) {
	tables := make(Tables)
	var name, column, typ string
	var inKey bool
	rows, _ := conn.Query(ctx, columnsQuery)
	_, err := pgx.ForEachRow(rows, []any{&name, &column, &typ, &inKey}, func() error {
		if tables[name] == nil {
			tables[name] = &Table{Types: make(map[string]string), Rows: make(map[string]map[string]string)}
		}
		if tables[name].Types[column] = typ; inKey {
			tables[name].Key = append(tables[name].Key, column)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for name, table := range tables {
		if err := table.readRows(ctx, conn, name); err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
	}
	return tables, nil
}

func (t *Table) readRows(ctx context.Context, conn *pgx.Conn, name string) error {
	results, err := conn.PgConn().Exec(ctx, "TABLE "+name).ReadAll()
	if err != nil {
		return err
	}
	for _, values := range results[0].Rows {
		row := make(map[string]string)
		for i, field := range results[0].FieldDescriptions {
			if row[field.Name] = Null; values[i] != nil {
				row[field.Name] = string(values[i])
			}
		}
		var key []string
		for _, column := range t.Key {
			key = append(key, fmt.Sprintf("%s=%q", column, row[column]))
		}
		id := strings.Join(key, " ")
		if t.Rows[id] != nil {
			return fmt.Errorf("two rows have the key %q", id)
		}
		t.Rows[id] = row
	}
	return nil
}

// Count returns the number of rows, and of values in them.
func (ts Tables) Count() (rows, values int) {
	for _, t := range ts {
		rows, values = rows+len(t.Rows), values+len(t.Rows)*len(t.Types)
	}
	return rows, values
}

// Differences has a line for each table, column, row and value in which got is not as wanted.
func Differences(want, got Tables) (lines []string) {
	for _, name := range keysOf(want, got) {
		if want[name] == nil || got[name] == nil {
			lines = append(lines, name+" is "+absence(got[name] == nil))
			continue
		}
		for _, line := range want[name].differences(got[name]) {
			lines = append(lines, name+": "+line)
		}
	}
	return lines
}

func (t *Table) differences(got *Table) (lines []string) {
	if !slices.Equal(t.Key, got.Key) {
		return []string{fmt.Sprintf("the key is %q, want %q", got.Key, t.Key)}
	}
	for _, column := range keysOf(t.Types, got.Types) {
		if t.Types[column] != got.Types[column] {
			lines = append(lines, fmt.Sprintf("column %q has the type %q, want %q", column, got.Types[column], t.Types[column]))
		}
	}
	for _, key := range keysOf(t.Rows, got.Rows) {
		wantRow, gotRow := t.Rows[key], got.Rows[key]
		if wantRow == nil || gotRow == nil {
			lines = append(lines, "row "+key+" is "+absence(gotRow == nil))
			continue
		}
		for _, column := range slices.Sorted(maps.Keys(wantRow)) {
			if value, ok := gotRow[column]; ok && value != wantRow[column] {
				lines = append(lines, fmt.Sprintf("row %s has %.80q in %q (%s), want %.80q", key, value, column, t.Types[column], wantRow[column]))
			}
		}
	}
	return lines
}

func absence(missing bool) string {
	if missing {
		return "missing"
	}
	return "one too many"
}

func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
