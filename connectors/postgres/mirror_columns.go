package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/native"
)

// comparison sets an event's schema against the table, and against the newest schema that was recorded.
type comparison struct {
	*attempt
	event *change
	key   bindingKey
	*binding
}

func (c *comparison) step() (*alteration, error) {
	if err := c.checkReturns(); err != nil {
		return nil, err
	}
	var clauses []string
	var all unfilled
	for i, index := range c.columns {
		var clause string
		var err error
		if index == unknown {
			clause, err = c.add(i)
		} else if index >= 0 && c.event.Layout.Typed && c.config.mayAlter() {
			clause, err = c.retype(c.event.Layout.Columns[i], &c.table.columns[index])
		}
		if one, ok := errors.AsType[unfilled](err); ok {
			all = append(all, one...)
		} else if err != nil {
			return nil, err
		} else if clause != "" {
			clauses = append(clauses, clause)
		}
	}
	if all != nil {
		return nil, all.hold(c.table)
	}
	if len(clauses) > 0 {
		return &alteration{sql: []string{"ALTER TABLE " + c.table.name + " " + strings.Join(clauses, ", ")}}, nil
	}
	return c.record(), nil
}

// add returns the clause that gives a field a column, if it should have one.
func (c *comparison) add(index int) (string, error) {
	name := c.event.Layout.Columns[index].Field
	switch c.config.UnknownFields {
	case policyIgnore:
		return "", nil
	case policyReject:
		return "", fmt.Errorf("the field %.80q has no column; add one, or unset unknown_fields", name)
	}
	definition, fill, err := c.define(c.event, index)
	if err != nil {
		return "", err
	}
	column, alter := quote(c.config.fold(name)), "ALTER TABLE "+c.table.name
	switch other := c.replaced(index); {
	case other != "" && c.key.newer:
		return "", holdf("the source has %s where it had %s; if that is a rename, run: %s RENAME COLUMN %s TO %s; otherwise run: %s DROP COLUMN %s",
			column, other, alter, other, column, alter, other)
	case other != "":
		return "", holdf("older events have %s where the source now has %s; run: %s ADD COLUMN %s and, if that was a rename, copy its values over once they have arrived; then drop it",
			column, other, alter, cmp.Or(definition, column+" text"))
	case !c.key.newer && c.recorded(name) == nil:
		return "", nil // the source has dropped it since
	case !c.event.Layout.Typed && c.config.UnknownFields != policyAddColumn:
		return "", holdf("the field %s has no column, and without schemas the events give neither its type nor its default; add or rename the column as in the source", column)
	case definition == "":
		return "", nil
	}
	clause := "ADD COLUMN " + definition
	return clause, c.checkNew(index, clause, fill)
}

// gone returns the column of a recorded field that the event lacks, if no other field goes there.
func (c *comparison) gone(field guard.Field) *column {
	index, found := c.table.find([]byte(field.Name))
	if !found || c.event.Layout.Has(field.Name) || slices.Contains(c.columns, index) {
		return nil
	}
	return &c.table.columns[index]
}

// replaced returns the quoted name of a column that stood where a new field stands. Events look
// the same after a rename as after one column was dropped and another added.
func (c *comparison) replaced(index int) string {
	if c.recorded(c.event.Layout.Columns[index].Field) != nil || len(c.state.Sources) > 1 {
		return ""
	}
	var after, current string
	for _, field := range c.event.Layout.Columns[:index] {
		if c.recorded(field.Field) != nil {
			after = field.Field
		}
	}
	for _, field := range c.state.Fields {
		if c.event.Layout.Has(field.Name) {
			current = field.Name
		} else if column := c.gone(field); column != nil && current == after && (c.key.newer || c.mayHaveBecome(index, field)) {
			return quote(column.name)
		}
	}
	return ""
}

// mayHaveBecome reports whether an older event's field, which no other partition has shown, may be
// a recorded one under its former name.
func (c *comparison) mayHaveBecome(index int, later guard.Field) bool {
	switch {
	case later.After == guard.Version{}:
		return true
	case c.event.version.Compare(later.After) < 0:
		return false // a schema in between had neither
	case !c.event.Layout.Typed || c.config.UnknownFields != policyAddColumn:
		return true
	}
	had := c.matcher(c.event).Match(c.event.Layout.Columns[index])
	return had.String() == later.Type || native.KeepsValues(had, native.Parse(later.Type))
}

// retype returns the clause that widens a column, if its field has outgrown it.
func (c *comparison) retype(from *debezium.Type, column *column) (string, error) {
	has, needs := column.valueType.native(), c.matcher(c.event).Match(from)
	alter := "ALTER COLUMN " + quote(column.name) + " TYPE "
	recorded := c.recorded(from.Field)
	if i := slices.IndexFunc(c.state.Fields, func(f guard.Field) bool { return f.Column == column.number }); recorded == nil && i >= 0 {
		recorded = &c.state.Fields[i] // it has been renamed as well
	}
	if c.key.newer && recorded != nil && recorded.Type != "" && recorded.Type != needs.String() {
		had := native.Parse(recorded.Type)
		switch {
		case has.Matches(needs) || column.generated:
		case native.KeepsValues(had, needs) && needs.Name == "text":
			return alter + needs.String(), nil
		case !native.KeepsValues(had, needs):
			return "", holdf("the column %s has changed from %s to %s in the source, which may have changed its values; convert it likewise: ALTER TABLE %s %s%s USING …",
				quote(column.name), had, needs, c.table.name, alter, needs)
		}
	}
	wide, ok := native.Widen(has, needs)
	if !ok || wide.String() == has.String() || column.valueType.isDomain || column.generated {
		return "", nil
	}
	return alter + wide.String(), nil
}

// record makes the event's schema the newest, if it is, and retires the columns that it lacks.
func (c *comparison) record() *alteration {
	// The stream may start from before a snapshot. It is then sent later, but its schema is no newer.
	since, v := c.state.Since, c.event.version
	if !c.key.newer || since.Snapshot && !v.Snapshot && v.Committed < since.Committed {
		return nil
	}
	next := c.state.State
	next.Fields, next.Since, next.Former = c.fields(), v, slices.Clip(next.Former)
	if slices.Equal(next.Fields, c.state.Fields) || c.state.Fields != nil && len(next.Sources) > 1 {
		return nil
	}
	s := &alteration{state: &next}
	for _, field := range c.state.Fields {
		if c.event.Layout.Has(field.Name) {
			continue
		}
		former, column := guard.Former{Name: field.Name, Until: v}, c.gone(field)
		switch index := c.columnByNumber(field.Name); {
		case column != nil && c.event.Layout.Typed && c.config.mayAlter() && !column.inKey && !column.generated:
			former.Became = c.retire(s, column)
		case column != nil:
			former.Became, former.Stays = field.Name, column.number
		case index >= 0:
			former.Became = c.table.columns[index].name
		}
		next.Former = append(next.Former, former)
	}
	return s
}

// fields returns the event's schema as it is stored.
func (c *comparison) fields() (fields []guard.Field) {
	for i, from := range c.event.Layout.Columns {
		field := guard.Field{Name: from.Field}
		if c.event.Layout.Typed {
			field.Type = c.matcher(c.event).Match(from).String()
		}
		if c.columns[i] >= 0 {
			field.Column = c.table.columns[c.columns[i]].number
		}
		if recorded := c.recorded(from.Field); recorded != nil {
			field.Fill, field.After = recorded.Fill, recorded.After
		} else if c.state.Fields != nil {
			field.After = c.state.Since
		} else if c.columns[i] >= 0 && !c.table.columns[c.columns[i]].inKey {
			_, field.Fill, _ = c.define(c.event, i)
		}
		fields = append(fields, field)
	}
	return fields
}

// asidePrefix starts the name of a column that is no longer in the events.
const asidePrefix = "holdfast_dropped_"

// retire adds the statements that take a column out of use, and returns its new name if it has one. The
// source may still have the column and only leave it out, so its data goes only if the settings say so.
func (c *comparison) retire(s *alteration, column *column) (name string) {
	alter, quoted := "ALTER TABLE "+c.table.name, quote(column.name)
	if c.config.DroppedColumns == policyDrop {
		s.sql = append(s.sql, alter+" DROP COLUMN "+quoted)
		return ""
	}
	if !column.fromSequence {
		s.sql = append(s.sql, alter+" ALTER "+quoted+" DROP NOT NULL, ALTER "+quoted+" DROP DEFAULT")
	}
	name = fmt.Sprint(asidePrefix, len(s.state.Former)+1, "_", column.name)
	name = strings.ToValidUTF8(name[:min(len(name), maxIdentifier)], "")
	s.sql = append(s.sql, alter+" RENAME COLUMN "+quoted+" TO "+quote(name))
	return name
}
