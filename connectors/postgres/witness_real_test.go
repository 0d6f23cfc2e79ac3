//go:build real

package postgres

import (
	"errors"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func TestRealAWitnessIsJudgedButNotStored(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (key text PRIMARY KEY, n int CHECK (n > 0)); INSERT INTO t VALUES ('kept', 2)")
	s := d.open(upsertByKey)
	for _, line := range []string{`kept => {"n":1}`, `deleted => {"n":1}`} {
		wantRejects(t, mustWrite(t, s, fixture.Witness(batchOf(line))), nil)
	}
	wantRejects(t, mustWrite(t, s, fixture.Witness(batchOf(`kept => {"n":0}`))), map[int]string{0: "t_n_check"})
	d.want("TABLE t", "(kept,2)")
}

func TestRealAWitnessWhoseRowIsThereStillMeetsANewConstraint(t *testing.T) {
	for _, settings := range []string{"", `"mode": "upsert", "primary_key": {"from": "value", "fields": ["id"]}`} {
		d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); ALTER TABLE t ADD CONSTRAINT closed CHECK (false) NOT VALID")
		wantRejects(t, mustWrite(t, d.open(settings), fixture.Witness(batchOf(`{"id":1}`))), map[int]string{0: "closed"})
	}
}

func TestRealOnlyAClashWithAStoredRowIsADuplicate(t *testing.T) {
	d := newDatabase(t, `CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0), slot int, EXCLUDE (slot WITH =)); INSERT INTO t VALUES (1, 1, 1)`)
	marks := mustWrite(t, d.open(""), batchOf(`{"id":1}`, `{"id":2,"slot":1}`, `{"id":1,"n":0}`)).Marks()
	for i, want := range []bool{true, true, false} {
		if fixture.Verdict(marks[i]) != "reject" || errors.Is(marks[i], connectors.ErrDuplicate) != want {
			t.Errorf("record %d: %v", i, marks[i])
		}
	}
}
