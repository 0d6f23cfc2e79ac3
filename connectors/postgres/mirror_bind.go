package postgres

import (
	"errors"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
)

// These stand in a binding for a field that has no column.
const (
	// unknown is a field that may need one.
	unknown = -1
	// dropped is one that the source has dropped since.
	dropped = -2
)

// binding says where the fields of some events go.
type binding struct {
	// columns has an index into the table's columns for each field.
	columns []int
	// followed says that the table needs no change for these events.
	followed bool
}

// bindingKey is all that a binding depends on. Partitions advance apart, so events of an old schema
// arrive among those of a new one.
type bindingKey struct {
	layout, key *debezium.Layout
	// former is the index of the first former column that the event still knows.
	former int
	// newer says that the event comes after the newest schema was first seen.
	newer bool
	// hasRow says that the table must suit all of the layout, and not only its key.
	hasRow bool
	// replacesNulls is as in [debezium.Source].
	replacesNulls bool
}

func (a *attempt) keyOf(c *change) bindingKey {
	key := bindingKey{layout: c.Layout, key: c.Key, former: len(a.state.Former), hasRow: c.Op.HasRow(), replacesNulls: c.Source.ReplacesNulls}
	// A delete may have made the table, and its schema must be recorded for a later rename to show.
	key.hasRow = key.hasRow || a.state.Fields == nil && c.Op == debezium.Delete && c.Layout != c.Key && c.Layout.Typed && a.config.mayAlter()
	key.newer = a.state.Fields == nil || c.version.Compare(a.state.Since) > 0
	for key.former > 0 && c.version.Compare(a.state.Former[key.former-1].Until) < 0 {
		key.former--
	}
	return key
}

func (a *attempt) bind(key bindingKey) *binding {
	b := a.bindings[key]
	if b == nil {
		b = &binding{columns: make([]int, len(key.layout.Columns))}
		for i, field := range key.layout.Columns {
			b.columns[i] = a.columnOf(field.Field, key)
		}
		a.bindings[key] = b
	}
	return b
}

func (a *attempt) columnOf(field string, key bindingKey) int {
	name := field
	for _, former := range a.state.Former[key.former:] {
		if former.Name == name {
			if name = former.Became; name == "" {
				return dropped
			}
		}
	}
	index, found := a.table.find([]byte(name))
	if !found && name != field && strings.HasPrefix(name, asidePrefix) {
		return dropped
	} else if !found {
		// Someone may have renamed the column before the source's rename arrives.
		index = a.columnByNumber(name)
	}
	if index < 0 || a.table.columns[index].name != field && key.layout.Has(a.table.columns[index].name) {
		return unknown
	}
	return index
}

// columnByNumber finds the column that a field of the newest schema last went to, whatever its name.
func (a *attempt) columnByNumber(name string) int {
	field := a.recorded(name)
	return slices.IndexFunc(a.table.columns, func(c column) bool { return field != nil && c.number == field.Column })
}

// recorded returns a field of the newest schema, or nil.
func (a *attempt) recorded(name string) *guard.Field {
	if i := slices.IndexFunc(a.state.Fields, func(f guard.Field) bool { return f.Name == name }); i >= 0 {
		return &a.state.Fields[i]
	}
	return nil
}

// checkKey holds a table whose rows the events do not identify. Without a key of their own,
// they go by the table's.
func (a *attempt) checkKey(c *change, key bindingKey, b *binding) error {
	const remedy = "give the source's table a primary key and this one the same, or leave the topic out"
	if len(a.table.key) == 0 {
		return holdf("it has no primary key; " + remedy)
	}
	columns := b.columns
	if c.Key != nil {
		columns = nil
		for _, field := range c.Key.Columns {
			// Debezium's router adds a field to the key that is not in the row.
			if c.Layout.Has(field.Field) && field.Field != "__dbz__physicalTableIdentifier" {
				columns = append(columns, a.columnOf(field.Field, key))
			}
		}
	}
	switch lacksKey := slices.ContainsFunc(a.table.key, func(i int) bool { return !slices.Contains(columns, i) }); {
	case c.Key == nil && lacksKey:
		return errors.New("the event has no key, and lacks a column of the table's; if it is older than the key, take a snapshot of the table")
	case c.Key != nil && len(columns) != len(a.table.key) || lacksKey:
		return holdf("its primary key differs from that of the event at offset %d; change it to the source's or, if a key column was renamed, rename it here too", c.record.Offset)
	}
	return nil
}
