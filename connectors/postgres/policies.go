package postgres

import (
	"cmp"
	"context"
	"regexp"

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
	toUpsert = []condition{toInsert[0], toSelect, {"UPDATE", "w", false}, {"UPDATE", "w", true}}
	toDelete = []condition{{"DELETE", "d", false}, toSelect}
)

// require fails the connector if the policies let no row at all meet one of the conditions. A refused
// row is at fault only if some other row could pass.
func (s *rowSecurity) require(ctx context.Context, conn *pgx.Conn, conditions []condition) error {
	for _, c := range conditions {
		switch allowed, err := s.allowsSomeRow(ctx, conn, c); {
		case err != nil:
			return err
		case !allowed:
			return fatalf("row security lets the sink's role %s no row; add a policy FOR %[1]s, or set in url the settings that the policies read", c.command)
		}
	}
	return nil
}

func (s *rowSecurity) allowsSomeRow(ctx context.Context, conn *pgx.Conn, c condition) (allowed bool, err error) {
	type policy struct {
		Permissive bool
		Expression string
	}
	rows, _ := conn.Query(ctx, `SELECT polpermissive, expression
		FROM pg_policy, pg_get_expr(coalesce(CASE WHEN $4::boolean THEN polwithcheck END, polqual), polrelid) expression
		WHERE polrelid = $1::oid AND polcmd::text IN ($3::text, '*') AND expression IS NOT NULL
			AND EXISTS (SELECT FROM unnest(polroles) role WHERE CASE role WHEN 0 THEN true ELSE pg_has_role($2::oid, role, 'USAGE') END)`,
		s.table, s.role, c.code, c.withCheck)
	policies, err := pgx.CollectRows(rows, pgx.RowToStructByPos[policy])
	if err != nil {
		return false, err
	}
	for _, p := range policies {
		passes, err := mayPass(ctx, conn, p.Expression)
		if err != nil || !p.Permissive && !passes {
			return false, err
		}
		allowed = allowed || p.Permissive && passes
	}
	return allowed, nil
}

var settingRead = regexp.MustCompile(`current_setting\('([^']+)'`)

// mayPass reports whether any row could pass a policy. None can if the policy is always false, or if
// it compares the row with settings that are all unset.
func mayPass(ctx context.Context, conn *pgx.Conn, expression string) (passes bool, err error) {
	var settings []string
	for _, match := range settingRead.FindAllStringSubmatch(expression, -1) {
		settings = append(settings, match[1])
	}
	passes, refusal, err := finds(ctx, conn, probe{sql: "SELECT WHERE " + expression})
	if refusal == nil || isOutage(refusal) {
		return passes, cmp.Or(err, refusal)
	}
	// The expression names a column, and so cannot run without a row.
	if settings == nil {
		return true, nil
	}
	err = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM unnest($1::text[]) name WHERE current_setting(name, true) <> '')", settings).Scan(&passes)
	return passes, err
}
