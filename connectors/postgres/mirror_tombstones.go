package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
)

var errLoneTombstone = errors.New("the tombstone follows no delete, and its topic feeds several tables, so it names none; " +
	"delete the row by hand if it is still there, and give each table a topic or turn compaction off")

// addTombstone keeps one that may be all that compaction has left of its delete. It names no
// table, so it goes to the one that its topic feeds.
func (d *division) addTombstone(ctx context.Context, tx *transaction, c *change) error {
	if last := d.deleted[c.partition()]; last != nil && last.record.Offset+1 == c.record.Offset && string(last.record.Key) == string(c.record.Key) {
		return nil
	}
	if err := d.loadFed(ctx, tx, c.record.SourceTopic); err != nil {
		return err
	}
	lastDelete, _ := d.lastDeletes.Load(c.partition())
	switch jobs := d.fed[c.record.SourceTopic]; {
	case len(jobs) == 1:
		jobs[0].changes = append(jobs[0].changes, c)
	case len(jobs) > 1 && lastDelete != c.record.Offset-1:
		d.batch.Mark(c.index, newRejection(c.index, errLoneTombstone).outcome())
	}
	return nil
}

// rememberDeletes is for a tombstone that starts the next batch.
func (d *division) rememberDeletes() {
	for partition, c := range d.deleted {
		if !isReplay(d.batch) && !d.batch.Witness {
			d.lastDeletes.Store(partition, c.record.Offset)
		}
	}
}

func (d *division) feed(topic string, j *job) {
	if !slices.Contains(d.fed[topic], j) {
		d.fed[topic] = append(d.fed[topic], j)
	}
}

// loadFed adds the tables that a topic has fed in other batches.
func (d *division) loadFed(ctx context.Context, tx *transaction, topic string) error {
	if d.loaded[topic] {
		return nil
	}
	d.loaded[topic] = true
	defer tx.rollback(ctx)
	if err := tx.begin(ctx); err != nil {
		return err
	}
	found, err := d.store().Find(ctx, tx.conn, guard.State{Feeds: []guard.Feed{{Connector: d.batch.Connector, Topic: topic}}})
	for _, table := range found {
		at := place{table.Schema, table.Name}
		if d.config.Schema == "" && !d.config.Qualified {
			at.schema = "" // as the events name it
		}
		d.feed(topic, d.jobAt(at))
	}
	return err
}
