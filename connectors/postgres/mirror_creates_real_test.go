//go:build real

package postgres

import "testing"

func TestRealMirrorTakesACreateWhoseKeyIsNotNew(t *testing.T) {
	// Each case has a sink of its own, since one that has met a conflict looks every key up.
	start := func(t *testing.T) (*database, *sink, *source) {
		d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, note text UNIQUE)")
		s, src := d.open(asMirror), newSource("t", "id int32", "note string")
		deliver(t, s, src.event("c", "1", `"first"`))
		return d, s, src
	}
	const all = "SELECT * FROM t ORDER BY id"
	t.Run("a repeat after its delete", func(t *testing.T) {
		d, s, src := start(t)
		created := src.event("c", "2", `"gone"`)
		deliver(t, s, created, src.event("d", "2"))
		deliver(t, s, created, src.event("c", "3", `"new"`))
		d.want(all, "(1,first) (3,new)")
	})
	t.Run("a key that is used again", func(t *testing.T) {
		d, s, src := start(t)
		deliver(t, s, src.event("d", "1"))
		deliver(t, s, src.event("c", "1", `"second"`))
		d.want(all, "(1,second)")
	})
	t.Run("a row that the mirror did not write", func(t *testing.T) {
		d, s, src := start(t)
		d.exec("INSERT INTO t VALUES (2, 'loaded')")
		deliver(t, s, src.event("c", "2", `"sent"`))
		d.want(all, "(1,first) (2,sent)")
	})
	t.Run("such a row, under an exclusion constraint that is older than the key", func(t *testing.T) {
		d, s, src := start(t)
		d.exec("ALTER TABLE t DROP CONSTRAINT t_pkey, DROP CONSTRAINT t_note_key, ADD EXCLUDE (note WITH =); ALTER TABLE t ADD PRIMARY KEY (id)")
		d.exec("INSERT INTO t VALUES (2, 'loaded')")
		deliver(t, s, src.event("c", "2", `"loaded"`))
		d.want(all, "(1,first) (2,loaded)")
	})
	t.Run("a unique value that is taken", func(t *testing.T) {
		d, s, src := start(t)
		batch := mustWrite(t, s, live(src.event("c", "2", `"first"`), src.event("c", "3", `"new"`)))
		wantRejects(t, batch, map[int]string{0: "t_note_key"})
		d.want(all, "(1,first) (3,new)")
	})
}
