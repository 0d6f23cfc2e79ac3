package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

// rowSecurity is a table whose policies apply to a role.
type rowSecurity struct{ table, role uint32 }

// condition is one side of the policies for one command.
type condition struct {
	command string
	// code is the command in pg_policy.polcmd.
	code      string
	withCheck bool
}

var (
	toSelect = condition{"SELECT", "r", false}
	toInsert = []condition{{"INSERT", "a", true}}
	toUpsert = []condition{toSelect, toInsert[0], {"UPDATE", "w", false}, {"UPDATE", "w", true}}
	toDelete = []condition{toSelect, {"DELETE", "d", false}}
)

const undefinedColumn = "42703"

var errNoRowFound = errors.New("a tombstone found no row, and the policies may hide it")

// doubt is an outcome that policies which stop every row would also give, as when a setting that
// they read is unset. It stands only if some other row passes them.
type doubt struct {
	table              *table
	isDelete, notFound bool
}

// resolve fails the connector unless a row of the batch or of the table passes the policies.
func (e *execution) resolve(ctx context.Context, d doubt, cause error) error {
	conditions, passed := toInsert, e.permitted[shape{table: d.table, isDelete: d.isDelete}]
	switch {
	case !d.isDelete && e.config.Mode == modeUpsert:
		// An upsert that passed shows only one of INSERT and UPDATE to be allowed.
		conditions = toUpsert
	case passed:
		return nil
	case d.isDelete:
		conditions = toDelete
	}
	for _, c := range conditions {
		found, refusal, err := c.findRow(ctx, e.conn, d.table)
		switch code := sqlState(refusal); {
		case err != nil || refusal != nil && isOutage(refusal):
			return cmp.Or(err, refusal)
		case found:
			continue
		case (code == undefinedColumn || code == insufficientPrivilege) && c != toSelect && (passed || d.notFound):
			// A view or a grant withholds something that the policy reads.
			continue
		case refusal != nil:
			cause = fmt.Errorf("%w; the search for such a row failed: %w", cause, refusal)
		case d.notFound:
			if hides, err := mayHideRows(ctx, e.conn, d.table); err != nil || !hides {
				return err
			}
		}
		return fatalf("no row that the sink's role can see passes the row security policies FOR %s: %w; "+
			"add or mend the policy, set in url the settings that it reads or, if all is right, add a row that passes it", c.command, cause)
	}
	return nil
}

// findRow has the server look for a row that the role can read and that meets the condition.
func (c condition) findRow(ctx context.Context, conn *pgx.Conn, t *table) (found bool, refusal, err error) {
	// The server applies the SELECT policies itself. The others may refer to their table by its name.
	var filter string
	if c != toSelect {
		err = conn.QueryRow(ctx, `SELECT format(' AS %I WHERE (%s) AND %s', (SELECT relname FROM pg_class WHERE oid = $1::oid),
				coalesce(string_agg('(' || expression || ')', ' OR ') FILTER (WHERE polpermissive), 'false'),
				coalesce(string_agg('(' || expression || ')', ' AND ') FILTER (WHERE NOT polpermissive), 'true'))
			FROM pg_policy, pg_get_expr(coalesce(CASE WHEN $4::boolean THEN polwithcheck END, polqual), polrelid) expression
			WHERE polrelid = $1::oid AND polcmd::text IN ($3::text, '*')
				AND EXISTS (SELECT FROM unnest(polroles) role WHERE CASE role WHEN 0 THEN true ELSE pg_has_role($2::oid, role, 'USAGE') END)`,
			t.security.table, t.security.role, c.code, c.withCheck).Scan(&filter)
		if err != nil {
			return false, nil, err
		}
	}
	return finds(ctx, conn, probe{sql: "SELECT FROM " + t.name + filter + " LIMIT 1"})
}

// mayHideRows tells an empty table from one whose rows are hidden, by whether a scan filters any out.
// The table's size and statistics cannot: deleted rows keep their space, and the counts lag.
func mayHideRows(ctx context.Context, conn *pgx.Conn, t *table) (bool, error) {
	// With any of these on, the scan could pass over rows without counting them.
	results, err := conn.PgConn().Exec(ctx, openSavepoint+`; SET LOCAL enable_indexscan = off; SET LOCAL enable_indexonlyscan = off;
		SET LOCAL enable_bitmapscan = off; SET LOCAL enable_partition_pruning = off; SET LOCAL constraint_exclusion = off; SET LOCAL enable_seqscan = on;
		EXPLAIN (ANALYZE, TIMING off) SELECT FROM `+t.name+"; "+undoSavepoint).ReadAll()
	hides := t.hasForeignTables
	for _, result := range results {
		hides = hides || slices.ContainsFunc(result.Rows, func(line [][]byte) bool {
			return bytes.Contains(line[0], []byte("Rows Removed by")) || bytes.Contains(line[0], []byte("One-Time Filter"))
		})
	}
	return hides, err
}
