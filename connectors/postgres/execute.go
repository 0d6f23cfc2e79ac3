package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// minCopyRows is where COPY's own round trip starts to pay.
	minCopyRows = 16
	// A failed row wastes the rest of its pipeline, so they shorten after one.
	minPipelineRows = 16
	maxPipelineRows = 2048

	openSavepoint    = "SAVEPOINT holdfast"
	releaseSavepoint = "RELEASE holdfast"
	undoSavepoint    = "ROLLBACK TO holdfast; " + releaseSavepoint
)

// execute writes the rows strictly in order, which is what makes the outcome
// the same however the records were cut into batches. Runs of like inserts go
// by COPY, and the rest as a statement each.
func (p *plan) execute(ctx context.Context, conn *pgconn.PgConn) error {
	written := 0
	for next := 0; next < len(p.rows); {
		run := p.rows[next:][:p.copyableRun(p.rows[next:])]
		if len(run) < minCopyRows {
			next += max(len(run), 1)
			continue
		}
		if err := p.writeEach(ctx, conn, p.rows[written:next]); err != nil {
			return err
		}
		written, next = next, next+len(run)
		err := p.copyRows(ctx, conn, run)
		if err == nil {
			written, p.wrote = next, true
			continue
		}
		// COPY does not reliably say which row failed; the statements will.
		if state := sqlState(err); !isRowFault(err) && state != syntaxError && state != internalError {
			return fmt.Errorf("table %s: %w", run[0].table.name, err)
		}
		if err := conn.Exec(ctx, undoSavepoint).Close(); err != nil {
			return err
		}
	}
	return p.writeEach(ctx, conn, p.rows[written:])
}

// writeEach rejects the rows at fault, and writes the others.
func (p *plan) writeEach(ctx context.Context, conn *pgconn.PgConn, rows []row) error {
	for length := maxPipelineRows; len(rows) > 0; {
		length = min(length, len(rows))
		failed, err := p.send(ctx, conn, rows[:length])
		if err == nil {
			rows, length = rows[length:], min(2*length, maxPipelineRows)
			continue
		}
		if failed < 0 {
			return err
		}
		if !isRowFault(err) {
			return fmt.Errorf("table %s: %w", rows[failed].table.name, err)
		}
		p.reject(rows[failed].record, err)
		if err := conn.Exec(ctx, undoSavepoint).Close(); err != nil {
			return err
		}
		if err := p.writeEach(ctx, conn, rows[:failed]); err != nil {
			return err
		}
		rows, length = rows[failed+1:], minPipelineRows
	}
	return nil
}

// send writes the rows under one savepoint, which it leaves open if it fails.
func (p *plan) send(ctx context.Context, conn *pgconn.PgConn, rows []row) (failed int, err error) {
	line := startPipeline(ctx, conn)
	line.queue(openSavepoint)
	for i := range rows {
		p.queueRow(line, i, &rows[i])
	}
	line.queue(releaseSavepoint)
	return line.run(func(index int, count int64) error {
		p.wrote = p.wrote || count > 0 && rows[index].table.copyable
		return nil
	})
}
