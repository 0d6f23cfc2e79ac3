//go:build real

package ops

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestTwoWorkersOutlastATableThatIsRenamedForEightSeconds(t *testing.T) {
	url := testenv.Require(t, "HOLDFAST_TEST_POSTGRES")
	s := newScene(t, 2)
	db, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close(context.Background())
	table := strings.ReplaceAll(s.kafka.Name("orders"), "-", "_")
	execute := func(sql string) {
		if _, err := db.Exec(t.Context(), strings.ReplaceAll(sql, "$T", table)); err != nil {
			t.Fatal(err)
		}
	}
	execute(`CREATE TABLE $T (id integer)`) // with no key, a repeat shows as a second row

	var workers []*harness.Worker
	for range 2 {
		w := harness.NewWorker(t, s.kafka, file(s.connector("c", "value: {format: json}", "delivery: {guarantee: exactly_once}",
			fmt.Sprintf("sink: {plugin: postgres, config: {url: %q, table: %s, bookkeeping_table: %[2]s_books}}", url, table))), "./cmd/holdfast-sink-postgres")
		w.Env = []string{"HOLDFAST_KAFKA_SESSION_TIMEOUT=45s", "HOLDFAST_LOG_LEVEL=debug"}
		w.Start()
		workers = append(workers, w)
	}
	awaitShares(workers...)
	before := rebalances(workers[0]) + rebalances(workers[1])

	var produced int64
	flow := func(length time.Duration) {
		for began := time.Now(); time.Since(began) < length; time.Sleep(20 * time.Millisecond) {
			for partition := range int32(2) {
				s.produce(partition, fmt.Sprintf(`{"id":%d}`, 2*produced+int64(partition)))
			}
			produced++
		}
	}
	flow(time.Second)
	execute(`ALTER TABLE $T RENAME TO $T_away`)
	flow(8 * time.Second)
	for _, w := range workers {
		w.Await("c", "the failure", failsWith(table))
	}
	execute(`ALTER TABLE $T_away RENAME TO $T`)
	mended := time.Now()
	flow(time.Second)
	s.awaitCommit("c", 0, produced)
	s.awaitCommit("c", 1, produced)
	took := time.Since(mended)
	awaitShares(workers...)

	var rows, distinct int64
	if err := db.QueryRow(t.Context(), "SELECT count(*), count(DISTINCT id) FROM "+table).Scan(&rows, &distinct); err != nil {
		t.Fatal(err)
	}
	letters := workers[0].Connector("c").Totals.DeadLettered + workers[1].Connector("c").Totals.DeadLettered
	if rows != 2*produced || distinct != rows || letters != 0 {
		t.Errorf("%d records gave %d rows, %d of them distinct, and %d letters", 2*produced, rows, distinct, letters)
	}
	t.Logf("%d rows, the last %v after the mend; %d rejoins", rows, took, rebalances(workers[0])+rebalances(workers[1])-before)
}
