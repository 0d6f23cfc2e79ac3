package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
)

// mirror applies Debezium's events. Each table's part of a batch is a transaction of its own, so
// that one table's trouble stops no other. It records no batches: versions make any repeat harmless.
//
// A transaction follows the source's schema (mirror_schema.go), converts the events to cells
// (mirror_convert.go), works out each key's final row (mirror_merge.go), and writes those with a
// few statements (mirror_write.go).
type mirror struct {
	*sink
	schemaName *template.Template
	standIns   debezium.StandIns
	workspaces sync.Pool
	waits      waits
	// conflicts has, by place, the time of a table's last [guard.ErrConflict].
	conflicts sync.Map
	// lastDeletes has, by partition, the offset of the last delete that a batch has had.
	lastDeletes sync.Map
	// lockTimeout bounds the wait for one table, during which the rest of its batch waits too, and
	// behind an ALTER TABLE every reader of that table.
	lockTimeout time.Duration
}

func newMirror(s *sink) (_ *mirror, err error) {
	m := &mirror{sink: s, standIns: debezium.NewStandIns(s.config.UnavailableValue), lockTimeout: 5 * time.Second}
	m.workspaces.New = func() any { return &workspace{byKey: make(map[string]*slot)} }
	if s.config.hasSchemaTemplate() {
		if m.schemaName, err = parseTemplate(s.config.Schema); err != nil {
			return nil, fatalf("schema: %w", err)
		}
	}
	return m, nil
}

// change is one record's event.
type change struct {
	debezium.Event
	index   int
	record  *connectors.Record
	version guard.Version
	// source is an index into its table's sources.
	source int
}

// job is one table's part of a batch.
type job struct {
	*mirror
	*workspace
	batch   *connectors.Batch
	at      place
	changes []*change
	// blocked has the keys, and held the partitions, whose later changes must wait too.
	blocked map[string]error
	held    map[connectors.TopicPartition]error
}

// write marks each record that is rejected or must wait.
func (m *mirror) write(ctx context.Context, tx *transaction, batch *connectors.Batch) error {
	space := m.workspaces.Get().(*workspace)
	defer func() {
		if space.reset() {
			m.workspaces.Put(space)
		}
	}()
	d, err := m.divide(ctx, tx, batch, space)
	if err != nil {
		return err
	}
	for _, j := range d.jobs {
		if len(j.changes) == 0 {
			continue
		}
		if err := j.write(ctx, tx, j.changes); err != nil {
			return err
		}
	}
	d.rememberDeletes()
	return nil
}

// divide reads the events, and sorts them by table.
func (m *mirror) divide(ctx context.Context, tx *transaction, batch *connectors.Batch, space *workspace) (*division, error) {
	d := &division{
		mirror: m, space: space, batch: batch, deleted: make(map[connectors.TopicPartition]*change),
		byNames: make(map[string]*job), fed: make(map[string][]*job), loaded: make(map[string]bool),
	}
	changes := space.changeSpace.Take(len(batch.Records))
	for i := range changes {
		c := &changes[i]
		c.index, c.record = i, &batch.Records[i]
		var err error
		if c.Event, err = space.reader.Read(c.record); errors.Is(err, debezium.ErrConverted) {
			return nil, connectors.Fatal(err)
		}
		c.version = guard.At(batch, c.record)
		switch {
		case err != nil || c.Op == debezium.None:
		case c.Op == debezium.Tombstone:
			if err := d.addTombstone(ctx, tx, c); err != nil {
				return nil, err
			}
		default:
			err = d.add(c)
		}
		if err != nil {
			batch.Mark(i, newRejection(i, err).outcome())
		}
	}
	return d, nil
}

type division struct {
	*mirror
	space *workspace
	batch *connectors.Batch
	jobs  []*job
	// byNames is by what the templates give.
	byNames map[string]*job
	// fed has each topic's tables: those of the batch's events and, once loaded is set, those that are stored.
	fed    map[string][]*job
	loaded map[string]bool
	// deleted has each partition's last delete.
	deleted map[connectors.TopicPartition]*change
	names   []byte
	// last is the last event that was added, and lastJob its job.
	last    *change
	lastJob *job
}

func (c *change) partition() connectors.TopicPartition {
	return connectors.TopicPartition{Topic: c.record.SourceTopic, Partition: c.record.Partition}
}

func (d *division) add(c *change) error {
	c.version.Position, c.version.Committed, c.version.Snapshot = c.Source.Position, c.Source.Time, c.Op == debezium.Snapshot
	if c.Emitted != 0 {
		c.version.Sent = c.Emitted
	}
	j, err := d.jobOf(c)
	if err != nil {
		return err
	}
	j.changes, d.last, d.lastJob = append(j.changes, c), c, j
	d.feed(c.record.SourceTopic, j)
	if c.Op == debezium.Delete {
		d.deleted[c.partition()] = c
	}
	return nil
}

func (d *division) jobOf(c *change) (_ *job, err error) {
	// With the default template, this spares searching each event for its table's name.
	if d.last != nil && d.schemaName == nil && d.config.Table == sourceTable && c.Source.SameTable(&d.last.Source) {
		return d.lastJob, nil
	}
	view := *c.record
	view.Value, view.ValueJSON = c.Payload, true
	d.names = d.names[:0]
	if d.schemaName == nil {
		d.names = append(d.names, d.config.Schema...)
	} else if d.names, err = d.schemaName.Append(d.names, &view, template.Scope{}); err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	end := len(d.names)
	if d.names, err = d.tableName.Append(append(d.names, 0), &view, template.Scope{}); err != nil {
		return nil, err
	}
	if j := d.byNames[string(d.names)]; j != nil {
		return j, nil
	}
	at, err := d.config.place(string(d.names[:end]), string(d.names[end+1:]))
	if err != nil {
		return nil, fmt.Errorf("table: %w", err)
	}
	if d.config.isReserved(at) {
		return nil, fmt.Errorf("the table %s is the sink's own; leave its topic out", at.quoted())
	}
	d.byNames[string(d.names)] = d.jobAt(at)
	return d.byNames[string(d.names)], nil
}

func (d *division) jobAt(at place) *job {
	for _, j := range d.jobs {
		if j.at == at {
			return j
		}
	}
	j := &job{mirror: d.mirror, workspace: d.space, batch: d.batch, at: at, blocked: make(map[string]error), held: make(map[connectors.TopicPartition]error)}
	d.jobs = append(d.jobs, j)
	return j
}
