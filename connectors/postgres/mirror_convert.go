package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/native"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// datum is one column's value in PostgreSQL's text form.
type datum struct {
	text  []byte
	state cellState
}

// edit is what a change does to one key.
type edit struct {
	*change
	slot *slot
	// cells has one for each of the table's columns. A delete fills only the key's.
	cells    []datum
	isDelete bool
	// moves marks either half of a change of key.
	moves bool
	// partial says that some cell is unavailable, or doubtful.
	partial bool
	// doubtful has the columns whose null may stand for a large value that did not change.
	doubtful []int
	// overdue says that it has waited too long for the other half.
	overdue bool
}

// outgrown is a varchar column that a value does not fit. Events do not say when the source widens one.
type outgrown struct {
	error
	column *column
}

// convertAll turns the changes into edits and slots.
func (a *attempt) convertAll(ctx context.Context, changes []*change) error {
	a.resetEdits()
	trusted := a.trustsCreates()
	for _, c := range changes {
		if c.Op == debezium.Truncate || c.Op != debezium.Delete && a.isTruncated(c) {
			continue
		}
		before := len(a.edits)
		fault := a.convert(c)
		if short, ok := errors.AsType[outgrown](fault); ok {
			wide := native.Type{Name: "varchar", Size: -1, Array: short.column.valueType.isArray}
			refusal, err := a.take(ctx, &alteration{sql: []string{"ALTER TABLE " + a.table.name + " ALTER COLUMN " + quote(short.column.name) + " TYPE " + wide.String()}})
			if err != nil {
				return err
			} else if refusal == nil {
				return a.convertAll(ctx, changes)
			}
		}
		if fault != nil {
			a.outcomes[c] = a.rejection(fault)
			continue
		}
		for i := before; i < len(a.edits); i++ {
			a.assignSlot(&a.edits[i], trusted)
		}
	}
	return nil
}

func (a *attempt) assignSlot(e *edit, trustsCreates bool) {
	key := a.rowKey(e.cells)
	if e.slot = a.byKey[key]; e.slot == nil {
		e.slot = &a.slotSpace.Take(1)[0]
		e.slot.Key, e.slot.cells = key, e.cells
		// A plain create always merges, so its version is inserted, which fails if the key was not new.
		e.slot.isNew = trustsCreates && e.Op == debezium.Create && !e.moves && !e.partial
		a.byKey[key], a.slots = e.slot, append(a.slots, e.slot)
	}
}

func (a *attempt) isTruncated(c *change) bool {
	return a.state.Truncated != nil && c.Op != debezium.Tombstone && c.version.Compare(*a.state.Truncated) <= 0
}

func (a *attempt) rowKey(cells []datum) string {
	key := make([]byte, 0, 64)
	for _, i := range a.table.key {
		key = appendKeyPart(key, &a.table.columns[i], cells[i].text)
	}
	return string(key)
}

// convert adds one edit or, for an update that changes a key which Debezium does not know of, two.
func (a *attempt) convert(c *change) error {
	b := a.bind(a.keyOf(c))
	e, err := a.editOf(c, b, c.Values, !c.Op.HasRow())
	if err != nil {
		return err
	}
	if c.Op == debezium.Update && c.Key == nil {
		values, err := c.Old()
		if err != nil {
			return err
		} else if values == nil {
			return errors.New("the update has neither a key nor the old row; set REPLICA IDENTITY FULL on the source's table")
		}
		old, err := a.editOf(c, b, values, true)
		if err != nil {
			return err
		} else if a.rowKey(old.cells) != a.rowKey(e.cells) {
			old.moves, e.moves = true, true
			a.edits = append(a.edits, old)
		}
	}
	a.edits = append(a.edits, e)
	return nil
}

func (a *attempt) editOf(c *change, b *binding, values [][]byte, isDelete bool) (edit, error) {
	e := edit{change: c, cells: a.cellSpace.Take(len(a.table.columns)), isDelete: isDelete, moves: c.KeyChange && !c.Source.IsMySQL()}
	for i, index := range b.columns {
		if index < 0 || a.table.columns[index].generated || isDelete && !a.table.columns[index].inKey {
			continue
		}
		switch column := &a.table.columns[index]; {
		case values[i][0] == 'n':
			if e.cells[index].state = null; mayBeUnchanged(c, c.Layout.Columns[i], &column.valueType) {
				e.doubtful, e.partial = append(e.doubtful, index), true
			}
		case a.standIns.Has(&c.Event, values[i]):
			e.cells[index].state, e.partial = unavailable, true
		default:
			start := len(a.text)
			text, err := a.appendValue(a.text, values[i], c.Layout.Columns[i], &column.valueType, c.Source.IsMySQL())
			if to := &column.valueType; errors.Is(err, errShortColumn) && to.oid == pgtype.VarcharOID && !to.isDomain && a.config.mayAlter() {
				return e, outgrown{column.blame(err), column}
			} else if err != nil {
				return e, column.blame(err)
			}
			a.text, e.cells[index] = text, datum{text[start:len(text):len(text)], filled}
		}
	}
	for _, i := range a.table.key {
		if e.cells[i].state != filled {
			return e, missingKeyField(a.table.columns[i].name)
		}
	}
	return e, nil
}

func (a *attempt) appendValue(out, value []byte, from *debezium.Type, to *valueType, mySQL bool) (_ []byte, err error) {
	if text := to.verbatim(value); text != nil && from.Name == "" && from.Base != "bytes" {
		return append(out, text...), nil
	}
	if !to.isArray {
		return a.appendElement(out, value, from, to, mySQL)
	}
	if !rawjson.IsArray(value) {
		return out, errNotArray
	}
	if from.Items != nil {
		from = from.Items
	}
	out = append(out, '{')
	start := len(out)
	for elements := rawjson.Iterate(value); elements.Next() && err == nil; {
		if len(out) > start {
			out = append(out, ',')
		}
		if rawjson.IsNull(elements.Value()) {
			out = append(out, "NULL"...)
			continue
		}
		a.converter.element, err = a.appendElement(a.converter.element[:0], elements.Value(), from, to, mySQL)
		out = native.AppendQuoted(out, a.converter.element)
	}
	return append(out, '}'), err
}

// appendElement refuses what the server would alter silently.
func (a *attempt) appendElement(out, value []byte, from *debezium.Type, to *valueType, mySQL bool) (_ []byte, err error) {
	target := to.native()
	if from.Base == "" {
		if from, err = native.Infer(value, target, mySQL); err != nil {
			return out, err
		}
	}
	text, err := native.Append(a.converter.unquoted[:0], value, from, target)
	if a.converter.unquoted = text; err != nil {
		return out, err
	}
	switch to.oid {
	case pgtype.DateOID, pgtype.TimeOID, pgtype.TimetzOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		return append(out, text...), to.checkFraction(text)
	case pgtype.Float4OID, pgtype.Float8OID:
		// Java may print a float with more digits than it needs.
		if from.Base == "" || from.Base == "float" || from.Base == "double" && to.oid == pgtype.Float8OID {
			return append(out, text...), nil
		}
	case pgtype.JSONBOID:
		// Of a name that repeats, jsonb would silently keep only the last value.
		if _, err := a.converter.scanner.Compact(text, rawjson.MaxDepth); err != nil {
			return out, fmt.Errorf("%w; jsonb needs valid JSON with distinct names, so use a json column", err)
		}
	case pgtype.BitOID:
		if len(text) < target.Size {
			return out, fmt.Errorf("the bit string has a length of %d; use a varbit column", len(text))
		}
	}
	return appendScalar(out, to, text, true)
}
