//go:build real

package postgres

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

func TestRealConformance(t *testing.T) {
	binary := testenv.Binary(t, "./cmd/holdfast-sink-postgres")
	for name, members := range map[string]string{"insert": "", "upsert": upsertByKey} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t, "CREATE TABLE sinktest (id text, n bigint, text text)")
			if members != "" {
				d.exec("ALTER TABLE sinktest ADD key bytea PRIMARY KEY")
			}
			sinktest.Binary(t, binary, sinktest.Options{
				Config: d.settings(members),
				ReadBack: func(ctx context.Context) ([][]byte, error) {
					rows, _ := d.pool.Query(ctx, "SELECT to_json(sinktest)::text FROM sinktest")
					return pgx.CollectRows(rows, pgx.RowTo[[]byte])
				},
				Refuse: func() (mend func()) {
					d.exec("ALTER TABLE sinktest ADD CONSTRAINT closed CHECK (false) NOT VALID")
					return func() { d.exec("ALTER TABLE sinktest DROP CONSTRAINT closed") }
				},
				Stall: func() (resume func()) {
					tx, err := d.pool.Begin(t.Context())
					if err == nil {
						_, err = tx.Exec(t.Context(), "LOCK sinktest IN SHARE MODE")
					}
					if err != nil {
						t.Error(err)
						return func() {}
					}
					return func() { _ = tx.Rollback(t.Context()) }
				},
			})
		})
	}
}
