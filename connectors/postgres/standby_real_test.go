//go:build real

package postgres

import (
	"context"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-sink/holdfast/connectors"
)

// withoutStandby makes commits wait for a standby that is not there, until restore is called.
func withoutStandby(primary, standby *database) (restore func()) {
	const senders = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'"
	standby.exec("ALTER SYSTEM SET primary_conninfo = ''")
	standby.exec("SELECT pg_reload_conf()")
	restore = func() {
		standby.exec("ALTER SYSTEM RESET primary_conninfo")
		standby.exec("SELECT pg_reload_conf()")
		primary.waitFor(senders, "(1)")
	}
	primary.t.Cleanup(restore)
	primary.waitFor(senders, "(0)")
	return restore
}

// writeUntilItWaits cancels the write's wait for the standby, as a time-out or an operator would.
func writeUntilItWaits(t *testing.T, d *database, s *sink, batch *connectors.Batch) error {
	ctx, finish := context.WithCancel(t.Context())
	var writing errgroup.Group
	writing.Go(func() error {
		defer finish()
		return s.Write(t.Context(), batch)
	})
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		d.exec("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	}
	return writing.Wait()
}

func TestRealNothingIsAcknowledgedThatNoStandbyHas(t *testing.T) {
	for name, c := range map[string]struct {
		settings, record, want string
		isSealed               bool
	}{
		"insert with a key": {`"primary_key": {"from": "key"}`, `2 => {"n":2}`, "(1) (2)", false},
		"key alone":         {upsertByKey, `2 => {}`, "(1) (2)", false},
		"tombstone":         {upsertByKey, `1 => -`, "", false},
		"sealed":            {"", `{"id":2}`, "(1) (2)", true},
	} {
		t.Run(name, func(t *testing.T) {
			d, standby := newReplicatedDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1);"+bookkeeping("holdfast_batches").definition())
			d.url += "&client_min_messages=error"
			s := d.open(c.settings)
			batch := batchOf(c.record)
			if c.isSealed {
				batch.ID, batch.Seal = "id", &connectors.Seal{Stream: "s"}
			}
			restore := withoutStandby(d, standby)
			// The second is another worker's first attempt.
			for _, batch.Attempt = range []int{1, 1, 2} {
				wantError(t, writeUntilItWaits(t, d, s, batch), connectors.ClassRetry, "standby")
			}
			restore()
			wantRejects(t, mustWrite(t, s, batch), nil)
			standby.waitFor("SELECT id FROM t ORDER BY id", c.want)
		})
	}
}

func TestRealRetriesAddNoRowsWhileTheStandbyIsAway(t *testing.T) {
	d, standby := newReplicatedDatabase(t, "CREATE TABLE t (n int)")
	s := d.open("")
	withoutStandby(d, standby)
	batch := batchOf(`{"n":1}`)
	for batch.Attempt = 1; batch.Attempt <= 3; batch.Attempt++ {
		wantError(t, writeUntilItWaits(t, d, s, batch), connectors.ClassRetry, "standby")
	}
	d.want("TABLE t", "(1)")
}

func TestRealAStandbyIsWaitedOut(t *testing.T) {
	_, standby := newReplicatedDatabase(t, "CREATE TABLE t (n int)")
	standby.waitFor("SELECT to_regclass('t')", "(t)")
	wantError(t, standby.open("").Write(t.Context(), batchOf(`{"n":1}`)), connectors.ClassRetry, "")
}
