//go:build real

package postgres

import (
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

func TestRealVersioningPassesOverOldUpsertsAndDeletes(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n <> 13))")
	s := d.open(`"mode": "upsert", "primary_key": {"from": "key"}, "versioning": "offset"`)
	r := recordsOf(`1 => {"n":1}`, `2 => {"n":1}`, `3 => -`, `4 => {"n":1}`, `1 => {"n":2}`, `2 => -`, `3 => {"n":2}`, `4 => {"n":13}`)
	wantRejects(t, mustWrite(t, s, live(r[4:]...)), map[int]string{3: "t_n_check"})
	for _, batch := range []*connectors.Batch{replayed(r[:4]...), live(r[:4]...), replayed(r[4], r[0])} {
		wantRejects(t, mustWrite(t, s, batch), nil)
		d.want(allOfT, "(1,2) (3,2) (4,1)")
	}

	// The topic is made again.
	remade := live(recordsOf(`1 => {"n":3}`, `3 => {"n":3}`)...)
	remade.Logs[0].Tag++
	remade.Records[0].Timestamp = r[0].Timestamp.Add(time.Hour)
	wantRejects(t, mustWrite(t, s, remade), map[int]string{1: "offsets and timestamps disagree"})
	wantRejects(t, mustWrite(t, s, replayed(r[4])), map[int]string{0: "offsets and timestamps disagree"})
	d.want(allOfT, "(1,3) (3,2) (4,1)")

	d.exec("UPDATE holdfast_rows SET deleted_at = deleted_at - interval '31 days'")
	s.versions.pruned.Clear()
	wantRejects(t, mustWrite(t, s, replayed(r[1])), map[int]string{0: "remember_deletes"})
}
