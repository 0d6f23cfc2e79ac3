package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
)

// This file has the signs that events do not say all that the source has. Each holds the table or
// rejects the event, since a guess would make the two differ with no one told.

const noHiddenDefaults = "(unknown_fields: add_column takes such a column to have no default)"

// unfilled is new columns in which the rows already there may have other values than a definition gives
// them. One migration often adds several, and one snapshot should do for all.
type unfilled []struct{ why, clause string }

func (u unfilled) Error() string { return u[0].why }

func (u unfilled) hold(t *table) error {
	var reasons, clauses []string
	for _, column := range u {
		reasons, clauses = append(reasons, column.why), append(clauses, column.clause)
	}
	return holdf("%s; run: ALTER TABLE %s %s and then take a snapshot of the table", strings.Join(reasons, "; "), t.name, strings.Join(clauses, ", "))
}

// checkNew returns nil or an unfilled.
func (c *comparison) checkNew(index int, clause string, fill guard.Fill) error {
	name := c.event.Layout.Columns[index].Field
	var why string
	switch isNew := c.recorded(name) == nil; {
	case isNew && c.former(name) != nil:
		why = "is back in the events, which may only have left it out"
	case isNew && c.isBeforeRecorded(index):
		why = "is new to the events but not to the source, which would have put it last"
	case fill == guard.FillUnknown:
		why = "is new, and the source does not say what older rows have in it"
	case c.isDoubtful(fill):
		why = "is new, and of a type whose default Debezium leaves out " + noHiddenDefaults
	default:
		return nil
	}
	return unfilled{{"the column " + quote(name) + " " + why, clause}}
}

func (c *comparison) isDoubtful(fill guard.Fill) bool {
	return fill == guard.FillDoubtful && c.config.UnknownFields != policyAddColumn
}

// former returns what was noted when a field last left the events, or nil.
func (c *comparison) former(name string) *guard.Former {
	for _, former := range slices.Backward(c.state.Former) {
		if former.Name == name {
			return &former
		}
	}
	return nil
}

// isOrdered reports whether the event's columns are in the order in which they were added, as PostgreSQL keeps them.
func (c *comparison) isOrdered() bool {
	return string(c.event.Source.Connector) == `"postgresql"` && c.event.Layout.Typed && len(c.state.Sources) == 1
}

func (c *comparison) isBeforeRecorded(index int) bool {
	return c.isOrdered() && slices.ContainsFunc(c.event.Layout.Columns[index:], func(t *debezium.Type) bool { return c.recorded(t.Field) != nil })
}

// checkReturns holds a table with a column that the source has dropped and added again, and that
// still has its old values.
func (c *comparison) checkReturns() error {
	last := -1
	for i := 0; i < len(c.columns) && c.key.newer; i++ {
		if c.columns[i] < 0 {
			continue
		}
		name, column := c.event.Layout.Columns[i].Field, &c.table.columns[c.columns[i]]
		var returned bool
		if at := slices.IndexFunc(c.state.Fields, func(f guard.Field) bool { return f.Name == name }); at >= 0 {
			returned, last = at < last && c.state.Fields[at].Column == column.number && c.isOrdered(), max(last, at)
		} else if former := c.former(name); former != nil {
			returned = former.Stays == column.number
		}
		if returned && !column.generated && !column.inKey {
			return holdf("the source seems to have dropped the column %[1]s and added it again, or given its name to another, so its values here are outdated; "+
				"run: ALTER TABLE %[2]s DROP COLUMN %[1]s, ADD COLUMN %[1]s %[3]s and then take a snapshot of the table; or drop it and rename the other",
				quote(column.name), c.table.name, column.sqlType)
		}
	}
	return nil
}

// checkOlder is checkNew for a column that was in the first event to arrive, when older ones follow from other partitions.
func (c *comparison) checkOlder() error {
	if c.key.newer || len(c.state.Sources) > 1 {
		return nil
	}
	for _, field := range c.state.Fields {
		if column := c.gone(field); column != nil && !column.hasDefault && (field.Fill == guard.FillUnknown || c.isDoubtful(field.Fill)) {
			var otherwise string
			if field.Fill == guard.FillDoubtful {
				otherwise = " " + noHiddenDefaults
			}
			return holdf("some events are older than the column %[1]s, and the source does not say what their rows have in it; "+
				"give them a value with ALTER TABLE %[2]s ALTER COLUMN %[1]s SET DEFAULT … and then take a snapshot of the table%[3]s", quote(column.name), c.table.name, otherwise)
		}
	}
	return nil
}

// checkNulls holds a table in whose events a column's default may stand for a null.
func (c *comparison) checkNulls() error {
	if !c.key.replacesNulls || c.config.AllowDefaultForNull {
		return nil
	}
	for i, from := range c.event.Layout.Columns {
		if c.columns[i] < 0 {
			continue
		}
		column := &c.table.columns[c.columns[i]]
		if from.Optional && from.Default != nil && string(from.Default) != "null" || !c.event.Layout.Typed && column.hasDefault && !column.notNull && !column.generated {
			return holdf("the source's converter sends the default of the column %s for a NULL; on the source, set value.converter and beside it "+
				"value.converter.replace.null.with.default=false (for Avro, ignore.default.for.nullables=true), and take a snapshot of the table. "+
				"To take the events already sent, set allow_default_for_null", quote(column.name))
		}
	}
	return nil
}

var (
	// withStandIns are the types whose arrays have a stand-in, and unmarked other types that may be large and have none.
	withStandIns = []string{"text", "varchar", "bpchar", "json", "jsonb", "bytea", "int4", "int8", "date", "uuid"}
	unmarked     = []string{"bit", "varbit", "geometry", "geography", "path", "polygon", "vector", "halfvec", "sparsevec"}
)

// mayBeUnchanged reports whether a null may be what Debezium sends for a large value that did not change.
func mayBeUnchanged(c *change, from *debezium.Type, to *valueType) bool {
	switch {
	case c.Op != debezium.Update && (c.Op != debezium.Create || !c.KeyChange), c.HasOld(), c.Source.IsMySQL():
		return false
	case to.isArray:
		return !slices.Contains(withStandIns, to.name)
	}
	return from.Base == "struct" || to.name == "numeric" && to.modifier < 0 || slices.Contains(unmarked, to.name)
}

// checkDoubtful rejects an edit that would put such a null in the place of a large value.
func (a *attempt) checkDoubtful(e *edit, arrives bool) error {
	for _, i := range e.doubtful {
		name, size := a.table.columns[i].name, 0
		if moved, _ := a.moved(e, name); arrives && moved != nil {
			size = len(*moved)
		} else if !arrives && e.slot.exists {
			size = len(e.slot.value(i).text)
		}
		// A value's text may be shorter than its stored form.
		if size >= largeRow/2 {
			return fmt.Errorf("the event has NULL for the large value of %q, which Debezium also sends if that did not change; %s", name, snapshotRemedy)
		}
	}
	return nil
}
