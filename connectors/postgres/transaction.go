package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// These are the first keys of the sink's advisory locks. Workers of different versions share them, so
// they must never change.
const (
	// deadlineLock is shared by every transaction. Its second key publishes the
	// seconds after which the transaction's owner no longer wants it.
	deadlineLock = 0x484f4c44
	// schemaLock lets one worker at a time change tables.
	schemaLock = 0x484f4c45
)

type transaction struct {
	conn     *pgx.Conn
	allowed  time.Duration
	settings []setting
	// replicated says that the server has synchronous standbys.
	replicated bool
	// unopened says that it is to begin with its next statements, which saves a round trip.
	unopened bool
}

// queueBegin starts a transaction, and overrides any setting of the server or the role that would
// break the sink's guarantees.
func (tx *transaction) queueBegin(batch *pgx.Batch) {
	batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	// A deferred constraint would fail the commit and name no row.
	batch.Queue("SET CONSTRAINTS ALL IMMEDIATE")
	for _, s := range tx.settings {
		batch.Queue("SELECT set_config($1, $2, true)", s.name, s.value)
	}
	// The commit must receive warnings. See noteCanceledWait.
	batch.Queue(`SELECT current_setting('synchronous_standby_names') <> '', pg_advisory_xact_lock_shared($1::int, $2::int),
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END,
		set_config('client_min_messages', 'warning', true)`, deadlineLock, int64(tx.allowed/time.Second)+1).
		QueryRow(func(row pgx.Row) error { return row.Scan(&tx.replicated, nil, nil, nil) })
}

func (tx *transaction) begin(ctx context.Context) error {
	var batch pgx.Batch
	tx.queueBegin(&batch)
	return tx.conn.SendBatch(ctx, &batch).Close()
}

// opening returns a batch that begins an unopened transaction, and is otherwise empty.
func (tx *transaction) opening() *pgx.Batch {
	batch := new(pgx.Batch)
	if tx.unopened {
		tx.unopened = false
		tx.queueBegin(batch)
	}
	return batch
}

func (tx *transaction) ensureOpen(ctx context.Context) error {
	if !tx.unopened {
		return nil
	}
	return tx.conn.SendBatch(ctx, tx.opening()).Close()
}

const canceledWait = "holdfast.canceledWait"

// noteCanceledWait catches the only sign that someone canceled a commit's wait
// for the standby: a warning, after which the server reports success.
func noteCanceledWait(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" {
		conn.CustomData()[canceledWait] = true
	}
}

func (tx *transaction) commit(ctx context.Context) error {
	notes := tx.conn.PgConn().CustomData()
	delete(notes, canceledWait)
	tag, err := tx.conn.Exec(ctx, "COMMIT")
	switch {
	case err != nil && tx.replicated && pgconn.Timeout(err):
		return fmt.Errorf("no synchronous standby confirmed the commit; check pg_stat_replication: %w", err)
	case err != nil:
		return err
	case tag.String() != "COMMIT":
		return errors.New("the server rolled the transaction back")
	case notes[canceledWait] != nil:
		return errors.New("the wait for a synchronous standby was canceled, so only the primary has the commit; check pg_stat_replication")
	}
	return nil
}

// commitUnchanged ends a transaction that may have written nothing. What it
// found may come from a commit that no standby has, and the server waits for
// standbys only if the transaction added to the write-ahead log. A message
// does that with no right to any table, and as it is undone, logical decoding
// never shows it.
func (tx *transaction) commitUnchanged(ctx context.Context) error {
	if tx.replicated {
		if _, err := tx.conn.Exec(ctx, openSavepoint+"; SELECT pg_logical_emit_message(true, 'holdfast', ''); "+undoSavepoint); err != nil {
			return fmt.Errorf("wait for a synchronous standby: %w", err)
		}
	}
	return tx.commit(ctx)
}

// rollback may fail silently: the pool closes a connection left in a transaction.
func (tx *transaction) rollback(ctx context.Context) {
	if tx.conn.PgConn().TxStatus() != 'I' {
		_, _ = tx.conn.Exec(ctx, "ROLLBACK")
	}
}

// changeSchema runs a statement in a transaction of its own.
func (tx *transaction) changeSchema(ctx context.Context, statement string) error {
	if err := tx.begin(ctx); err != nil {
		return err
	}
	if err := tx.define(ctx, statement); err != nil {
		return err
	}
	return tx.commit(ctx)
}

// define takes turns with other workers, because IF NOT EXISTS alone fails in a race.
func (tx *transaction) define(ctx context.Context, statements ...string) error {
	if _, err := tx.conn.Exec(ctx, "SELECT pg_advisory_xact_lock($1::int, 0)", schemaLock); err != nil {
		return err
	}
	return tx.run(ctx, statements...)
}

func (tx *transaction) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := tx.conn.PgConn().ExecParams(ctx, statement, nil, nil, nil, nil).Close(); err != nil {
			return fmt.Errorf("%.200s: %w", statement, err)
		}
	}
	return nil
}

// createSchema looks first, as even IF NOT EXISTS needs the right to create.
func (tx *transaction) createSchema(ctx context.Context, name string) error {
	var found bool
	err := tx.define(ctx)
	if err == nil {
		err = tx.conn.QueryRow(ctx, "SELECT $1 = '' OR EXISTS (SELECT FROM pg_namespace WHERE nspname = $1::name)", name).Scan(&found)
	}
	if found || err != nil {
		return err
	}
	return tx.run(ctx, "CREATE SCHEMA "+quote(name))
}

// prepareRetry waits for the standby before anything is written again, since
// each attempt without one would leave another copy of its rows on the primary.
// Some hosts withhold the functions that it calls, and the retry then does without.
func (tx *transaction) prepareRetry(ctx context.Context) error {
	defer tx.rollback(ctx)
	err := endOverdueTransactions(ctx, tx.conn)
	if err == nil || sqlState(err) == insufficientPrivilege {
		err = tx.begin(ctx)
	}
	if err == nil {
		err = tx.commitUnchanged(ctx)
	}
	if sqlState(err) == insufficientPrivilege {
		return nil
	}
	return err
}

// endOverdueTransactions frees the locks of workers that froze in mid-write.
// No timeout of the server's would: none fires while COPY waits for its client.
func endOverdueTransactions(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT pg_terminate_backend(pid)
		FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND classid = $1::int::oid AND objsubid = 2
			AND usename = session_user AND datname = current_database()
			AND xact_start < now() - objid::bigint * interval '1 second'`, deadlineLock)
	return err
}
