package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/connectors"
)

const bookkeepingFormat = 1

// bookkeeping is the quoted name of the table that records sealed batches.
//
// A batch is a repeat if it has a row, or if it ends below the highest floor
// among its stream's rows. A row is deleted only by a transaction that stores
// a floor above the row's last offset, so one of the two always holds for a
// batch that was written.
type bookkeeping string

func (b bookkeeping) definition() string {
	return `CREATE TABLE IF NOT EXISTS ` + string(b) + ` (
  stream text NOT NULL,
  batch_id text NOT NULL,
  format integer NOT NULL,
  last_offset bigint NOT NULL,
  floor_offset bigint NOT NULL,
  deliveries bigint NOT NULL DEFAULT 1,
  rejects jsonb NOT NULL DEFAULT '[]',
  written_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (stream, batch_id)
)`
}

// create looks first, as even IF NOT EXISTS needs the right to create.
func (b bookkeeping) create(ctx context.Context, tx *transaction) error {
	// The search path is set only within a transaction.
	if err := tx.begin(ctx); err != nil {
		return err
	}
	found, err := tableExists(ctx, tx.conn, string(b))
	tx.rollback(ctx)
	if found || err != nil {
		return err
	}
	return tx.changeSchema(ctx, b.definition())
}

// claim is the result of trying to insert a batch's row into the bookkeeping table.
type claim struct {
	deliveries int64
	rejects    []byte
	floor      int64
	format     int
}

// queueClaim inserts the batch's row, which waits for any other transaction
// that is writing or pruning it. The floor must be read after that wait, by a
// statement with a snapshot of its own.
func (b bookkeeping) queueClaim(queue *pgx.Batch, batch *connectors.Batch, into *claim) {
	name, seal := string(b), batch.Seal
	queue.Queue(`INSERT INTO `+name+` AS known (stream, batch_id, format, last_offset, floor_offset)
		VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (stream, batch_id) DO UPDATE
		SET deliveries = known.deliveries + 1, floor_offset = greatest(known.floor_offset, excluded.floor_offset)
		RETURNING deliveries, rejects`, seal.Stream, batch.ID, bookkeepingFormat, seal.Last, seal.Floor).
		QueryRow(func(row pgx.Row) error { return row.Scan(&into.deliveries, &into.rejects) })
	queue.Queue(`SELECT max(floor_offset), max(format) FROM `+name+` WHERE stream = $1`, seal.Stream).
		QueryRow(func(row pgx.Row) error { return row.Scan(&into.floor, &into.format) })
	queue.Queue(`DELETE FROM `+name+` WHERE stream = $1 AND batch_id = ANY (ARRAY(
		SELECT batch_id FROM `+name+` WHERE stream = $1 AND last_offset < $2 AND batch_id <> $3 FOR UPDATE SKIP LOCKED))`,
		seal.Stream, seal.Floor, batch.ID)
}

func (c *claim) warnBelowFloor(seal *connectors.Seal) {
	slog.Warn("batches are not written again, as a later commit had settled their offsets; to deliver old records again, reset the group's offsets rather than restore them",
		"stream", seal.Stream, "last_offset", seal.Last, "settled_below", c.floor)
}

// settle reports whether the batch is a repeat, and what it rejected before.
func (c *claim) settle(ctx context.Context, tx *transaction, batch *connectors.Batch) (repeat bool, rejects []rejection, err error) {
	if c.format > bookkeepingFormat {
		return false, nil, fatalf("the bookkeeping table has rows in format %d, and this sink knows only format %d; upgrade holdfast-sink-postgres", c.format, bookkeepingFormat)
	}
	if c.deliveries == 1 {
		return batch.Seal.Last < c.floor, nil, nil
	}
	if err := json.Unmarshal(c.rejects, &rejects); err != nil {
		return true, nil, fatalf("the bookkeeping row of batch %s is damaged; restore it: %w", batch.ID, err)
	}
	for _, reject := range rejects {
		if reject.Index < 0 || reject.Index >= len(batch.Records) {
			return true, nil, fatalf("the bookkeeping row of batch %s rejects record %d, but the batch has %d; restore the row", batch.ID, reject.Index, len(batch.Records))
		}
	}
	if rejectsAll(batch, rejects) && batch.Seal.Last >= c.floor {
		return false, nil, nil // only the first release stored such a row
	}
	// The first commit may never have reached a synchronous standby. This one
	// waits for it, and so for both.
	return true, rejects, tx.commit(ctx)
}

func rejectsAll(batch *connectors.Batch, rejects []rejection) bool {
	return len(rejects) > 0 && len(rejects) == len(batch.Records)
}

// recordRejects may change the reasons, so that a repeat gives the very same ones.
func (b bookkeeping) recordRejects(ctx context.Context, conn *pgx.Conn, batch *connectors.Batch, rejects []rejection) error {
	if conn.PgConn().ParameterStatus("server_encoding") != "UTF8" {
		// A reason may quote a character that the database cannot store.
		for i := range rejects {
			rejects[i].Reason = strings.Map(asciiOrQuestionMark, rejects[i].Reason)
		}
	}
	encoded, err := json.Marshal(append([]rejection{}, rejects...)) // never null
	if err == nil {
		_, err = conn.Exec(ctx, `UPDATE `+string(b)+` SET rejects = $3 WHERE stream = $1 AND batch_id = $2`,
			batch.Seal.Stream, batch.ID, string(encoded))
	}
	if err != nil {
		return fmt.Errorf("record the batch's rejects: %w", err)
	}
	return nil
}

func asciiOrQuestionMark(r rune) rune {
	if r > unicode.MaxASCII {
		return '?'
	}
	return r
}
