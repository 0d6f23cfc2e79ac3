//go:build real

package postgres

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// obey runs the statement that a hold gives first.
func (d *database) obey(message string) {
	d.t.Helper()
	_, remedy, _ := strings.Cut(message, "run: ")
	remedy, _, _ = strings.Cut(remedy, ";")
	remedy, _, _ = strings.Cut(remedy, " and then")
	d.exec(remedy)
}

// withSource puts members at the start of an event's source.
func withSource(r connectors.Record, members string) connectors.Record {
	r.Value = bytes.Replace(r.Value, []byte(`"source":{`), []byte(`"source":{`+members+","), 1)
	return r
}

func TestRealMirrorKeepsAColumnThatLeavesTheEvents(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, note text, big text NOT NULL DEFAULT 'none')")
	s, src := d.open(asMirror), newSource("t", "id int32", "note string", "big string")
	deliver(t, s, src.event("c", "1", `"a"`, `"precious"`))
	late, later, all := src.on(1).event("c", "2", `"b"`, `"late"`), src.event("c", "5", `"b"`, `"later"`), src.columns
	src.columns = all[:2]
	deliver(t, s, src.on(0).event("u", "1", `"c"`), src.event("c", "3"), late)
	d.wantColumns("t", "id integer; note text; holdfast_dropped_1_big text")
	d.want(allOfT, "(1,c,precious) (2,b,late) (3,,)")

	src.columns = all
	back := src.event("c", "4", "null", `"back"`)
	d.obey(wantHeld(t, s, "back in the events", back))
	deliver(t, s, back)
	d.exec("ALTER TABLE t DROP holdfast_dropped_1_big")
	deliver(t, s, later)
	d.want(allOfT, "(1,c,) (2,b,) (3,,) (4,,back) (5,b,)")
}

func TestRealMirrorDropsNothingForAStreamThatIsBehindItsSnapshot(t *testing.T) {
	d, s, src := mirrorOfT(t, `, "dropped_columns": "drop"`)
	deliver(t, s, src.event("r", "1", `"a"`, `"precious"`))
	src.columns, src.lsn = src.columns[:2], src.lsn-500
	deliver(t, s, src.event("u", "1", `"a"`))
	d.want(allOfT, "(1,a,precious)")
}

func TestRealMirrorHoldsAColumnWhoseOldValuesAreInDoubt(t *testing.T) {
	for _, test := range []struct {
		phrase  string
		columns []string
	}{
		{"added it again", []string{"id int32", "big string", "note string"}},
		{"would have put it last", []string{"id int32", "note string", "included string", "big string"}},
		{"whose default Debezium leaves out", []string{"id int32", "note string", "big string", "data bytes"}},
	} {
		d, s, src := mirrorOfT(t, "")
		deliver(t, s, src.event("c", "1", `"a"`, `"b"`))
		src.columns = test.columns
		next := src.event("c", "2", "null", "null", `"AA=="`)
		d.obey(wantHeld(t, s, test.phrase, next))
		deliver(t, s, next, src.event("d", "1"))
		d.want("SELECT id FROM t", "(2)")
	}

	d, s, src := mirrorOfT(t, "")
	deliver(t, s, src.event("c", "1"))
	src.columns = append(src.columns, "none int32[]")
	deliver(t, s, src.event("c", "2"))
	src.columns = append(src.columns, "some int32[]")
	deliver(t, d.open(asMirror+`, "unknown_fields": "add_column"`), src.event("c", "3", "null", "null", "null", "[1]"))

	// Without schemas, the column stays as it is while the events lack it.
	all := src.columns
	src.plain, src.columns = true, all[:4]
	deliver(t, s, src.event("c", "4"))
	src.columns = all
	back := src.event("c", "5")
	d.obey(wantHeld(t, s, "added it again", back))
	deliver(t, s, back)
}

func TestRealMirrorHoldsEventsOlderThanAColumnOfUnknownValues(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	older := src.on(1).event("c", "1")
	src.columns = append(src.columns, `n int32 "optional":false`)
	deliver(t, s, src.on(0).event("c", "2", "null", "null", "5"))
	wantHeld(t, s, `ALTER COLUMN "n" SET DEFAULT`, older)
	d.exec("ALTER TABLE t ALTER n SET DEFAULT 3")
	deliver(t, s, older)
	d.want(allOfT, "(1,,,3) (2,,,5)")
}

func TestRealMirrorHoldsADefaultThatMayBeANull(t *testing.T) {
	const replacing = `"snapshot":"false"`
	for _, plain := range []bool{false, true} {
		d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 1, tier text DEFAULT 'basic')")
		s, src := d.open(asMirror), newSource("t", "id int32", `n int32 "default":1,"optional":false`)
		src.plain = plain
		deliver(t, s, withSource(src.event("c", "1", "1"), replacing))
		src.columns = append(src.columns, `tier string "default":"basic"`)
		exact, doubtful := withSource(src.event("c", "2", "1"), `"snapshot":null`), withSource(src.event("c", "3", "1", `"basic"`), replacing)
		wantHeld(t, s, "replace.null.with.default=false", exact, doubtful)
		d.want(allOfT, "(1,1,basic) (2,1,)")
		deliver(t, d.open(asMirror+`, "allow_default_for_null": true`), doubtful)
	}
}

func TestRealMirrorRejectsANullThatMayBeALargeValue(t *testing.T) {
	d := newDatabase(t, "")
	s, src := d.open(asMirror), newSource("t", "id int32", "note string", "v double[]")
	large := "[" + strings.Repeat("1.5,", 600) + "1]"
	deliver(t, s, src.event("c", "1", "null", large), src.event("c", "2", "null", "[1]"), src.event("c", "3", "null", large), src.event("c", "4", "null", large))
	full := src.event("u", "3", `"cleared"`)
	full.Value = bytes.Replace(full.Value, []byte(`"before":null`), []byte(`"before":{"id":3}`), 1)
	deleted, created := src.move("4", 1, "5")
	wantHeld(t, s, "wait for the delete", created)
	batch := live(src.on(0).event("u", "1", `"a"`), src.event("u", "2", `"a"`), full, deleted, created, src.event("c", "6", "null", large), src.event("u", "6"))
	wantRejects(t, mustWrite(t, s, batch), map[int]string{0: `"v"`, 4: `"v"`, 6: "REPLICA IDENTITY FULL"})
	d.want("SELECT id, note, cardinality(v) FROM t ORDER BY 1", "(1,,601) (2,a,) (3,cleared,) (6,,601)")
}

func TestRealMirrorHoldsATableThatMayLackRows(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	update := src.event("u", "1", `"a"`)
	d.obey(wantHeld(t, s, "a row that it never had", update))
	deliver(t, s, update)

	src.table = "renamed"
	next := src.event("c", "2")
	d.obey(wantHeld(t, s, `RENAME TO "renamed"`, next))
	d.obey(wantHeld(t, s, "one table under a new name", next))
	deliver(t, s, next)
	d.want("TABLE renamed ORDER BY 1", "(1,a,) (2,,)")

	src.table = "snapshotted"
	deliver(t, s, src.event("r", "1"))
	src.table = "allowed"
	deliver(t, d.open(asMirror+`, "create_tables": true`), src.event("u", "1"))
}

func TestRealMirrorTellsTheTablesOfTwoServersApart(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	east, west := withSource(src.event("c", "1", `"east"`), `"name":"east"`), withSource(src.event("c", "1", `"west"`), `"name":"west"`)
	deliver(t, s, east)
	wantHeld(t, s, "{field:source.name}", withSource(src.event("t"), `"name":"west"`))
	d.want(allOfT, "(1,east,)")

	merging := d.open(asMirror + `, "table": "merged", "create_tables": true`)
	deliver(t, merging, east, withSource(src.event("c", "2"), `"name":"west"`))
	batch := live(west, withSource(src.event("d", "2"), `"name":"east"`), withSource(src.event("u", "2", `"west"`), `"name":"west"`))
	wantRejects(t, mustWrite(t, merging, batch), map[int]string{0: "from another table", 1: "from another table"})
	d.want("TABLE merged ORDER BY 1", "(1,east,) (2,west,)")
}

func TestRealMirrorGivesNoTableTheTombstoneOfAnother(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	of := func(table, op, id string) connectors.Record {
		r := src.event(op, id)
		r.Value = bytes.Replace(r.Value, []byte(`"table":"t"`), []byte(`"table":"`+table+`"`), 1)
		return r
	}
	deliver(t, s, of("t", "r", "1"), of("other", "r", "1"), of("other", "d", "1"))
	tombstone := src.tombstone("1")
	deliver(t, s, src.on(1).event("c", "2"), tombstone)
	wantRejects(t, mustWrite(t, s, live(src.on(0).event("c", "3"), src.tombstone("1"))), map[int]string{1: "feeds several tables"})
	d.want("SELECT id FROM t ORDER BY 1", "(1) (2) (3)")
}

func TestRealMirrorWritesPastALockedTable(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	other := newSource("other", "id int32")
	deliver(t, s, src.event("c", "1"), other.event("c", "1"))
	locker, err := d.pool.Begin(t.Context())
	if err == nil {
		defer func() { _ = locker.Rollback(t.Context()) }()
		_, err = locker.Exec(t.Context(), "LOCK t")
	}
	if err != nil {
		t.Fatal(err)
	}
	s.mirror.lockTimeout = 50 * time.Millisecond
	batch := mustWrite(t, s, live(src.event("c", "2"), other.event("c", "2")))
	wantError(t, batch.Marks()[0], connectors.ClassRetry, "lock timeout")
	d.want("TABLE other", "(1) (2)")
}

func TestRealMirrorRejectsEventsFromBeforeATableHadItsKey(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (note text, id int PRIMARY KEY)")
	keyless := newSource("t", "note string").event("r", `"a"`)
	keyless.Key = nil
	wantRejects(t, mustWrite(t, d.open(asMirror), live(keyless)), map[int]string{0: "older than the key"})
}

func TestRealMirrorHoldsASwapOfColumns(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	src.columns = append(src.columns, "note2 string")
	deliver(t, s, src.event("c", "1", `"old"`, "null", `"new"`))
	src.columns = []string{"id int32", "big string", "note string"}
	swapped := src.event("c", "2", "null", `"second"`)
	wantHeld(t, s, "given its name to another", swapped)
	d.exec("ALTER TABLE t DROP note; ALTER TABLE t RENAME note2 TO note")
	deliver(t, s, swapped)
	d.want(allOfT, "(1,,new) (2,,second)")
}

func TestRealMirrorSeesAChangeOfTypeBehindARename(t *testing.T) {
	d := newDatabase(t, "")
	s, src := d.open(asMirror), newSource("t", "id int32", "price "+decimalOf+`{"scale":"2","connect.decimal.precision":"6"}`)
	deliver(t, s, src.event("c", "1", `"Dw=="`))
	src.columns[1] = "cents int64"
	next := src.event("c", "2", "30")
	d.obey(wantHeld(t, s, "RENAME COLUMN", next))
	wantHeld(t, s, "has changed from numeric(6,2) to int8", next)
	d.exec("ALTER TABLE t ALTER cents TYPE int8 USING cents * 100")
	deliver(t, s, next)
	d.want(allOfT, "(1,15) (2,30)")
}

func TestRealMirrorHoldsATableWithAForeignKey(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE); INSERT INTO t VALUES (1); INSERT INTO child VALUES (1)")
	s := d.open(asMirror)
	deleted, created := newSource("t", "id int32").move("1", 0, "2")
	d.obey(wantHeld(t, s, "foreign key", deleted, created))
	deliver(t, s, deleted, created)
	d.want("TABLE t UNION ALL TABLE child", "(2) (1)")
}

func TestRealMirrorJudgesAColumnThatOnlyALaggingPartitionHad(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	base := src.columns[:3:3]
	with := func(partition int32, id string, more ...string) connectors.Record {
		src.columns = append(base, more...)
		return src.on(partition).event("c", id)
	}
	deliver(t, s, with(0, "1"))
	early := with(1, "2", "early string")
	base = base[:2:2]
	deliver(t, s, with(0, "3"))
	alike, unlike := with(2, "4", "alike string"), with(3, "5", "unlike boolean")
	deliver(t, s, with(0, "6", "last string"))

	deliver(t, s, early)
	wantHeld(t, s, `older events have "unlike"`, unlike)
	adding := d.open(asMirror + `, "unknown_fields": "add_column"`)
	deliver(t, adding, unlike)
	wantHeld(t, adding, `older events have "alike"`, alike)
	d.want("SELECT id FROM t ORDER BY 1", "(1) (2) (3) (5) (6)")
}
