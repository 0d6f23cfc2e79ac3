package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/native"
)

// warySpell is how long a table's creates are looked up after a conflict. Some sources reuse keys all the time.
const warySpell = 10 * time.Minute

// errNotAlone has an attempt made again, with the table to itself.
var errNotAlone = errors.New("the table's lock is needed alone")

// hold is why a table cannot follow its source for now. Its records are retried, so they go on
// in order once someone has mended it.
type hold struct{ error }

func holdf(format string, args ...any) error { return hold{fmt.Errorf(format, args...)} }

// write commits changes. If the server refuses a row, it halves them to find it. It returns only
// an error that concerns every table.
func (j *job) write(ctx context.Context, tx *transaction, changes []*change) error {
	a, err := j.attempt(ctx, tx, changes, j.versions.isPruneDue(j.at.quoted()))
	if errors.Is(err, guard.ErrConflict) {
		j.conflicts.Store(j.at, time.Now())
	}
	if errors.Is(err, errNotAlone) || errors.Is(err, guard.ErrConflict) {
		a, err = j.attempt(ctx, tx, changes, true)
	}
	server, refused := errors.AsType[*pgconn.PgError](err)
	refused = refused && a.writing && (isRowFault(server) || mayDependOnRow(server))
	var reason error
	if refused && len(changes) == 1 {
		reason = a.blame(ctx, server)
	}
	switch {
	case err == nil:
		j.blocked, j.held = a.blocked, a.held
		for c, outcome := range a.outcomes {
			j.batch.Mark(c.index, outcome)
		}
	case tx.conn.IsClosed() || ctx.Err() != nil || sqlState(err) == readOnlyTransaction:
		return fmt.Errorf("table %s: %w", j.at.quoted(), err)
	case refused && len(changes) > 1:
		if err := j.write(ctx, tx, changes[:len(changes)/2]); err != nil {
			return err
		}
		return j.write(ctx, tx, changes[len(changes)/2:])
	case reason != nil:
		j.batch.Mark(changes[0].index, j.rejection(reason))
	default:
		if sqlState(err) == undefinedTable {
			j.versions.exist.Store(false)
		}
		cause := j.retry(classify(err))
		for _, c := range changes {
			j.held[c.partition()] = cause
			j.batch.Mark(c.index, cause)
		}
	}
	return nil
}

// trustsCreates reports whether a create may be taken for a new key.
func (a *attempt) trustsCreates() bool {
	last, found := a.conflicts.Load(a.at)
	return !a.alone && a.batch.Attempt <= 1 && !isReplay(a.batch) && !a.batch.Witness && (!found || time.Since(last.(time.Time)) > warySpell)
}

func (j *job) rejection(cause error) error {
	return newRejection(0, fmt.Errorf("table %s: %w", j.at.quoted(), cause)).outcome()
}

// retry drops the cause's class, as one table must not fail the connector.
func (j *job) retry(cause error) error {
	return errors.New("table " + j.at.quoted() + ": " + cause.Error())
}

// attempt is one transaction on one table.
type attempt struct {
	*job
	tx    *transaction
	alone bool
	table *table
	state *guard.Table
	// outcomes has the changes that are rejected or must wait. They, blocked and held count only after the commit.
	outcomes map[*change]error
	blocked  map[string]error
	held     map[connectors.TopicPartition]error
	// writing says that rows have been sent, so an error may be theirs.
	writing bool

	// extensions are those of native.Extensions that the database has.
	extensions []string
	// twin is another table with the columns that this one would be created with.
	twin     place
	bindings map[bindingKey]*binding
	// noted is the last change whose source needed no step.
	noted *change
	// moves has those that are stored or have begun, and begun and ended what must be saved.
	moves, begun guard.Moves
	ended        []string
}

func (j *job) attempt(ctx context.Context, tx *transaction, changes []*change, alone bool) (a *attempt, err error) {
	defer tx.rollback(ctx)
	j.resetEdits()
	a = &attempt{
		job: j, tx: tx, alone: alone, outcomes: make(map[*change]error), blocked: maps.Clone(j.blocked), held: maps.Clone(j.held),
		bindings: make(map[bindingKey]*binding), moves: make(guard.Moves), begun: make(guard.Moves),
	}
	if err := a.open(ctx); err != nil {
		return a, err
	}
	if changes, err = a.follow(ctx, changes); err != nil {
		return a, err
	}
	if err := a.truncate(ctx, changes); err != nil {
		return a, err
	}
	if !a.table.missing {
		if err := a.apply(ctx, changes); err != nil {
			return a, err
		}
	}
	if j.batch.Witness {
		return a, nil
	}
	return a, tx.commitUnchanged(ctx)
}

// foreignKeysQuery gives the statements that drop those from and to a table. Both ends have triggers.
const foreignKeysQuery = `SELECT coalesce(string_agg(format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname), '; '), '')
	FROM pg_constraint WHERE contype = 'f' AND oid = ANY (ARRAY(SELECT tgconstraint FROM pg_trigger WHERE tgrelid = to_regclass($1)))`

func (a *attempt) open(ctx context.Context) error {
	var opening pgx.Batch
	a.tx.queueBegin(&opening)
	opening.Queue("SELECT set_config('lock_timeout', $1, true)", strconv.FormatInt(a.lockTimeout.Milliseconds(), 10))
	guard.QueueLock(&opening, a.at.name, a.alone)
	a.state = a.store().QueueOpen(&opening, a.tx.conn, a.at.quoted())
	opening.Queue("SELECT ARRAY(SELECT name FROM unnest($1::text[]) name WHERE to_regtype(name) IS NOT NULL)", native.Extensions).
		QueryRow(func(row pgx.Row) error { return row.Scan(&a.extensions) })
	var dropForeignKeys string
	opening.Queue(foreignKeysQuery, a.at.quoted()).QueryRow(func(row pgx.Row) error { return row.Scan(&dropForeignKeys) })
	if err := a.tx.conn.SendBatch(ctx, &opening).Close(); err != nil {
		return err
	}
	if dropForeignKeys != "" {
		return holdf("a mirror's tables advance apart and a change of key is a delete, so a foreign key would refuse rows or delete others; run: %s", dropForeignKeys)
	}
	return a.describe(ctx)
}

func (a *attempt) describe(ctx context.Context) (err error) {
	clear(a.bindings)
	a.noted = nil
	if !a.state.Exists() {
		a.tables.put(a.at.quoted(), nil)
	}
	if a.table, err = a.tables.lock(ctx, a.tx, &a.config, a.at); err != nil {
		return err
	}
	if t := a.table; t.isView || t.security != nil || t.hasForeignTables || t.discarded != 0 {
		return holdf("a mirror must see and change every row, so it takes no view, foreign partition, row security or rule that does nothing; use a plain table")
	}
	return nil
}

func (a *attempt) apply(ctx context.Context, changes []*change) error {
	if a.alone && a.state.Known && a.versions.isPruneDue(a.table.name) {
		if err := a.prune(ctx, a.table.name, a.state); err != nil {
			return err
		}
	}
	if err := a.convertAll(ctx, changes); err != nil {
		return err
	}
	a.writing = true
	if err := a.load(ctx); err != nil {
		return err
	}
	a.merge()
	return a.save(ctx)
}

// blame returns why the one change that the server refused is at fault, with the column if the
// server cannot read a value. It returns nil if the table may be at fault instead.
func (a *attempt) blame(ctx context.Context, refusal *pgconn.PgError) (reason error) {
	defer a.tx.rollback(ctx)
	if isRowFault(refusal) {
		reason = refusal
	}
	if len(a.edits) == 0 || refusal.ColumnName != "" || a.tx.begin(ctx) != nil {
		return reason
	}
	var probes []probe
	var columns []*column
	for i, given := range a.edits[len(a.edits)-1].cells {
		if c := &a.table.columns[i]; given.state == filled {
			probes, columns = append(probes, probe{"SELECT $1::text::" + c.sqlType, nil, [][]byte{given.text}}), append(columns, c)
		}
	}
	if failed, found, _ := firstRefused(ctx, a.tx.conn, probes); sqlState(found) == refusal.Code {
		return columns[failed].blame(refusal)
	}
	return reason
}

// note gives a change the outcome that an error stands for.
func (a *attempt) note(c *change, err error) {
	if _, isHold := errors.AsType[hold](err); isHold {
		a.held[c.partition()] = a.retry(err)
		a.outcomes[c] = a.held[c.partition()]
	} else {
		a.outcomes[c] = a.rejection(err)
	}
}

// follow makes the table ready for the changes, and returns those that can go on.
func (a *attempt) follow(ctx context.Context, changes []*change) (ready []*change, err error) {
	ready = make([]*change, 0, len(changes))
	for _, c := range changes {
		if cause := a.held[c.partition()]; cause != nil {
			a.outcomes[c] = cause
			continue
		}
		if err := a.findTwin(ctx, c); err != nil {
			return nil, err
		}
		step, fault := a.nextStep(c)
		for tries := 0; step != nil && fault == nil; tries++ {
			if tries == maxSteps {
				return nil, errors.New("the table is not as its changes should have left it")
			}
			if fault, err = a.take(ctx, step); err != nil {
				return nil, err
			} else if fault == nil {
				step, fault = a.nextStep(c)
			}
		}
		if fault != nil {
			a.note(c, fault)
			continue
		}
		ready = append(ready, c)
	}
	return ready, nil
}
