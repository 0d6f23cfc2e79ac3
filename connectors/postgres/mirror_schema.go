package postgres

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/native"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// maxSteps is more than any event needs: its source is noted, and the table is created, altered and recorded.
const maxSteps = 8

// alteration is the next thing that a table needs before it can take an event.
type alteration struct {
	sql []string
	// creates says that the statements make the table.
	creates bool
	// state replaces the stored one.
	state *guard.State
}

// take returns a hold if the server refuses the step.
func (a *attempt) take(ctx context.Context, s *alteration) (fault, err error) {
	if !a.alone {
		return nil, errNotAlone
	}
	if len(s.sql) > 0 {
		if fault, err := a.alter(ctx, s); fault != nil || err != nil {
			return fault, err
		}
	}
	if s.state != nil {
		a.state.State = *s.state
	}
	if err := a.state.Save(ctx); err != nil {
		return nil, err
	}
	return nil, a.describe(ctx)
}

func (a *attempt) alter(ctx context.Context, s *alteration) (fault, err error) {
	if _, err := a.tx.conn.Exec(ctx, openSavepoint); err != nil {
		return nil, err
	}
	if s.creates {
		err = a.tx.createSchema(ctx, a.at.schema)
	}
	if err == nil {
		err = a.tx.run(ctx, s.sql...)
	}
	if sqlState(err) != "" && sqlState(err) != readOnlyTransaction {
		fault = holdf("%s; remove the cause, or run the statement by hand", err.Error())
		_, err = a.tx.conn.Exec(ctx, undoSavepoint)
		return fault, err
	} else if err != nil {
		return nil, err
	}
	slog.Info("a table follows its source", "statement", strings.Join(s.sql, "; "))
	_, err = a.tx.conn.Exec(ctx, releaseSavepoint)
	return nil, err
}

// nextStep returns nil once the table is ready. Its error is a hold, or rejects the event.
func (a *attempt) nextStep(c *change) (*alteration, error) {
	if s, err := a.noteSource(c); s != nil || err != nil {
		return s, err
	}
	switch {
	case c.Op == debezium.Truncate && len(a.state.Sources) > 1:
		return nil, errors.New("it holds the rows of several tables, so it cannot follow the truncate of one; delete that one's rows by hand")
	case c.Op == debezium.Truncate, c.Op == debezium.Tombstone && a.table.missing:
		return nil, nil
	case a.table.missing:
		return a.create(c)
	}
	key := a.keyOf(c)
	b := a.bind(key)
	if b.followed {
		return nil, nil
	}
	if key.hasRow {
		compared := &comparison{a, c, key, b}
		if s, err := compared.step(); s != nil || err != nil {
			return s, err
		}
		if err := cmp.Or(compared.checkOlder(), compared.checkNulls()); err != nil {
			return nil, err
		}
	}
	err := a.checkKey(c, key, b)
	// Without a schema, a null leaves its column to a later event.
	b.followed = err == nil && (c.Layout.Typed || a.config.UnknownFields != policyAddColumn || !slices.Contains(b.columns, unknown))
	return nil, err
}

func (a *attempt) create(c *change) (*alteration, error) {
	switch {
	case c.Key == nil:
		return nil, holdf("its events have no key; give the source's table a primary key, create this table with the same, and take a snapshot of it; or leave the topic out")
	case !c.Layout.Typed && !a.config.CreateTables:
		return nil, holdf("it does not exist, and without schemas the events do not say whether a number is a date; " +
			"create it with the source's types, or turn schemas on in the source's converter")
	}
	var definitions, key []string
	for i, field := range c.Layout.Columns {
		definition, _, err := a.define(c, i)
		if err != nil {
			return nil, err
		}
		if definition != "" {
			definitions = append(definitions, definition)
		} else if a.config.UnknownFields != policyAddColumn {
			definitions = append(definitions, quote(a.config.fold(field.Field))+" text")
		}
	}
	for _, field := range c.Key.Columns {
		if c.Layout.Has(field.Field) {
			key = append(key, quote(a.config.fold(field.Field)))
		}
	}
	sql := "CREATE TABLE " + a.table.name + " (" + strings.Join(definitions, ", ") + ", PRIMARY KEY (" + strings.Join(key, ", ") + "))"
	return &alteration{creates: true, sql: []string{sql}}, a.checkStart(c, sql)
}

func (a *attempt) matcher(c *change) native.Matcher {
	return native.Matcher{MySQL: c.Source.IsMySQL(), Installed: a.extensions}
}

// define returns the definition of a field's column, or "" for a null without a schema. It also
// says whether that gives older rows the value that they have in the source.
func (a *attempt) define(c *change, index int) (definition string, older guard.Fill, err error) {
	from := c.Layout.Columns[index]
	name := a.config.fold(from.Field)
	if err := checkColumnName(name); err != nil {
		return "", "", holdf("%w, or add it to the source's column.exclude.list", err)
	}
	if !c.Layout.Typed {
		if sqlType := sqlTypeOf(&field{value: c.Values[index]}); sqlType != "" {
			definition = quote(name) + " " + sqlType
		}
		return definition, guard.FillKnown, nil
	}
	to, fill := native.Refine(a.matcher(c).Match(from), from, c.Values[index]), []byte(from.Default)
	definition = quote(name) + " " + to.String()
	if fill == nil && !from.Optional && c.Source.IsMySQL() {
		fill = native.ImplicitDefault(from)
	}
	if fill == nil || string(fill) == "null" {
		switch {
		case !from.Optional:
			older = guard.FillUnknown
		case native.HidesDefault(from) && !c.Source.IsMySQL() && !rawjson.IsNull(c.Values[index]):
			older = guard.FillDoubtful
		}
		return definition, older, nil
	}
	text, err := native.Append(nil, fill, from, to)
	if err != nil || to.Array || native.IsComputed(from) {
		return definition, guard.FillUnknown, nil //nolint:nilerr // the column does without a default
	}
	// The default stays, for rows whose events are older than the column and have yet to arrive.
	return definition + " DEFAULT E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(string(text)) + "'", guard.FillKnown, nil
}
