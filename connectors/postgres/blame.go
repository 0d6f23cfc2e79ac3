package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// maxSuspects bounds the columns that are varied for one row.
const maxSuspects = 32

// standIns are harmless values to try in place of a suspect one. Most types accept one of them. Null
// is left out, because it bypasses most functions, even those that fail for every value.
var standIns = []string{"1", "30011", "{}"}

// inquiry finds out whether a row is to blame for the server's refusal of it.
// An error's code seldom says: the same one may mean a bad value or a broken table.
type inquiry struct {
	*execution
	row     row
	failure *pgconn.PgError
}

// blame returns the reason to reject the row or, if it is not at fault, an error for the whole batch.
func (q inquiry) blame(ctx context.Context) (reason, err error) {
	// A failure with a context arose in a function, perhaps on another table.
	direct := q.failure.Where == ""
	switch {
	case q.failure.Routine == "ExecWithCheckOptions" && direct && q.failure.Code == insufficientPrivilege && q.row.table.security != nil:
		q.noteDoubt(&q.row, q.failure)
		return q.failure, nil
	case isMissingPartition(q.failure) && direct:
		return q.blameNullPartitionKey(ctx)
	case q.failure.Code == uniqueViolation && direct:
		return q.failure, q.checkSequences(ctx)
	}
	certain := isRowFault(q.failure)
	if certain && q.failure.DataTypeName == "" && (q.failure.ColumnName != "" || q.failure.ConstraintName != "") {
		return q.failure, nil
	}
	culprit, err := q.findUnreadable(ctx, certain)
	if culprit == nil && err == nil && mayDependOnRow(q.failure) && (!certain || direct) {
		culprit, err = q.findByVariation(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case culprit != nil:
		return culprit.blame(q.failure), nil
	case certain:
		// The error may be a policy's own, unless a trigger has asked for a dead letter.
		if direct || q.failure.Code != checkViolation || q.row.table.intercepted == 0 {
			q.noteDoubt(&q.row, q.failure)
		}
		return q.failure, nil
	}
	return nil, q.failure
}

// findUnreadable has the server read each value on its own, and work out each
// default. With constraints, a value must also suit its column's domain and size.
func (q inquiry) findUnreadable(ctx context.Context, constraints bool) (*column, error) {
	var probes, defaults []probe
	var columns, defaulted []*column
	for i, given := range q.cellsOf(&q.row) {
		c := &q.row.table.columns[i]
		switch {
		case q.row.sends(i, given):
			sql := "SELECT $1"
			if constraints {
				sql += "::" + c.sqlType
			}
			probes, columns = append(probes, probe{sql, []uint32{c.baseOID}, [][]byte{q.param(given)}}), append(columns, c)
		case c.defaultSQL != "" && !q.row.isDelete:
			defaults, defaulted = append(defaults, probe{sql: "SELECT (" + c.defaultSQL + ")::" + c.sqlType}), append(defaulted, c)
		}
	}
	failed, refusal, err := firstRefused(ctx, q.conn, append(probes, defaults...))
	switch {
	case err != nil || sqlState(refusal) != q.failure.Code:
		return nil, err
	case failed >= len(columns):
		c := defaulted[failed-len(columns)]
		return nil, fatalf("the default of the column %q (%s) fails whatever the record: %w; mend the default, or widen the column", c.name, c.sqlType, refusal)
	}
	return columns[failed], nil
}

// findByVariation puts stand-ins in the row, longest value first, until the
// server takes it. It returns the last column that it had to change.
func (q inquiry) findByVariation(ctx context.Context) (*column, error) {
	cellCount, textLength := len(q.cells), len(q.text)
	defer func() { q.cells, q.text = q.cells[:cellCount], q.text[:textLength] }()
	varied := q.row
	varied.firstCell, q.cells = cellCount, append(q.cells, q.cellsOf(&q.row)...)
	cells := q.cellsOf(&varied)
	for _, i := range q.suspects() {
		for _, standIn := range standIns {
			before := cells[i]
			q.text = append(q.text, standIn...)
			cells[i].start, cells[i].end = uint32(len(q.text)-len(standIn)), uint32(len(q.text))
			refusal, err := q.try(ctx, &varied)
			if err != nil {
				return nil, err
			}
			if refusal == nil {
				return &q.row.table.columns[i], q.confirm(ctx)
			}
			// While the failure is the same the stand-in stays, as several values may be bad.
			if sqlState(refusal) != q.failure.Code {
				cells[i] = before
			}
		}
	}
	return nil, nil
}

func (q inquiry) suspects() (indexes []int) {
	cells := q.cellsOf(&q.row)
	for i, given := range cells {
		if given.state == filled && !q.row.table.columns[i].inKey && !q.row.isDelete {
			indexes = append(indexes, i)
		}
	}
	slices.SortStableFunc(indexes, func(a, b int) int {
		return cmp.Compare(cells[b].end-cells[b].start, cells[a].end-cells[a].start)
	})
	return indexes[:min(len(indexes), maxSuspects)]
}

func (q inquiry) try(ctx context.Context, r *row) (refusal, err error) {
	_, refusal, err = experiment(ctx, q.conn, func(line *pipeline) { q.queueRow(line, 0, r) }, func(step, int64) error { return nil })
	return refusal, err
}

// confirm checks that the original row still fails, in case the failure was temporary.
func (q inquiry) confirm(ctx context.Context) error {
	refusal, err := q.try(ctx, &q.row)
	if err == nil && sqlState(refusal) != q.failure.Code {
		// Not wrapped, so that it is retried whatever its code.
		return errors.New("a failure came and went: " + q.failure.Error())
	}
	return err
}

// checkSequences fails the whole batch if the row collided on a number that a sequence gave it, as
// after a restore that left the sequence behind.
func (q inquiry) checkSequences(ctx context.Context) error {
	var drawn []string
	for i, given := range q.cellsOf(&q.row) {
		if c := &q.row.table.columns[i]; given.state == absent && c.fromSequence {
			drawn = append(drawn, c.name)
		}
	}
	if drawn == nil {
		return nil
	}
	var name *string
	err := q.conn.QueryRow(ctx, `SELECT min(attname::text) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		JOIN pg_index ON indexrelid = c.oid JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
		WHERE nspname = $1::name AND relname = $2::name AND attname = ANY ($3::name[])`, q.failure.SchemaName, q.failure.ConstraintName, drawn).Scan(&name)
	if name != nil {
		return fmt.Errorf("%w; the sequence of the column %q is behind the table, so move it on with setval", q.failure, *name)
	}
	return err
}

// blameNullPartitionKey works out the row's partition key. The row is at fault only if the key is
// null, which no range holds. For any other key, someone may still add the partition.
func (q inquiry) blameNullPartitionKey(ctx context.Context) (reason, err error) {
	var key *string
	err = q.conn.QueryRow(ctx, `SELECT min(concat_ws(', ', pg_get_expr(partexprs, partrelid),
			(SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute WHERE attrelid = partrelid AND attnum = ANY (partattrs))))
		FROM pg_partitioned_table JOIN pg_class c ON c.oid = partrelid JOIN pg_namespace n ON n.oid = relnamespace
		WHERE nspname = $1::name AND relname = $2::name`, q.failure.SchemaName, q.failure.TableName).Scan(&key)
	if key == nil {
		return nil, cmp.Or(err, error(q.failure))
	}
	var query probe
	var values []string
	for i, given := range q.cellsOf(&q.row) {
		c := &q.row.table.columns[i]
		value := cmp.Or(c.defaultSQL, "NULL")
		if given.state != absent {
			query.types, query.params = append(query.types, c.baseOID), append(query.params, q.param(given))
			value = "$" + strconv.Itoa(len(query.params))
		} else if c.hasDefault && c.defaultSQL == "" {
			continue // only the server knows its value
		}
		values = append(values, "("+value+")::"+c.sqlType+" AS "+quote(c.name))
	}
	query.sql = "SELECT FROM (SELECT " + strings.Join(values, ", ") + ") given WHERE num_nulls(" + *key + ") > 0"
	if isNull, _, err := finds(ctx, q.conn, query); !isNull {
		return nil, cmp.Or(err, error(q.failure))
	}
	return fmt.Errorf("the partition key (%s) is null or absent: %w", *key, q.failure), nil
}
