//go:build real

package dlq

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/holdfast-sink/holdfast/internal/harness"
	"github.com/holdfast-sink/holdfast/internal/testenv"
)

// postgresScene writes exactly once, through PgBouncer, to a table of its own.
type postgresScene struct {
	*scene
	db    *pgx.Conn
	table string
}

const (
	storedIDs   = `SELECT string_agg(id::text, ' ' ORDER BY id) FROM $T`
	bookkeeping = `SELECT string_agg(b::text, ' ' ORDER BY batch_id) FROM $T_books b`
)

func newPostgresScene(t *testing.T) *postgresScene {
	direct, pooled := testenv.Require(t, "HOLDFAST_TEST_POSTGRES"), testenv.Require(t, "HOLDFAST_TEST_PGBOUNCER")
	s := &postgresScene{scene: newScene(t)}
	var err error
	if s.db, err = pgx.Connect(t.Context(), direct); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.db.Close(context.Background()) })
	s.table = strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToLower(s.kafka.Name("orders")))
	// With no key, a repeat would show as a second row.
	s.execute(`CREATE TABLE $T (id integer CONSTRAINT positive CHECK (id > 0))`)
	s.worker = harness.NewWorker(t, s.kafka, s.config(
		"value: {format: json}", "delivery: {guarantee: exactly_once}", "aggregation: {max_wait: 10ms}", "offset_out_of_range: earliest",
		fmt.Sprintf(`sink: {plugin: postgres, config: {url: %q, table: %s, bookkeeping_table: %[2]s_books}}`, pooled, s.table),
	), "./cmd/holdfast-sink-postgres")
	s.kafka.CreateTopic(s.topic, 1)
	return s
}

func (s *postgresScene) execute(sql string) {
	s.Helper()
	if _, err := s.db.Exec(s.Context(), strings.ReplaceAll(sql, "$T", s.table)); err != nil {
		s.Fatal(err)
	}
}

func (s *postgresScene) query(sql string) (answer string) {
	s.Helper()
	if err := s.db.QueryRow(s.Context(), strings.ReplaceAll(sql, "$T", s.table)).Scan(&answer); err != nil {
		s.Fatal(err)
	}
	return answer
}

func TestRealReplayBelowPostgresFloor(t *testing.T) {
	s := newPostgresScene(t)
	s.deadLetter(`{"id":-1}`, `{"id":1}`)
	s.deadLetter(`{"id":2}`)
	s.want([]string{s.query(storedIDs), s.query(`SELECT max(floor_offset)::text FROM $T_books`)}, "1 2", "2")
	before := s.query(bookkeeping)

	s.replay(counts{FailedAgain: 1})
	s.execute(`ALTER TABLE $T DROP CONSTRAINT positive`)
	s.replay(counts{Replayed: 1})
	s.replay(counts{AlreadyReplayed: 1})
	s.want([]string{s.query(storedIDs), s.query(bookkeeping)}, "-1 1 2", before)

	s.deadLetter(`{"id":3}`)
	s.want([]string{s.query(storedIDs)}, "-1 1 2 3")
}

func TestRealResetAndNewTopicBelowPostgresFloor(t *testing.T) {
	s := newPostgresScene(t)
	s.deadLetter(`{"id":1}`, `{"id":2}`)
	s.deadLetter(`{"id":3}`)

	// Some tools change the offset and keep the metadata.
	_, metadata := s.kafka.Committed(s.group, s.topic, 0)
	var rewound kadm.Offsets
	rewound.Add(kadm.Offset{Topic: s.topic, At: 0, LeaderEpoch: -1, Metadata: metadata})
	if err := s.kafka.Admin().CommitAllOffsets(t.Context(), s.group, rewound); err != nil {
		t.Fatal(err)
	}
	s.deadLetter(`{"id":4}`)
	s.want([]string{s.query(storedIDs)}, "1 1 2 2 3 3 4")
	s.deadLetter(`{"id":5}`)

	s.kafka.DeleteTopic(s.topic)
	s.kafka.CreateTopic(s.topic, 1)
	// The shared client remembers the old topic's id.
	if err := s.kafka.Client().ProduceSync(t.Context(), &kgo.Record{Topic: s.topic, Value: []byte(`{"id":6}`)}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	s.worker.Start()
	testenv.Eventually(t, "the new topic's row", func() bool { return s.query(storedIDs) == "1 1 2 2 3 3 4 5 6" })
}
