// Package postgres is the sink that keeps records as rows of PostgreSQL tables.
package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/merged"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
	"github.com/holdfast-sink/holdfast/internal/timezone"
)

// Plugin describes the sink.
func Plugin() connectors.Plugin[Config] {
	return connectors.Plugin[Config]{
		Name:       "postgres",
		Version:    "1.0.0",
		Summary:    "Inserts, upserts and deletes rows in PostgreSQL.",
		Idempotent: true,
		Env:        []string{"PG*", "HOME", "SSL_CERT_FILE", "SSL_CERT_DIR"},
		Open:       open,
	}
}

type sink struct {
	config    Config
	tableName *template.Template
	pool      *pgxpool.Pool
	settings  []setting
	tables    tableCache
	plans     sync.Pool
	versions  versions
	// mirror is nil in the other modes.
	mirror *mirror

	bookkeepingExists atomic.Bool
	floorWarning      sync.Once
}

func open(ctx context.Context, config Config) (connectors.Sink, error) {
	config = config.resolved()
	tableName, err := parseTemplate(config.Table)
	if err != nil {
		return nil, connectors.Fatal(fmt.Errorf("table: %w", err))
	}
	zone, err := timezone.Load(config.TimeZone)
	if err != nil {
		return nil, connectors.Fatal(fmt.Errorf("time_zone: %w", err))
	}
	poolConfig, settings, err := config.poolConfig()
	if err != nil {
		return nil, connectors.Fatal(fmt.Errorf("url: %w", err))
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), poolConfig)
	if err != nil {
		return nil, connectors.Fatal(err)
	}
	s := &sink{config: config, tableName: tableName.In(zone), pool: pool, settings: settings}
	s.plans.New = func() any { return &plan{config: &s.config} }
	if config.Mode == modeMirror {
		s.mirror, err = newMirror(s)
	}
	if err == nil {
		err = s.use(ctx, func(tx *transaction) error { return tx.begin(ctx) })
	}
	if err != nil {
		pool.Close()
		return nil, classify(err)
	}
	return s, nil
}

func (s *sink) Close() error {
	s.pool.Close()
	return nil
}

// Write commits the batch in one transaction. It marks the records at fault, and
// commits the others. Only a batch with too many tables is rejected as a whole.
func (s *sink) Write(ctx context.Context, batch *connectors.Batch) error {
	if s.config.Mode == modeUpsert && s.config.PrimaryKey.From == fromKafka && slices.ContainsFunc(batch.Records, merged.Is) {
		return fatalf("after a crash, part of a merged group could replace the whole at the same offset; set mode to insert, or take primary_key from the key or the value")
	}
	if err := s.checkTableCount(batch.Records); err != nil {
		return err
	}
	var rejects []rejection
	err := s.use(ctx, func(tx *transaction) (err error) {
		rejects, err = s.write(ctx, tx, batch)
		return err
	})
	if err != nil {
		if sqlState(err) == readOnlyTransaction {
			// After a failover, new connections may find the new primary.
			s.pool.Reset()
		}
		return classify(err)
	}
	for _, reject := range rejects {
		batch.Mark(reject.Index, reject.outcome())
	}
	return nil
}

// use calls work with a connection, and rolls back what it leaves uncommitted.
func (s *sink) use(ctx context.Context, work func(*transaction) error) error {
	allowed := time.Hour
	if deadline, ok := ctx.Deadline(); ok {
		allowed = time.Until(deadline)
	}
	return s.pool.AcquireFunc(ctx, func(pooled *pgxpool.Conn) error {
		tx := &transaction{conn: pooled.Conn(), allowed: allowed, settings: s.settings}
		defer tx.rollback(ctx)
		return work(tx)
	})
}

func (s *sink) write(ctx context.Context, tx *transaction, batch *connectors.Batch) ([]rejection, error) {
	if batch.Attempt > 1 {
		if err := tx.prepareRetry(ctx); err != nil {
			return nil, err
		}
	}
	if s.mirror != nil || s.config.Versioning == versioningOffset {
		if err := s.createGuard(ctx, tx); err != nil {
			return nil, err
		}
	}
	if s.mirror != nil {
		return nil, s.mirror.write(ctx, tx, batch)
	}
	if batch.Seal != nil && !s.bookkeepingExists.Load() {
		if err := s.bookkeeping().create(ctx, tx); err != nil {
			return nil, err
		}
		s.bookkeepingExists.Store(true)
	}
	var lastChange schemaChange
	refused := make(map[int]error)
	for {
		rejects, change, err := s.attempt(ctx, tx, batch, refused)
		if err != nil || change.sql == "" {
			return rejects, err
		}
		if change == lastChange {
			return nil, fmt.Errorf("the table is not as this statement should have left it: %s", change.sql)
		}
		// The change gets its own transaction, so that its exclusive lock is brief and does not
		// upgrade a weaker one.
		tx.rollback(ctx)
		if err := tx.changeSchema(ctx, change.sql); sqlState(err) == untranslatableCharacter {
			// The database's encoding lacks a character of a field's name.
			refused[change.record] = err
			tx.rollback(ctx)
		} else if err != nil {
			return nil, err
		}
		lastChange = change
	}
}

// attempt commits the batch, or returns the change that a table needs first.
// It rejects the records whose change the server has refused.
func (s *sink) attempt(ctx context.Context, tx *transaction, batch *connectors.Batch, refused map[int]error) (rejects []rejection, change schemaChange, err error) {
	var claim claim
	tx.unopened = true
	if batch.Seal != nil {
		opening := tx.opening()
		s.bookkeeping().queueClaim(opening, batch, &claim)
		if err := tx.conn.SendBatch(ctx, opening).Close(); err != nil {
			return nil, change, err
		}
		if repeat, rejects, err := claim.settle(ctx, tx, batch); repeat || err != nil {
			if err == nil && claim.deliveries == 1 {
				s.floorWarning.Do(func() { claim.warnBelowFloor(batch.Seal) })
			}
			return rejects, change, err
		}
	}

	plan := s.plans.Get().(*plan)
	defer func() {
		if plan.reset() {
			s.plans.Put(plan)
		}
	}()
	plan.witness = batch.Witness
	change, err = plan.build(batch.Records, s.tableName, refused, func(name string) (*table, error) {
		return s.lockTable(ctx, tx, name, batch.Seal != nil)
	})
	if err != nil || change.sql != "" {
		return nil, change, err
	}
	// A batch may have named no table.
	if err := tx.ensureOpen(ctx); err != nil {
		return nil, change, err
	}
	if err := s.execute(ctx, tx, batch, plan); err != nil {
		return nil, change, err
	}
	return plan.rejects, change, s.conclude(ctx, tx, batch, plan, &claim)
}

// conclude commits an executed plan, unless it should leave no trace.
func (s *sink) conclude(ctx context.Context, tx *transaction, batch *connectors.Batch, plan *plan, claim *claim) error {
	switch {
	case batch.Witness:
		// It is rolled back, so it neither repeats a row nor undoes a newer one.
		return nil
	case batch.Seal == nil && !plan.wrote:
		return tx.commitUnchanged(ctx)
	case batch.Seal == nil:
	case rejectsAll(batch, plan.rejects):
		// The table may be at fault. With its claim undone, the batch is judged afresh next time.
		tx.rollback(ctx)
		if err := tx.begin(ctx); err != nil {
			return err
		}
		return tx.commitUnchanged(ctx)
	case len(plan.rejects) > 0 || claim.deliveries > 1:
		if err := s.bookkeeping().recordRejects(ctx, tx.conn, batch, plan.rejects); err != nil {
			return err
		}
	}
	return tx.commit(ctx)
}

func (s *sink) lockTable(ctx context.Context, tx *transaction, name string, sealed bool) (*table, error) {
	at, err := s.config.place(s.config.Schema, name)
	switch chosen := s.tableName.Uses(template.Field); {
	case err != nil && chosen:
		err = fmt.Errorf("%w: %w", errNoSuchTable, err)
	case err != nil:
		err = fatalf("table: %w, in the template or by routing the topic", err)
	case chosen:
		err = s.checkChosenTable(ctx, tx, at)
	}
	if err != nil {
		return nil, err
	}
	t, err := s.tables.lock(ctx, tx, &s.config, at)
	if err == nil && sealed && t.hasForeignTables {
		return nil, fatalf("the table %s keeps rows on another server, which commits them apart from the bookkeeping; write to that server, or use at_least_once", t.name)
	}
	return t, err
}

func (s *sink) bookkeeping() bookkeeping {
	return bookkeeping(qualify(s.config.ownSchema(), s.config.BookkeepingTable))
}
