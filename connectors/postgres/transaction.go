package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// The first keys of the sink's advisory locks. Workers of different versions
// meet on them, so they never change.
const (
	// deadlineLock is shared by every transaction. Its second key publishes the
	// seconds after which the transaction's owner no longer wants it.
	deadlineLock = 0x484f4c44
	// schemaLock lets one worker at a time change tables.
	schemaLock = 0x484f4c45
)

type transaction struct {
	conn    *pgx.Conn
	allowed time.Duration
}

// queueBegin overrides whatever the server or the role may have set that the
// sink's promises cannot live with.
func (tx transaction) queueBegin(batch *pgx.Batch) {
	batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED")
	// A deferred constraint would fail the commit and name no row.
	batch.Queue("SET CONSTRAINTS ALL IMMEDIATE")
	batch.Queue(`SELECT pg_advisory_xact_lock_shared($1::int, $2::int),
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`,
		deadlineLock, int64(tx.allowed/time.Second)+1)
}

func (tx transaction) commit(ctx context.Context) error {
	tag, err := tx.conn.Exec(ctx, "COMMIT")
	if err == nil && tag.String() != "COMMIT" {
		return errors.New("the server rolled the transaction back")
	}
	return err
}

// rollback may fail silently: the pool closes a connection left in a transaction.
func (tx transaction) rollback(ctx context.Context) {
	if tx.conn.PgConn().TxStatus() != 'I' {
		_, _ = tx.conn.Exec(ctx, "ROLLBACK")
	}
}

// changeSchema takes turns with other workers, because IF NOT EXISTS alone
// fails in a race.
func (tx transaction) changeSchema(ctx context.Context, statement string) error {
	var batch pgx.Batch
	tx.queueBegin(&batch)
	batch.Queue("SELECT pg_advisory_xact_lock($1::int, 0)", schemaLock)
	if err := tx.conn.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	if _, err := tx.conn.PgConn().ExecParams(ctx, statement, nil, nil, nil, nil).Close(); err != nil {
		return fmt.Errorf("%.200s: %w", statement, err)
	}
	return tx.commit(ctx)
}

// endOverdueTransactions frees the locks of workers that froze in mid-write.
// No timeout of the server's would: none fires while COPY waits for its client.
func endOverdueTransactions(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT pg_terminate_backend(pid)
		FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND classid = $1::int::oid AND objsubid = 2
			AND usename = current_user AND datname = current_database()
			AND xact_start < now() - objid::bigint * interval '1 second'`, deadlineLock)
	if sqlState(err) == insufficientPrivilege {
		// Some hosts withhold the function. Then the write waits for the lock.
		return nil
	}
	return err
}
