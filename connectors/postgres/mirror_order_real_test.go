//go:build real

package postgres

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

const allOfT = "SELECT * FROM t ORDER BY 1"

func mirrorOfT(t *testing.T, settings string) (*database, *sink, *source) {
	t.Helper()
	d := newDatabase(t, "")
	return d, d.open(asMirror + settings), newSource("t", "id int32", "note string", "big string")
}

func TestRealMirrorPassesOverOldChanges(t *testing.T) {
	for _, mySQL := range []bool{false, true} {
		d, s, src := mirrorOfT(t, "")
		src.mySQL = mySQL
		old := []connectors.Record{src.event("r", "1", `"a"`), src.event("c", "2", `"a"`), src.event("u", "1", `"b"`), src.event("d", "3"), src.tombstone("3")}
		deliver(t, s, old...)
		for range 12 { // past the end of a binlog file
			deliver(t, s, src.event("u", "1", `"c"`))
		}
		newest := []connectors.Record{src.event("d", "2"), src.event("c", "3", `"back"`)}
		deliver(t, s, newest...)
		const want = "(1,c,) (3,back,)"

		deliver(t, s, old...) // from a frozen worker
		d.want(allOfT, want)
		wantRejects(t, mustWrite(t, s, replayed(old...)), nil)
		d.want(allOfT, want)

		// Debezium sends the stream again, at new offsets and times, and a batch ends before the tombstone.
		src.lsn = 1100
		deliver(t, s, src.event("c", "2", `"a"`), src.event("u", "1", `"b"`), src.event("d", "3"))
		deliver(t, s, newest...)
		deliver(t, s, src.tombstone("3"))
		d.want(allOfT, want)
	}
}

func TestRealMirrorTakesNewChangesAtLowOffsetsOrPositions(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	src.offsets[0] = 500
	first := src.event("c", "1", `"first"`)
	deliver(t, s, first)

	src.offsets[0] = 0
	for i, op := range []string{"r", "u"} {
		remade := live(src.event(op, "1", fmt.Sprintf(`"remade %d"`, i)))
		remade.Logs[0].Tag++
		mustWrite(t, s, remade)
		deliver(t, s, first)
		d.want("SELECT note FROM t", fmt.Sprintf(`("remade %d")`, i))
	}

	late := src.event("u", "1", `"late"`)
	deliver(t, s, src.on(3).event("u", "1", `"new partition"`))
	deliver(t, s, late)
	d.want("SELECT note FROM t", `("new partition")`)

	failover := src.event("u", "1", `"failover"`)
	failover.Value = []byte(strings.ReplaceAll(string(failover.Value), fmt.Sprintf(`\"%d\"`, src.lsn-50), `\"5\"`))
	deliver(t, s, failover)
	d.want("SELECT note FROM t", "(failover)")

	// A transaction that began before a snapshot commits after it.
	deliver(t, s, src.event("r", "2", `"snapshot"`))
	src.lsn -= 300
	deliver(t, s, src.event("u", "2", `"after"`))
	d.want("SELECT note FROM t WHERE id = 2", "(after)")
}

func TestRealMirrorTruncatesAcrossPartitions(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	deliver(t, s, src.event("r", "1"), src.on(1).event("c", "2"))
	d.exec("INSERT INTO t VALUES (99)")
	behind := []connectors.Record{src.on(2).event("r", "3"), src.event("c", "4")}
	truncate, lsn := src.on(0).event("t"), src.lsn
	deliver(t, s, src.on(1).event("c", "2", `"ahead"`), src.event("r", "5", `"ahead"`))
	deliver(t, s, truncate)
	deliver(t, s, behind...)
	d.want(allOfT, "(2,ahead,) (5,ahead,)")

	src.lsn = lsn
	deliver(t, s, src.on(2).again("t"))
	d.want(allOfT, "(2,ahead,) (5,ahead,)")

	// It may also be the first that is heard of a table.
	other := newSource("other", "id int32")
	before := other.event("c", "1")
	deliver(t, s, other.on(1).event("t"))
	deliver(t, s, before, other.on(0).event("c", "2"))
	d.want("TABLE other", "(2)")
}

func TestRealMirrorMindsWhatATruncateHides(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	deliver(t, s, src.event("r", "2", `"a"`, `"truncated"`), src.event("d", "1"))
	deleted, truncate := src.lsn, src.on(1).event("t")

	// A row moves onto one that the truncate has yet to remove.
	deliver(t, s, src.on(0).event("c", "3", `"b"`, `"moved"`), src.event("c", "1"))
	gone, created := src.move("3", 0, "2", `"b"`, standIn)
	deliver(t, s, gone, created)
	deliver(t, s, truncate)

	// A delete from before the truncate is sent again, and its tombstone comes alone.
	src.lsn = deleted
	deliver(t, s, src.again("d", "1"))
	deliver(t, s, src.tombstone("1"))
	d.want(allOfT, "(1,,) (2,b,moved)")
}

func TestRealMirrorFollowsAStreamThatIsBehindItsSnapshot(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	deliver(t, s, src.event("r", "2", `"b"`, `"large"`))
	gone, created := src.move("1", 0, "2", `"a"`, standIn)
	deliver(t, s, gone, created, src.event("u", "2", `"b"`, standIn))
	d.want(allOfT, "(2,b,large)")
}

func TestRealMirrorCarriesLargeValuesThroughChangesOfKey(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	deliver(t, s, src.event("c", "1", `"a"`, `"stale"`), src.event("c", "7", `"a"`, `""`))
	update := src.event("u", "1", `"a"`, `"large"`)
	delete1, create2 := src.move("1", 1, "2", `"b"`, standIn)
	delete2, create3 := src.move("2", 0, "3", `"c"`, standIn)
	reuse := src.on(1).event("c", "2", `"other"`, `"row"`)

	wantHeld(t, s, "wait for the delete", create2, delete2, reuse)
	wantHeld(t, s, "wait for the delete", update, delete1, create3)
	d.want(allOfT, `(7,a,"")`)
	deliver(t, s, create2, delete2, reuse)
	deliver(t, s, update, delete1, create3)
	d.want(allOfT, `(2,other,row) (3,c,large) (7,a,"")`)

	// Within one batch, in the worst order.
	delete7, create8 := src.on(0).move("7", 1, "8", `"d"`, standIn)
	delete8, create9 := src.move("8", 2, "9", `"e"`, standIn)
	for range 2 {
		deliver(t, s, create9, create8, delete8, delete7)
		d.want(allOfT, `(2,other,row) (3,c,large) (9,e,"")`)
	}
	d.want("SELECT count(*) FROM holdfast_moves", "(0)")
}

func TestRealMirrorRejectsAStandInThatHasNoValue(t *testing.T) {
	d, s, src := mirrorOfT(t, `, "create_tables": true`)
	gone, created := src.move("1", 1, "2", `"a"`, standIn)
	wantRejects(t, mustWrite(t, s, live(gone, created, src.event("u", "3", `"a"`, standIn))), map[int]string{1: `"big"`, 2: "no row to keep it from"})

	_, orphan := src.move("4", 0, "5", `"a"`, standIn)
	for range minTries {
		wantHeld(t, s, "wait for the delete", orphan)
	}
	for name, w := range s.mirror.waits.byName {
		s.mirror.waits.byName[name] = wait{w.since.Add(-maxWait), w.tries}
	}
	wantRejects(t, mustWrite(t, s, live(orphan)), map[int]string{0: "its delete is missing"})
	d.want(allOfT, "")
}

func TestRealMirrorKeepsEveryKindOfLargeValue(t *testing.T) {
	const binary, numbers = `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`, "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]"
	d := newDatabase(t, "")
	s := d.open(asMirror)
	src := newSource("t", "id int32", "b bytes", "j string:data.Json", "h string:data.Json", "m map", "ts string[]", "bs bytes[]", "ns int64[]", "ds int32[]:time.Date", "us string[]:data.Uuid")
	deliver(t, s, src.event("c", "1", `"AP8="`, `"[1]"`, `"{}"`, `{"a":"b"}`, `["x,\"y"]`, `["AP8="]`, "[1,null]", "[1]", `["123e4567-e89b-12d3-a456-426614174000"]`))
	const values = "SELECT b, j, h, m, ts, bs, ns, ds, us FROM t"
	want := d.query(values)
	standIns := []string{
		binary, standIn, fmt.Sprintf("%q", "{"+standIn+":"+standIn+"}"), "{" + standIn + ":" + standIn + "}",
		"[" + standIn + "]", "[" + binary + "]", numbers, numbers, `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`,
	}
	deliver(t, s, src.event("u", append([]string{"1"}, standIns...)...))
	d.want(values, want)
	deleted, created := src.move("1", 1, append([]string{"2"}, standIns...)...)
	deliver(t, s, deleted)
	deliver(t, s, created)
	d.want(values+" WHERE id = 2", want)
}

func TestRealMirrorReplayGivesALargeValueThatLaterChangesKept(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	first := src.event("c", "1", `"a"`, `"first"`)
	letter := src.event("u", "1", `"b"`, `"`+strings.Repeat("x", largeRow)+`"`)
	deliver(t, s, first, src.event("u", "1", `"c"`, standIn), src.event("u", "1", `"d"`, standIn))
	wantRejects(t, mustWrite(t, s, replayed(letter, first)), nil)
	d.want("SELECT note, length(big) FROM t", "(d,2000)")

	letter = src.event("u", "1", `"e"`, `"`+strings.Repeat("y", largeRow)+`"`)
	deleted, created := src.move("1", 0, "2", `"f"`, standIn)
	deliver(t, s, deleted, created)
	wantRejects(t, mustWrite(t, s, replayed(letter)), map[int]string{0: "has moved to another key"})
}

func TestRealMirrorAppliesATombstoneWhoseDeleteWasCompacted(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	created := src.event("c", "1")
	deliver(t, s, created, src.event("c", "2"), src.event("c", "3"))
	tombstone := src.tombstone("1")
	deliver(t, d.open(asMirror), tombstone, src.event("u", "3"), src.tombstone("2"))
	wantRejects(t, mustWrite(t, s, replayed(created)), nil)
	d.want(allOfT, "(3,,)")
	deliver(t, s, src.event("c", "1", `"back"`))
	deliver(t, s, tombstone)
	d.want(allOfT, "(1,back,) (3,,)")
}

func TestRealMirrorRefusesAReplayOlderThanItsMemory(t *testing.T) {
	d, s, src := mirrorOfT(t, `, "create_tables": true`)
	letter := src.event("c", "1")
	deliver(t, s, src.event("d", "1"), src.event("d", "2"), src.event("c", "3"))
	d.exec(`UPDATE holdfast_rows SET deleted_at = now() - interval '31 days' WHERE key = '{"1"}'`)
	s.versions.pruned.Store(qualify(d.schema, "t"), time.Now().Add(-2*pruneInterval))
	deliver(t, s, src.event("c", "4"))
	d.want("SELECT key::int[] FROM holdfast_rows ORDER BY 1", "({2}) ({3}) ({4})")
	wantRejects(t, mustWrite(t, s, replayed(letter, src.event("c", "5"))), map[int]string{0: "remember_deletes"})
	d.want("SELECT id FROM t ORDER BY 1", "(3) (4) (5)")
}

func TestRealMirrorRebuildsADroppedTable(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	all := []connectors.Record{src.event("c", "1", `"a"`, `"large"`), src.event("u", "1", `"b"`, standIn)}
	deliver(t, s, all...)
	d.exec("DROP TABLE t")
	deliver(t, s, all...)
	d.want(allOfT, "(1,b,large)")
	for range 2 {
		deliver(t, d.open(asMirror), all...)
	}
	d.want("SELECT (SELECT count(*) FROM holdfast_tables), count(*) FROM holdfast_rows", "(1,1)")
}

func TestRealMirrorWitnessLeavesNoTrace(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	deliver(t, s, src.event("c", "1"))
	witness := live(src.event("c", "2"))
	witness.Witness = true
	wantRejects(t, mustWrite(t, s, witness), nil)
	d.want("SELECT (SELECT count(*) FROM t), count(*) FROM holdfast_rows", "(1,1)")
}

func TestRealMirrorCarriesALargeValuePastARenameOfItsColumn(t *testing.T) {
	d, s, src := mirrorOfT(t, "")
	deliver(t, s, src.event("c", "1", `"a"`, `"large"`))
	deleted, created := src.move("1", 1, "2", `"b"`, standIn)
	src.columns = src.columns[:2]
	deliver(t, s, deleted)
	deliver(t, s, src.on(0).event("c", "3"))
	deliver(t, s, created)
	d.want(allOfT, "(2,b,large) (3,,)")
}
