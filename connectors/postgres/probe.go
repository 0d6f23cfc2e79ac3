package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// probe is a statement that is run only to see what the server says.
type probe struct {
	sql    string
	types  []uint32
	params [][]byte
}

// experiment runs what queue adds, and then undoes it. A refusal is the error
// of the statement with the index failed; err is one that ends the attempt.
func experiment(ctx context.Context, conn *pgx.Conn, queue func(*pipeline), done func(step, int64) error) (failed int, refusal, err error) {
	line := startPipeline(ctx, conn.PgConn())
	line.queue(openSavepoint)
	queue(line)
	failed, refusal = line.run(done)
	if refusal != nil && (failed == noRow || conn.IsClosed()) {
		return failed, nil, refusal
	}
	return failed, refusal, conn.PgConn().Exec(ctx, undoSavepoint).Close()
}

// firstRefused runs probes until the server refuses one.
func firstRefused(ctx context.Context, conn *pgx.Conn, probes []probe) (failed int, refusal, err error) {
	return experiment(ctx, conn, func(line *pipeline) {
		for i, p := range probes {
			line.queueProbe(i, p)
		}
	}, func(step, int64) error { return nil })
}

// finds reports whether a query returns a row.
func finds(ctx context.Context, conn *pgx.Conn, query probe) (found bool, refusal, err error) {
	_, refusal, err = experiment(ctx, conn, func(line *pipeline) { line.queueProbe(0, query) }, func(_ step, count int64) error {
		found = count > 0
		return nil
	})
	return found, refusal, err
}
