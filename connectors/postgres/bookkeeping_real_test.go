//go:build real

package postgres

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors"
)

// sealed is a batch that ends at last: a good record that says so, and a bad one.
func sealed(last, floor int64) *connectors.Batch {
	batch := batchOf(fmt.Sprintf(`{"n":%d}`, last), `{"n":1,"extra":1}`)
	batch.ID, batch.Seal = fmt.Sprintf("%032x", last), &connectors.Seal{Stream: "s", Last: last, Floor: floor}
	return batch
}

func TestRealRepeatKeepsItsFirstOutcome(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (n int)")
	first := mustWrite(t, d.open(""), sealed(9, 0))
	d.exec("ALTER TABLE t ADD extra int")
	wantRejects(t, mustWrite(t, d.open(""), sealed(9, 0)), map[int]string{1: first.Marks()[1].Error()})
	d.want("TABLE t", "(9,)")

	// A reset of the offsets starts a new stream, which is delivered again.
	again := sealed(9, 0)
	again.Seal.Stream = "reset"
	mustWrite(t, d.open(""), again)
	d.want("SELECT count(*) FROM t WHERE n = 9", "(2)")
}

func TestRealFailedBatchIsNotRecorded(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (n int);"+triggerThat("RAISE disk_full"))
	s := d.open("")
	wantError(t, s.Write(t.Context(), sealed(9, 0)), connectors.ClassRetry, "53100")
	d.exec("DROP TRIGGER f ON t")
	mustWrite(t, s, sealed(9, 0))
	d.want("TABLE t", "(9)")
}

func TestRealABatchOfWhichNothingWasWrittenIsJudgedAfresh(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (n int CONSTRAINT closed CHECK (false))")
	s := d.open("")
	wantRejects(t, mustWrite(t, s, sealed(9, 0)), map[int]string{0: "closed", 1: "no column"})
	d.want("SELECT count(*) FROM holdfast_batches", "(0)")

	// The first release stored such rejections.
	d.exec(`INSERT INTO holdfast_batches (stream, batch_id, format, last_offset, floor_offset, rejects)
		VALUES ('s', '` + sealed(19, 0).ID + `', 1, 19, 0, '[{"index":0,"reason":"closed"},{"index":1,"reason":"closed"}]')`)
	d.exec("ALTER TABLE t DROP CONSTRAINT closed, ADD extra int")
	for _, last := range []int64{9, 19, 9, 19} {
		wantRejects(t, mustWrite(t, s, sealed(last, 0)), nil)
	}
	d.want("SELECT n FROM t ORDER BY n", "(1) (1) (9) (19)")
}

func TestRealPrunedBatchesStayWritten(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (n int)")
	s := d.open("")
	for last := range int64(30) {
		mustWrite(t, s, sealed(last, max(last-2, 0)))
	}
	for last := range int64(30) {
		mustWrite(t, s, sealed(last, 0))
	}
	d.want("SELECT count(*), count(DISTINCT n) FROM t", "(30,30)")
	d.want("SELECT last_offset FROM holdfast_batches ORDER BY 1", "(27) (28) (29)")
}

func TestRealRivalsWriteEachBatchOnce(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (n int)")
	d.asRole("SUPERUSER")
	d.exec("ALTER ROLE " + d.schema + " SET default_transaction_isolation = serializable")
	var rivals errgroup.Group
	for range 4 {
		s := d.open("")
		rivals.Go(func() error {
			for last := range int64(60) {
				if err := s.Write(t.Context(), sealed(last, last)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := rivals.Wait(); err != nil {
		t.Fatal(err)
	}
	d.want("SELECT count(*), count(DISTINCT n) FROM t", "(60,60)")
}

// claimAndStop opens a batch's transaction as Write does, and leaves it open.
func claimAndStop(t *testing.T, s *sink, batch *connectors.Batch, allowed time.Duration) *transaction {
	conn, err := s.pool.Acquire(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Release)
	tx := &transaction{conn: conn.Conn(), allowed: allowed}
	var opening pgx.Batch
	tx.queueBegin(&opening)
	s.bookkeeping().queueClaim(&opening, batch, new(claim))
	if err := conn.SendBatch(t.Context(), &opening).Close(); err != nil {
		t.Fatal(err)
	}
	return tx
}

func TestRealLateRepeatMeetsThePruningOfItsRow(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (n int)")
	s := d.open("")
	mustWrite(t, s, sealed(9, 0))
	pruning := claimAndStop(t, s, sealed(19, 10), time.Hour)

	var pid int
	if err := pruning.conn.QueryRow(t.Context(), "SELECT pg_backend_pid()").Scan(&pid); err != nil {
		t.Fatal(err)
	}

	var late errgroup.Group
	late.Go(func() error {
		batch := sealed(9, 0)
		batch.Attempt = 2 // which must leave a transaction alone that is not overdue
		return s.Write(t.Context(), batch)
	})
	d.waitFor(fmt.Sprintf("SELECT count(*) FROM pg_stat_activity WHERE %d = ANY (pg_blocking_pids(pid))", pid), "(1)")
	if err := pruning.commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := late.Wait(); err != nil {
		t.Fatal(err)
	}
	d.want("TABLE t", "(9)")
}

func TestRealWorkerFrozenInCopyIsEvicted(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (n int);"+bookkeeping("holdfast_batches").definition())
	d.asRole("")
	d.exec("GRANT INSERT ON t TO " + d.schema + "; GRANT SELECT, INSERT, UPDATE, DELETE ON holdfast_batches TO " + d.schema)
	frozen := claimAndStop(t, d.open(""), sealed(9, 0), 0)
	rows, wake := io.Pipe()
	defer wake.Close()
	var woken errgroup.Group
	woken.Go(func() error {
		if _, err := frozen.conn.PgConn().CopyFrom(t.Context(), rows, "COPY "+d.schema+".t FROM STDIN"); err != nil {
			return err
		}
		return frozen.commit(t.Context())
	})
	if _, err := wake.Write([]byte("9\n")); err != nil {
		t.Fatal(err)
	}

	successor := d.open("")
	for attempt := 1; ; attempt++ {
		batch := sealed(9, 0)
		batch.Attempt = attempt
		ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
		err := successor.Write(ctx, batch)
		cancel()
		if err == nil {
			break
		}
		if wantError(t, err, connectors.ClassRetry, ""); attempt == 100 {
			t.Fatal(err)
		}
	}
	wake.Close()
	if woken.Wait() == nil {
		t.Error("the frozen worker committed")
	}
	d.want("TABLE t", "(9)")
}

func TestRealBookkeepingFormats(t *testing.T) {
	golden, err := os.ReadFile("testdata/bookkeeping_v1.sql")
	if err != nil {
		t.Fatal(err)
	}
	d := newDatabase(t, "CREATE TABLE t (n int);"+string(golden))
	s := d.open("")
	wantRejects(t, mustWrite(t, s, sealed(19, 10)), map[int]string{1: "as it was said then"})
	mustWrite(t, s, sealed(9, 0))
	d.exec("UPDATE holdfast_batches SET format = 2")
	wantError(t, s.Write(t.Context(), sealed(29, 20)), connectors.ClassFatal, "upgrade")
	d.want("SELECT count(*) FROM t", "(0)")
}
