//go:build real

package mirror

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/jackc/pgx/v5"
)

// table is what the workload knows of one of the source's tables.
type table struct {
	name    string
	key     keyKind
	columns []*column
	// fixed tables get no DDL and are not truncated.
	fixed bool
}

type column struct {
	name string
	typ  columnType
	// large, if set, makes a value that PostgreSQL stores out of line, from the number at %d.
	large   string
	notNull bool
}

// keyKind is a primary key. Its values are made from small numbers, so that keys are used again.
type keyKind struct{ definition, columns, value string }

var keyKinds = []keyKind{
	{"id integer", "id", "%d"},
	{"id bigint", "id", "9007199254740992 + %d"},
	{`"Id" text`, `"Id"`, `'k "é" ' || %d`},
	{"id uuid", "id", "md5('%d')::uuid"},
	{"id numeric(8,2)", "id", "%d / 4.0"},
	{"day date, n smallint", "day, n", "date '2024-02-27' + %[1]d / 5, %[1]d %% 5"},
}

func (k keyKind) of(n int) string { return fmt.Sprintf(k.value, n) }

func (k keyKind) is(n int) string { return fmt.Sprintf("(%s) = (%s)", k.columns, k.of(n)) }

// largeColumns has each type for which Debezium sends a stand-in when the value has not changed.
var largeColumns = []struct{ typ, value string }{
	{"text", "string_agg(md5((n + %d)::text), '') FROM generate_series(1, 80) n"},
	{"xml", "string_agg(md5((n + %d)::text), '')::xml FROM generate_series(1, 80) n"},
	{"bytea", "string_agg(sha256((n + %d)::text::bytea), '') FROM generate_series(1, 80) n"},
	{"jsonb", "jsonb_agg(md5((n + %d)::text)) FROM generate_series(1, 80) n"},
	{"hstore", "hstore('k', string_agg(md5((n + %d)::text), '')) FROM generate_series(1, 80) n"},
	{"tsvector", "string_agg(md5((n + %d)::text), ' ')::tsvector FROM generate_series(1, 80) n"},
	{"text[]", "array_agg(md5((n + %d)::text)) FROM generate_series(1, 80) n"},
	{"bytea[]", "array_agg(sha256((n + %d)::text::bytea)) FROM generate_series(1, 80) n"},
	{"jsonb[]", "array_agg(to_jsonb(md5((n + %d)::text))) FROM generate_series(1, 80) n"},
	{"uuid[]", "array_agg(md5((n + %d)::text)::uuid) FROM generate_series(1, 160) n"},
	{"integer[]", "array_agg(n + %d) FROM generate_series(1, 600) n"},
	{"bigint[]", "array_agg(n + %d) FROM generate_series(1, 300) n"},
	{"date[]", "array_agg(date '2024-01-01' + n + %d) FROM generate_series(1, 600) n"},
}

// defaults are those of added columns. Debezium can report each of them.
var defaults = []struct{ typ, clause string }{
	{"integer", "NOT NULL DEFAULT 7"},
	{"smallint", "DEFAULT -1"},
	{"bigint", "DEFAULT 9007199254740993"},
	{"boolean", "NOT NULL DEFAULT true"},
	{"text", "DEFAULT 'it''s new'"},
	{"numeric(12,3)", "DEFAULT 1.5"},
	{"double precision", "DEFAULT -1.5"},
	{"date", "DEFAULT '2024-02-29'"},
	{"timestamp without time zone", "DEFAULT '2024-02-29 12:00:00'"},
	{"timestamp with time zone", "DEFAULT '2024-02-29 12:00:00+00'"},
	{"uuid", "DEFAULT '123e4567-e89b-12d3-a456-426614174000'"},
	{"jsonb", `DEFAULT '{"a": 1}'`},
	{"mood", "DEFAULT 'sad'"},
}

// wider has the type that a column may be widened to. An integer never becomes a numeric,
// as Debezium can fail on that column afterwards.
var wider = map[string]string{
	"smallint": "integer", "integer": "bigint", "real": "double precision",
	"numeric(12,3)": "numeric(20,5)", "character varying(10)": "text",
}

func (c *column) quoted() string { return pgx.Identifier{c.name}.Sanitize() }

func (c *column) value(random *rand.Rand) string {
	switch {
	case !c.notNull && random.IntN(6) == 0:
		return "NULL"
	case c.large != "":
		return fmt.Sprintf("(SELECT "+c.large+")", random.IntN(100_000))
	}
	return quote(c.typ.values[random.IntN(len(c.typ.values))])
}

// definition keeps small values in the row, since Debezium has no stand-in for most of their types.
func (t *table) definition() string {
	parts := []string{t.key.definition}
	for _, c := range t.columns {
		part := c.quoted() + " " + c.typ.name
		if c.large != "" {
			part += " STORAGE EXTERNAL"
		} else {
			part += " STORAGE PLAIN"
		}
		parts = append(parts, part)
	}
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", t.name, strings.Join(parts, ", "), t.key.columns)
}

// tableOfAll has a column of each type.
func tableOfAll(name string, types []columnType) *table {
	t := &table{name: name, key: keyKinds[0], fixed: true}
	for i, typ := range types {
		t.columns = append(t.columns, &column{name: columnName(i), typ: typ})
	}
	return t
}

// everyValue returns statements that insert each value of each column, and NULL, from a key on.
func (t *table) everyValue(firstKey, rows int) (statements []string) {
	for row := range rows {
		values := []string{t.key.of(firstKey + row)}
		for _, c := range t.columns {
			value := "NULL"
			if row < len(c.typ.values) {
				value = quote(c.typ.values[row])
			}
			values = append(values, value)
		}
		statements = append(statements, fmt.Sprintf("INSERT INTO %s VALUES (%s)", t.name, strings.Join(values, ", ")))
	}
	return statements
}
