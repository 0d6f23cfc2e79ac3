//go:build real

package mirror

import (
	"cmp"
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/internal/debeziumrig"
)

var (
	seed       = flag.Uint64("seed", 1, "picks the tables and the changes")
	changes    = flag.Int("changes", 1000, "how many transactions the workload makes")
	faultCount = flag.Int("faults", 4, "how many faults strike along the way")
	keep       = flag.Bool("keep", false, "leave the databases in place")
)

// asMirrored gives each column the type that a new table gets for it.
func asMirrored(tables debeziumrig.Tables, types []columnType) debeziumrig.Tables {
	mirrored, truths := make(map[string]string), strings.NewReplacer("0", "f", "1", "t")
	for _, typ := range types {
		mirrored[typ.name] = typ.mirrored
	}
	for _, table := range tables {
		for column, typ := range table.Types {
			table.Types[column] = cmp.Or(mirrored[typ], typ)
			for _, row := range table.Rows {
				if typ == "bit(1)" { // Debezium sends it as a boolean
					row[column] = truths.Replace(row[column])
				}
			}
		}
	}
	return tables
}

func TestRealAMirrorOfPostgresStaysEqual(t *testing.T) {
	kafka, source, types := realKafka(t), newDatabase(t), readTypes(t, "postgres_types.txt")
	work := newWorkload(source, types, *seed)

	// Events without schemas cannot show DDL, so the second replica has only the tables that get none.
	r, bare := newReplica(t, kafka), newReplica(t, kafka)
	bare.exec(userTypes, work.tables[0].definition(), "CREATE TABLE marks (name text PRIMARY KEY)")
	debezium := startConnect(t, kafka, "HOLDFAST_TEST_DEBEZIUM",
		debeziumrig.PostgresSource(r.prefix, source.url).With(debeziumrig.Settings{"table.exclude.list": "public.spatial_ref_sys"}),
		debeziumrig.PostgresSource(bare.prefix, source.url).With(debeziumrig.WithoutSchemas).With(debeziumrig.Settings{"table.include.list": "public.all_types,public.marks"}))
	// One worker leaves the JSON to the sink, and the other decodes it.
	r.addWorker("{field:source.schema}")
	r.addWorker("{field:source.schema}", "key: {format: connect_json}", "value: {format: connect_json}")
	bare.addWorker("public")
	r.await("SELECT FROM all_types")
	bare.await("SELECT FROM all_types")

	share := *changes / (2**faultCount + 1)
	f := &faults{replica: r, source: debezium, meanwhile: func() { work.run(share) }}
	struck, start := make(map[string]int), time.Now()
	for i := range *faultCount {
		kind := faultKinds[i%len(faultKinds)]
		f.awaitMembers(2)
		work.run(share)
		f.aim()
		kind.strike(f, r.workers[i%2])
		struck[kind.name]++
	}
	work.run(*changes - 2**faultCount*share)
	latest := work.finish()
	r.await(latest)
	bare.await(latest)

	want := source.tables()
	bare.check(debeziumrig.Tables{"public.all_types": want["public.all_types"], "public.marks": want["public.marks"]})
	r.check(asMirrored(want, types))
	rows, values := want.Count()
	events, _ := r.progress(r.group)
	t.Logf("seed %d: %d events in %v left %d tables with %d rows and %d values\nchanges: %v\nfaults, %d of them during a write: %v",
		*seed, events, time.Since(start).Round(time.Second), len(want), rows, values, work.done, f.inWrite, struck)
}
