package postgres

import (
	"cmp"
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

// mayAlter says whether the settings allow a change of columns.
func (a *attempt) mayAlter() bool {
	return a.config.UnknownFields == "" || a.config.UnknownFields == policyAddColumn
}

func (c *comparison) step() (*alteration, error) {
	s := new(alteration)
	var clauses []string
	for i, index := range c.columns {
		var clause string
		var err error
		if index == unknown {
			clause, err = c.add(i)
		} else if index >= 0 && c.event.Layout.Typed && c.mayAlter() {
			clause, err = c.retype(c.event.Layout.Columns[i], &c.table.columns[index])
		}
		if err != nil {
			return nil, err
		} else if clause != "" {
			clauses = append(clauses, clause)
		}
	}
	if len(clauses) == 0 && c.key.newer {
		clauses = c.record(s)
	}
	if len(clauses) > 0 {
		s.sql = []string{"ALTER TABLE " + c.table.name + " " + strings.Join(clauses, ", ")}
	} else if s.state == nil {
		return nil, nil
	}
	return s, nil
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
	definition, known, err := c.define(c.event, index)
	if err != nil {
		return "", err
	}
	column, alter := quote(c.config.fold(name)), "ALTER TABLE "+c.table.name
	switch other := c.replaced(index); {
	case other != "" && c.key.newer:
		return "", holdf("the source has %s where it had %s; if that is a rename, run: %s RENAME COLUMN %s TO %s; otherwise run: %s DROP COLUMN %s",
			column, other, alter, other, column, alter, other)
	case other != "":
		return "", holdf("older events have %s where the source now has %s; run: %s ADD COLUMN %s and, if that was a rename, copy its values over once they have arrived",
			column, other, alter, cmp.Or(definition, column+" text"))
	case !c.key.newer && c.recorded(name) == nil:
		return "", nil // the source has dropped it since
	case !c.event.Layout.Typed && c.config.UnknownFields != policyAddColumn:
		return "", holdf("the field %s has no column, and without schemas the events give neither its type nor its default; add or rename the column as in the source", column)
	case definition == "":
		return "", nil
	case !known:
		return "", holdf("the source has a new column, and does not say what the rows already there have in it; run: %s ADD COLUMN %s and then take a snapshot of the table", alter, definition)
	}
	return "ADD COLUMN " + definition, nil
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
		} else if column := c.gone(field); column != nil && current == after {
			return quote(column.name)
		}
	}
	return ""
}

// retype returns the clause that widens a column, if its field has outgrown it.
func (c *comparison) retype(from *debezium.Type, column *column) (string, error) {
	has, needs := column.valueType.native(), c.matcher(c.event).Match(from)
	alter := "ALTER COLUMN " + quote(column.name) + " TYPE "
	if recorded := c.recorded(from.Field); c.key.newer && recorded != nil && recorded.Type != "" && recorded.Type != needs.String() {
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

// record makes the event's schema the newest, and returns the clauses that drop what it lacks.
func (c *comparison) record(s *alteration) (clauses []string) {
	next := c.state.State
	next.Fields, next.Since, next.Former = nil, c.event.version, slices.Clip(next.Former)
	for i, from := range c.event.Layout.Columns {
		field := guard.Field{Name: from.Field}
		if c.event.Layout.Typed {
			field.Type = c.matcher(c.event).Match(from).String()
		}
		if c.columns[i] >= 0 {
			field.Column = c.table.columns[c.columns[i]].number
		}
		next.Fields = append(next.Fields, field)
	}
	if slices.Equal(next.Fields, c.state.Fields) || c.state.Fields != nil && len(next.Sources) > 1 {
		return nil
	}
	for _, field := range c.state.Fields {
		if c.event.Layout.Has(field.Name) {
			continue
		}
		former := guard.Former{Name: field.Name, Until: next.Since}
		if column := c.gone(field); column != nil && c.event.Layout.Typed && c.mayAlter() && !column.inKey {
			clauses = append(clauses, "DROP COLUMN "+quote(column.name))
		} else if index := c.columnByNumber(field.Name); index >= 0 {
			former.Became = c.table.columns[index].name
		}
		if former.Became != former.Name {
			next.Former = append(next.Former, former)
		}
	}
	s.state = &next
	return clauses
}
