//go:build real

package dlq

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealReplayBelowPostgresFloor(t *testing.T) {
	url := testenv.Require(t, "HOLDFAST_TEST_POSTGRES")
	s := newScene(t)
	db, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close(t.Context())
	table := strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToLower(s.kafka.Name("orders")))
	execute := func(sql string) {
		t.Helper()
		if _, err := db.Exec(t.Context(), strings.ReplaceAll(sql, "$T", table)); err != nil {
			t.Fatal(err)
		}
	}
	query := func(sql string) (answer string) {
		t.Helper()
		if err := db.QueryRow(t.Context(), strings.ReplaceAll(sql, "$T", table)).Scan(&answer); err != nil {
			t.Fatal(err)
		}
		return answer
	}
	const (
		rows  = `SELECT string_agg(id::text, ' ' ORDER BY id) FROM $T`
		books = `SELECT string_agg(b::text, ' ' ORDER BY batch_id) FROM $T_books b`
	)
	// With no key, a repeat would show as a second row.
	execute(`CREATE TABLE $T (id integer CONSTRAINT positive CHECK (id > 0))`)
	s.worker = harness.NewWorker(t, s.kafka, s.config(
		"value: {format: json}", "delivery: {guarantee: exactly_once}", "aggregation: {max_wait: 10ms}",
		fmt.Sprintf(`sink: {plugin: postgres, config: {url: %q, table: %s, bookkeeping_table: %[2]s_books}}`, url, table),
	), "./cmd/holdfast-sink-postgres")
	s.kafka.CreateTopic(s.topic, 1)
	s.deadLetter(`{"id":-1}`, `{"id":1}`)
	s.deadLetter(`{"id":2}`)
	s.want([]string{query(rows), query(`SELECT max(floor_offset)::text FROM $T_books`)}, "1 2", "2")
	before := query(books)

	s.replay(counts{FailedAgain: 1})
	execute(`ALTER TABLE $T DROP CONSTRAINT positive`)
	s.replay(counts{Replayed: 1})
	s.replay(counts{AlreadyReplayed: 1})
	s.want([]string{query(rows), query(books)}, "-1 1 2", before)

	s.deadLetter(`{"id":3}`)
	s.want([]string{query(rows)}, "-1 1 2 3")
}
