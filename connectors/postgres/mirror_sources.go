package postgres

import (
	"context"
	"slices"

	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
)

// noteSource records where the table's events come from.
func (a *attempt) noteSource(c *change) (*alteration, error) {
	if c.Op == debezium.Tombstone {
		return nil, nil
	}
	if a.noted != nil && c.Source.SameTable(&a.noted.Source) && c.record.SourceTopic == a.noted.record.SourceTopic {
		c.source = a.noted.source
		return nil, nil
	}
	a.text = c.Source.AppendTable(a.text[:0])
	next, feed := a.state.State, guard.Feed{Connector: a.batch.Connector, Topic: c.record.SourceTopic}
	c.source = slices.IndexFunc(next.Sources, func(known string) bool { return known == string(a.text) })
	switch {
	case c.source < 0 && len(next.Sources) > 0 && a.config.Table == sourceTable:
		return nil, holdf("it mirrors %s, so the events of %s need another; set schema to what tells them apart, such as {field:source.schema}, "+
			"{field:source.db} or {field:source.name}. If they are one table under a new name, run: %s", next.Sources[0], a.text, a.state.ForgetSources())
	case c.source < 0:
		next.Sources = append(slices.Clip(next.Sources), string(a.text))
	case slices.Contains(next.Feeds, feed) && (a.state.Known || a.table.missing):
		a.noted = c
		return nil, nil
	}
	if !slices.Contains(next.Feeds, feed) {
		next.Feeds = append(slices.Clip(next.Feeds), feed)
	}
	return &alteration{state: &next}, nil
}

// findTwin looks for a table that the missing one may be, under its old name. A rename shows only
// in that its events go on with the same columns, and with no snapshot.
func (a *attempt) findTwin(ctx context.Context, c *change) error {
	a.twin = place{}
	if !a.table.missing || a.config.CreateTables || c.Op == debezium.Snapshot || c.Op == debezium.Truncate || c.Op == debezium.Tombstone {
		return nil
	}
	var fields []guard.Field
	for _, from := range c.Layout.Columns {
		fields = append(fields, guard.Field{Name: from.Field, Type: a.matcher(c).Match(from).String()})
	}
	found, err := a.store().Find(ctx, a.tx.conn, guard.State{Fields: fields})
	for _, table := range found {
		if len(table.State.Fields) == len(fields) {
			a.twin = place{table.Schema, table.Name}
			break
		}
	}
	return err
}

// checkStart holds a missing table whose first event suggests that the source has rows which will never come.
func (a *attempt) checkStart(c *change, create string) error {
	switch {
	case a.config.CreateTables:
	case a.twin.name != "":
		rename := "RENAME TO " + quote(a.at.name)
		if a.twin.name == a.at.name && a.at.schema != "" {
			rename = "SET SCHEMA " + quote(a.at.schema)
		}
		return holdf("it begins with no snapshot, and has the columns of %[1]s; if that was renamed, wait for the end of its topic and run: "+
			"ALTER TABLE %[1]s %[2]s; otherwise set create_tables, or run: %[3]s", a.twin.quoted(), rename, create)
	case c.Op == debezium.Update || c.Op == debezium.Delete:
		return holdf("it begins with a change to a row that it never had, so it may lack others; take a snapshot of the table, "+
			"unless its topic is compacted and has every row, and set create_tables or run: %s", create)
	}
	return nil
}
