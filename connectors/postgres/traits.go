package postgres

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// commands is a set of SQL commands, with the bits of pg_trigger.tgtype.
type commands int

const (
	inserts commands = 4
	deletes commands = 8
	updates commands = 16
)

// traitsLifetime bounds how long a new partition, trigger or right goes unseen.
const traitsLifetime = 10 * time.Second

// traits say what can happen to a row on its way into a table. Those of a view
// include those of the table that it writes to.
type traits struct {
	expires time.Time
	// copyable is false where COPY would fail, pass over a rule, or let a row
	// refer to a later one only because they share a batch.
	copyable                           bool
	isView, readable, hasForeignTables bool
	// intercepted commands meet a trigger or a rule that may store the row elsewhere, or skip it.
	intercepted commands
	// discarded commands meet only rules that do nothing.
	discarded commands
	// security is set if row security applies.
	security *rowSecurity
}

// relationQuery takes a relation's name or OID, and the role whose rights apply to it or 0 for the sink's.
const relationQuery = `WITH parts AS (
		SELECT $1::regclass::oid AS oid UNION SELECT relid::oid FROM pg_partition_tree($1::regclass)
	), rules AS (
		SELECT CASE ev_type WHEN '3' THEN 4 WHEN '4' THEN 8 ELSE 16 END AS command, is_instead, ev_qual::text = '<>' AS always,
			pg_get_ruledef(oid) LIKE '% DO INSTEAD NOTHING;' AS idle
		FROM pg_rewrite WHERE ev_class = $1::regclass AND ev_type <> '1' AND ev_enabled IN ('O', 'A')
	)
	SELECT c.oid, r.oid, relkind = 'v', relhasrules, relnamespace = 'pg_catalog'::regnamespace, has_table_privilege(c.oid, 'SELECT'),
		NOT relhasrules AND NOT relrowsecurity AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND confrelid = c.oid),
		relrowsecurity AND NOT rolsuper AND NOT rolbypassrls AND (relforcerowsecurity OR NOT pg_has_role(r.oid, relowner, 'USAGE')),
		EXISTS (SELECT FROM pg_class WHERE oid = ANY (ARRAY(TABLE parts)) AND relpersistence <> 'p'),
		EXISTS (SELECT FROM pg_class WHERE oid = ANY (ARRAY(TABLE parts)) AND relkind = 'f'),
		(SELECT coalesce(bit_or(tgtype), 0) & 28 FROM pg_trigger
			WHERE tgrelid = ANY (ARRAY(TABLE parts)) AND tgenabled <> 'D' AND tgtype & 1 = 1 AND tgtype & 66 <> 0)
			| (SELECT coalesce(bit_or(command), 0) FROM rules WHERE is_instead),
		(SELECT coalesce(bit_or(command), 0) FROM rules
			WHERE is_instead AND always AND command NOT IN (SELECT command FROM rules WHERE NOT idle)),
		ARRAY(SELECT DISTINCT refobjid::text FROM pg_rewrite w JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = w.oid
			WHERE ev_class = c.oid AND ev_type = '1' AND refclassid = 'pg_class'::regclass AND refobjid <> c.oid),
		CASE WHEN EXISTS (SELECT FROM pg_options_to_table(reloptions)
			WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END) THEN 0 ELSE relowner END
	FROM pg_class c, pg_roles r
	WHERE c.oid = $1::regclass AND CASE $2::oid WHEN 0 THEN rolname = current_user ELSE r.oid = $2::oid END`

// relation is one table or view, as the catalogs have it.
type relation struct {
	traits
	oid, role                           uint32
	hasRules, system, secured, unlogged bool
	// sources are the relations that a view reads, with the rights of sourceRole.
	sources    []string
	sourceRole uint32
}

func readRelation(ctx context.Context, conn *pgx.Conn, name string, role uint32) (r relation, err error) {
	err = conn.QueryRow(ctx, relationQuery, name, role).Scan(&r.oid, &r.role, &r.isView, &r.hasRules, &r.system, &r.readable,
		&r.copyable, &r.secured, &r.unlogged, &r.hasForeignTables, &r.intercepted, &r.discarded, &r.sources, &r.sourceRole)
	switch {
	case err != nil:
		return r, err
	case r.system:
		return r, fatalf("it is a system catalog; set schema, or choose another name")
	case r.unlogged:
		return r, fatalf("it, a partition or the table beneath it is unlogged, so a crash of the server would empty it; use ALTER TABLE … SET LOGGED")
	case r.secured:
		r.security = &rowSecurity{r.oid, r.role}
	}
	return r, nil
}

func readTraits(ctx context.Context, conn *pgx.Conn, name string) (traits, error) {
	r, err := readRelation(ctx, conn, name, 0)
	all := r.traits
	// A table's version shows neither a second rule nor a change beneath a view.
	if !r.hasRules {
		all.expires = time.Now().Add(traitsLifetime)
	}
	for err == nil && r.isView && len(r.sources) == 1 && r.intercepted == 0 {
		r, err = readRelation(ctx, conn, r.sources[0], r.sourceRole)
		all.intercepted, all.discarded, all.security, all.hasForeignTables = r.intercepted, r.discarded, r.security, r.hasForeignTables
	}
	return all, err
}

// warnings log skipped and hidden rows, once for each table.
type warnings struct{ skipped, hidden sync.Once }

func (w *warnings) skippedRow(table string) {
	w.skipped.Do(func() {
		slog.Warn("a record changed no row, as a trigger or rule may have skipped it or stored it elsewhere; such records count as delivered", "table", table)
	})
}

func (w *warnings) hiddenRow(table string) {
	w.hidden.Do(func() {
		slog.Warn("a tombstone found no row that row security lets the sink's role see; such tombstones count as delivered", "table", table)
	})
}
