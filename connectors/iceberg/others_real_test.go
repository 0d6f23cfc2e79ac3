//go:build real

package iceberg

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// No requirement of a commit can notice a new tag, so a writer cannot safely expire snapshots as it appends.
func TestRealHistoryIsLeftAlone(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	g := l.gateway()
	s := l.open(g.layer, `{"table_properties":{"history.expire.max-snapshot-age-ms":"0"}}`)
	for id := range int64(9) {
		deliver(t, s, sealed("a", id))
	}
	first := l.metadata("t").Snapshots[0].ID
	l.update("t", fmt.Sprintf(`{"action":"set-snapshot-ref","ref-name":"audit","type":"tag","snapshot-id":%d}`, first))
	deliver(t, s, sealed("a", 9))
	l.expectNoOrphans(s)
	if m := l.metadata("t"); len(m.Snapshots) != 10 || m.Refs["audit"].SnapshotID != first {
		t.Errorf("got %d snapshots and the refs %v", len(m.Snapshots), m.Refs)
	}
}

func TestRealOtherWritersManifestsSurvive(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.post("", `{"name":"t","properties":{"format-version":"1","commit.manifest.min-count-to-merge":"2"},"schema":`+schemaJSON([]string{"id long"})+
		`,"partition-spec":{"spec-id":0,"fields":[{"source-id":1,"field-id":1000,"name":"tens","transform":"truncate[10]"}]}}`)
	l.python(`import pyarrow as pa; t.append(pa.table({"id": [10, 20]}))`, "")
	l.update("t", `{"action":"upgrade-format-version","format-version":2}`)
	s := l.open()
	for id := range int64(6) {
		if deliver(t, s, sealed("a", id)); id == 2 {
			l.python(`t.delete("id == 1 or id == 20")`, "")
		}
	}
	l.python(`
print(sorted((e.data_file.lower_bounds[1][0], e.sequence_number) for m in t.current_snapshot().manifests(t.io) for e in m.fetch_manifest_entry(t.io)))
print(t.scan(row_filter="id >= 10").to_arrow().to_pylist())`, "[(0, 1), (2, 3), (3, 5), (4, 6), (5, 7), (10, 0)]\n[{'id': 10}]")
}

// A gateway that gives up on a commit and repeats it may be throttled, while the first is still on its way.
func TestRealThrottledRepeatOfACommitThatLandsLater(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "id long")
	var late func() answer
	s := l.open(l.gateway(func(_ *http.Request, pass func() answer) answer {
		late = pass
		return answer{status: http.StatusTooManyRequests}
	}, before(func() { late() })).layer)
	deliver(t, s, sealed("a", 0))
	l.expectNoOrphans(s)
	l.expectIDs("t", 0)
}

func TestRealTableWhoseMetadataIsUnreadableIsNotMissing(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "id long", "to string")
	for _, path := range l.stored("metadata/*.json") {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
	s := l.open(`{"table":"NS.{field:to}","create_tables":false}`)
	expectText(t, fixture.Write(t, s, fixture.Batch(`{"to":"t"}`), "fatal"), "metadata.json")
}

func TestRealTableDroppedBeforeItsCredentialsAreFetched(t *testing.T) {
	t.Parallel()
	l := newLake(t, testenv.S3Lake(t))
	l.create("t", "id long")
	s := l.open()
	fixture.Write(t, s, fixture.Witness(fixture.Batch(`{"id":0}`)), "ok")
	l.drop("t")
	deliver(t, s, sealed("a", 1))
	l.expectIDs("t", 1)
}

func TestRealPartitionIsThatOfTheStoredValue(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.post("", `{"name":"t","schema":`+schemaJSON([]string{"s string", "x double"})+`,"partition-spec":{"spec-id":0,"fields":[
		{"source-id":1,"field-id":1000,"name":"s","transform":"identity"},{"source-id":2,"field-id":1001,"name":"x","transform":"identity"}]}}`)
	batch := fixture.Batch(`{"s":"a","s":"b"}`, `{"s":null,"s":"c"}`, `{"s":"d","s":null}`, `{"\u0073":"e"}`, ` { "s" : { "f" : [1, 2] } , "x" : 1 } `,
		`{"s":"\ud800"}`, "{\"s\":\"\xff\"}", `{"s":"g","x":"NaN"}`, `{"s":"h","x":-0.0}`, "{\"x\": 2,\n\"s\": \"i\"}")
	fixture.Write(t, l.open(), batch, "reject reject reject ok ok reject reject ok ok ok")
	l.python(`
import pyarrow.parquet as pq
count = 0
for task in t.scan().plan_files():
    for row in pq.read_table(task.file.file_path[7:]).to_pylist():
        count += 1
        assert repr([row["s"], row["x"]]) == repr([task.file.partition[i] for i in range(2)]), (row, task.file.partition)
print(count, len(t.scan(row_filter="x is nan").plan_files()), len(t.scan(row_filter="x == 1").plan_files()))`, "5 1 1")
}

func TestRealFailureIsUnwrittenOnlyBeforeACommit(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	err := l.open(`{"partition_by":["day(id)"]}`).Write(t.Context(), sealed("a", 0))
	if fixture.Verdict(err) != "fatal" || !errors.Is(err, connectors.ErrUnwritten) {
		t.Fatalf("a table that cannot be made gave %v", err)
	}
	expectText(t, err.Error(), "convert_timestamp")

	l.create("t", "id long", "at timestamptz")
	silent := answering(http.StatusGatewayTimeout, "")
	s := l.open(l.gateway(silent, silent, silent).layer)
	if err := s.Write(t.Context(), sealed("a", 0)); err == nil || errors.Is(err, connectors.ErrUnwritten) {
		t.Errorf("a commit with no answer gave %v", err)
	}
}

func TestRealNanosecondsNameTheirSetting(t *testing.T) {
	t.Parallel()
	l := localLake(t)
	l.create("t", "at timestamptz")
	batch := fixture.Batch(`{"at":"2024-01-01T00:00:00.123456789Z"}`)
	fixture.Write(t, l.open(), batch, "reject")
	expectText(t, fmt.Sprint(batch.Marks()), "truncate_times")
}
