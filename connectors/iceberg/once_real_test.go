//go:build real

package iceberg

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/testenv"
	"github.com/holdfast-sink/holdfast/plugins/sinktest"
)

// compact rewrites the table's files, expires every other snapshot, and deletes the old files.
const compact = `
old = [f.file.file_path for f in t.scan().plan_files()]
t.overwrite(t.scan().to_arrow())
t.maintenance.expire_snapshots().by_ids([s.snapshot_id for s in t.snapshots()[:-1]]).commit()
for path in old: t.io.delete(path)
print(len(catalog.load_table(t.name()).snapshots()))
`

const printIDs = `print(sorted(t.scan().to_arrow()["id"].to_pylist()))`

func TestRealReplayAddsNothingAfterCompactionAndExpiry(t *testing.T) {
	t.Parallel()
	l := newLake(t, testenv.S3Lake(t))
	first := l.open()
	deliver(t, first, sealed("a", 0, 1))
	deliver(t, first, settling(sealed("a", 2, 3)))
	l.python(compact, "1")
	for _, s := range []*sink{first, l.open()} {
		deliver(t, s, sealed("a", 2, 3))
		deliver(t, s, sealed("a", 0, 1)) // below the floor, and forgotten
	}
	deliver(t, first, sealed("a", 4))
	l.python(printIDs, "[0, 1, 2, 3, 4]")
}

func TestRealFrozenWriterAddsNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		empty     bool
		meanwhile func(l *lake, other *sink)
		want      []int64
	}{
		"in an empty table": {true, func(l *lake, other *sink) { deliver(l.t, other, sealed("a", 1)) }, []int64{1}},
		"once its batch is forgotten": {false, func(l *lake, other *sink) {
			deliver(l.t, other, sealed("a", 1))
			deliver(l.t, other, settling(sealed("a", 2)))
		}, []int64{0, 1, 2}},
		"after a rollback to its own parent": {false, func(l *lake, other *sink) {
			parent := *l.metadata("t").HeadID()
			deliver(l.t, other, sealed("a", 1))
			l.update("t", fmt.Sprintf(`{"action":"set-snapshot-ref","ref-name":"main","type":"branch","snapshot-id":%d}`, parent))
		}, []int64{0}},
	} {
		t.Run(name, func(t *testing.T) {
			l := localLake(t)
			l.create("t", "id long")
			other := l.open()
			if !c.empty {
				deliver(t, other, sealed("a", 0))
			}
			frozen := l.open(l.gateway(before(func() { c.meanwhile(l, other) })).layer)
			deliver(t, frozen, sealed("a", 1))
			l.expectIDs("t", c.want...)
			if !strings.Contains(name, "rollback") {
				l.expectNoOrphans(frozen, other)
			}
		})
	}
}

func TestRealLostAnswerAddsTheBatchOnce(t *testing.T) {
	t.Parallel()
	losing := func(status int) hook {
		return func(_ *http.Request, pass func() answer) answer {
			pass()
			return answer{status, []byte("<html>Sorry</html>")}
		}
	}
	var late func() answer
	for name, hooks := range map[string][]hook{
		"502 after it":           {losing(502)},
		"a cut connection":       {losing(0)},
		"a page with 200":        {losing(200)},
		"a false success":        {answering(200, `{}`)},
		"504 before it":          {answering(504, "")},
		"the last try lands":     {answering(503, ""), answering(503, ""), losing(500)},
		"a gateway that repeats": {func(_ *http.Request, pass func() answer) answer { pass(); return pass() }},
		"it lands after the table is read": {
			func(_ *http.Request, pass func() answer) answer { late = pass; return answer{status: 504} },
			before(func() { late() }),
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := localLake(t)
			l.create("t", "id long")
			s, unsealed := l.open(l.gateway(hooks...).layer), l.open(l.gateway(hooks...).layer)
			deliver(t, s, sealed("a", 0))
			fixture.Write(t, unsealed, fixture.Batch(`{"id":1}`), "ok")
			l.expectIDs("t", 0, 1)
			l.expectNoOrphans(s, unsealed)
		})
	}
}

func TestRealLostAnswerWhoseSnapshotHasExpired(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "id long")
	g := l.gateway(func(_ *http.Request, pass func() answer) answer {
		pass()
		l.python(compact, "1")
		return answer{status: 502}
	})
	deliver(t, l.open(g.layer), sealed("a", 0, 1))
	l.expectIDs("t", 0, 1)
}

func TestRealFilesOutliveAWriteThatEndsInDoubt(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "id long")
	ctx, cancel := context.WithCancel(t.Context())
	held := make(chan func() answer, 1)
	s := l.open(l.gateway(func(r *http.Request, pass func() answer) answer {
		held <- pass
		cancel()
		<-r.Context().Done()
		return answer{}
	}).layer)
	if err := s.Write(ctx, sealed("a", 0)); fixture.Verdict(err) != "retry" {
		t.Fatalf("got %v", err)
	}
	s.running.Wait()
	if a := (<-held)(); a.status != http.StatusOK {
		t.Fatalf("the late commit got %d", a.status)
	}
	deliver(t, s, sealed("a", 0))
	l.expectIDs("t", 0)
	l.expectNoOrphans(s)
}

func TestRealRacingWriters(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	var writers sync.WaitGroup
	var sinks []*sink
	const streams, batches = 4, 10
	// Two workers write each stream, and all of them find that there is no table.
	for worker := range int64(2 * streams) {
		s := l.open(`{"table_properties":{"commit.manifest.min-count-to-merge":"5"}}`)
		sinks = append(sinks, s)
		writers.Go(func() {
			for i := range int64(batches) {
				batch := settling(sealed(fmt.Sprint(worker/2), worker/2*batches+i))
				// The catalog's database may fail a table's creation that another has just beaten.
				if s.Write(t.Context(), batch) != nil {
					deliver(t, s, batch)
				}
			}
		})
	}
	writers.Wait()
	l.expectIDs("t", upTo(streams*batches)...)
	l.expectNoOrphans(sinks...)
	l.python(`print(len(t.scan().to_arrow()), t.current_snapshot().summary["total-records"])`, "40 40")
}

func TestRealBatchesInFlightShareASnapshot(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "id long")
	g := l.gateway()
	s := l.open(g.layer)
	var writes sync.WaitGroup
	for id := range int64(13) {
		writes.Go(func() { deliver(t, s, sealed(fmt.Sprint(id%12), id%12)) }) // one of them twice
	}
	writes.Wait()
	l.expectIDs("t", upTo(12)...)
	if commits := g.commits.Load(); commits > 2 {
		t.Errorf("12 partitions made %d commits", commits)
	}
}

func mixed() *connectors.Batch {
	return fixture.Sealed(fixture.Batch(`{"id":1}`, `{"id":2,"new":true}`, `{"id":3}`, `{"id":"x"}`))
}

func TestRealRepeatGetsTheSameMarksAfterTheSchemaChanges(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "id long")
	fixture.Write(t, l.open(), mixed(), "ok reject ok reject")
	l.alter("t", "id long", "new boolean")
	fixture.Write(t, l.open(), mixed(), "ok reject ok reject")
	batch := mixed()
	err := sinktest.WritePieces(t.Context(), l.open(), batch, 1)
	if got := fixture.Verdicts(batch, err); got != "ok reject ok reject" || !strings.Contains(batch.Marks()[1].Error(), `"new"`) {
		t.Errorf("got %s, with the marks %v", got, batch.Marks())
	}
	l.expectIDs("t", 1, 3)
}

func TestRealLoserOfARaceGivesTheWinnersMarks(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "id long")
	g := l.gateway(before(func() { fixture.Write(t, l.open(`{"unknown_fields":"ignore"}`), mixed(), "ok ok ok reject") }))
	fixture.Write(t, l.open(g.layer), mixed(), "ok ok ok reject")
	l.expectIDs("t", 1, 2, 3)
}

func TestRealBatchForSeveralTables(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t_a", "id long", "to string")
	l.create("t_b", "id long", "to string")
	routed := func() *connectors.Batch {
		return fixture.Batch(`{"id":0,"to":"c"}`, `{"id":1,"to":"a"}`, `{"id":2,"to":"b"}`, `{"id":3,"to":"../a"}`, `{"id":4}`)
	}
	const settings = `{"table":"NS.t_{field:to}","create_tables":false}`
	g := l.gateway()
	g.always(func(r *http.Request, pass func() answer) answer {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "t_b") {
			return answer{status: 503}
		}
		return pass()
	})
	failing := l.open(settings, g.layer)
	fixture.Write(t, failing, fixture.Sealed(routed()), "retry retry retry retry retry")
	l.expectIDs("t_a", 1)

	// The first record's letter may have been written, so it must not become a row now.
	l.create("t_c", "id long", "to string")
	for range 2 {
		fixture.Write(t, l.open(settings), fixture.Sealed(routed()), "reject ok ok reject reject")
	}
	l.expectIDs("t_a", 1)
	l.expectIDs("t_b", 2)
	l.expectIDs("t_c")

	fixture.Write(t, failing, routed(), "ok ok retry retry retry")
}

func TestRealManifestsAndLedgerStayBounded(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	s := l.open(`{"partition_by":["bucket(2, id)"]}`)
	for id := range int64(60) {
		deliver(t, s, settling(sealed("a", id)))
	}
	l.expectNoOrphans(s)
	m := l.metadata("t")
	if len(l.manifests("t")) > mergeCount || len(fmt.Sprint(m.Properties)) > 600 {
		t.Errorf("got %d manifests, and the properties %v", len(l.manifests("t")), m.Properties)
	}
	l.python(`
print(all(len(t.scan(snapshot_id=s.snapshot_id).plan_files()) == s.sequence_number for s in t.snapshots()[::10]))
print(sorted(e["sequence_number"] for e in t.inspect.entries().to_pylist()) == list(range(1, 61)), t.scan(row_filter="id == 7").to_arrow().to_pylist())`,
		"True\nTrue [{'id': 7}]")
}
