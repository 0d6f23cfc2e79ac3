package postgres

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/bulk"
	"github.com/holdfast-sink/holdfast/connectors/postgres/internal/guard"
)

// truncate applies the newest truncate among the changes. Other partitions may be ahead of it, so
// it spares rows that are newer. They may also be behind, so it is stored to stop older changes.
func (a *attempt) truncate(ctx context.Context, changes []*change) error {
	last := a.state.Truncated
	for _, c := range changes {
		if c.Op == debezium.Truncate && (last == nil || c.version.Compare(*last) > 0 && !c.version.SameChange(*last)) {
			last = &c.version
		}
	}
	if last == a.state.Truncated {
		return nil
	} else if !a.alone {
		return errNotAlone
	}
	survivors, err := a.state.Truncate(ctx, *last)
	if err != nil || a.table.missing {
		return err
	}
	if len(a.table.key) == 0 {
		return a.tx.run(ctx, "DELETE FROM "+a.table.name)
	}
	var parts, matches []string
	for n, i := range a.table.key {
		c := &a.table.columns[i]
		parts, matches = append(parts, fmt.Sprintf("key[%d]::%s AS c%d", n+1, c.sqlType, n)), append(matches, fmt.Sprintf("target.%s = newer.c%d", quote(c.name), n))
	}
	// Without MATERIALIZED, the server could cast the keys of other tables.
	return a.tx.run(ctx, "WITH keys (key) AS MATERIALIZED ("+survivors+"), newer AS MATERIALIZED (SELECT "+strings.Join(parts, ", ")+" FROM keys) "+
		"DELETE FROM "+a.table.name+" target WHERE NOT EXISTS (SELECT FROM newer WHERE "+strings.Join(matches, " AND ")+")")
}

// rowSet is some columns of some rows, as the parameters of one statement.
type rowSet struct {
	table   *table
	indexes []int
	params  []bulk.Column
}

func newRowSet(t *table, indexes []int) *rowSet {
	return &rowSet{t, indexes, make([]bulk.Column, len(indexes))}
}

func (r *rowSet) add(cells []datum) {
	for n, i := range r.indexes {
		if cells[i].state == filled && len(cells[i].text) == 0 {
			r.params[n].AddString("")
		} else {
			r.params[n].Add(cells[i].text)
		}
	}
}

// list joins what pattern gives for each column that passes. In it, [1] is the column's name and [2] its value.
func (r *rowSet) list(pattern, separator string, passes func(*column) bool) string {
	var items []string
	for n, i := range r.indexes {
		if c := &r.table.columns[i]; passes(c) {
			items = append(items, fmt.Sprintf(pattern, quote(c.name), "given.c"+strconv.Itoa(n)+"::"+c.sqlType))
		}
	}
	return strings.Join(items, separator)
}

func anyColumn(*column) bool          { return true }
func isKeyColumn(c *column) bool      { return c.inKey }
func isSettableColumn(c *column) bool { return !c.inKey && !c.alwaysIdentity }

func (r *rowSet) names() (names []string) {
	for n := range r.indexes {
		names = append(names, "c"+strconv.Itoa(n))
	}
	return names
}

func (r *rowSet) whereKey() string {
	return " WHERE " + r.list("target.%[1]s = %[2]s", " AND ", isKeyColumn)
}

func (r *rowSet) delete() string {
	return "DELETE FROM " + r.table.name + " target USING " + bulk.Joined(r.names()...) + r.whereKey()
}

func (r *rowSet) update() string {
	return "UPDATE " + r.table.name + " target SET " + r.list("%[1]s = %[2]s", ", ", isSettableColumn) + " FROM " + bulk.Joined(r.names()...) + r.whereKey()
}

func (r *rowSet) insert() string {
	return "INSERT INTO " + r.table.name + " (" + r.list("%[1]s", ", ", anyColumn) + ") OVERRIDING SYSTEM VALUE SELECT " + r.list("%[2]s", ", ", anyColumn) +
		" FROM " + bulk.Given(r.names()...)
}

func (r *rowSet) upsert() string {
	action := "NOTHING"
	if assignments := r.list("%[1]s = excluded.%[1]s", ", ", isSettableColumn); assignments != "" {
		action = "UPDATE SET " + assignments
	}
	return r.insert() + " ON CONFLICT (" + r.list("%[1]s", ", ", isKeyColumn) + ") DO " + action
}

// load reads the slots' versions and, after them, the rows and moves that stand-ins need. If a row
// changes in between, saving its version fails.
func (a *attempt) load(ctx context.Context) error {
	if len(a.slots) == 0 {
		return nil
	}
	var loads bulk.Batch
	a.state.QueueLoad(&loads, a.versionRows(false))
	var partial, moving []*slot
	var changes bulk.Column
	doubtful := make(map[int]bool)
	for i := range a.edits {
		switch e := &a.edits[i]; {
		case e.isDelete && e.moves:
			moving = append(moving, e.slot)
		case e.partial:
			for _, index := range e.doubtful {
				doubtful[index] = true
			}
			if partial = append(partial, e.slot); e.Op == debezium.Create {
				changes.AddString(e.version.Change())
			}
		}
	}
	a.queueRows(&loads, partial, func(i int) bool { return doubtful[i] })
	a.queueRows(&loads, moving, func(int) bool { return true })
	if changes.Len() > 0 {
		a.state.QueueLoadMoves(&loads, changes, a.moves)
	}
	return loads.Run(ctx, a.tx.conn.PgConn())
}

func (a *attempt) versionRows(withNew bool) []*guard.Row {
	rows := make([]*guard.Row, 0, len(a.slots))
	for _, s := range a.slots {
		if withNew || !s.isNew {
			rows = append(rows, &s.Row)
		}
	}
	return rows
}

// queueRows finds out which of the slots have rows, and their values in the wanted columns.
func (a *attempt) queueRows(loads *bulk.Batch, slots []*slot, wanted func(index int) bool) {
	if len(slots) == 0 {
		return
	}
	keys, numbers, selected := newRowSet(a.table, a.table.key), bulk.Column{Type: bulk.Bigint}, "given.n"
	for n, s := range slots {
		keys.add(s.cells)
		numbers.AddInt(int64(n))
	}
	var indexes []int
	for i := range a.table.columns {
		if wanted(i) {
			selected, indexes = selected+", target."+quote(a.table.columns[i].name)+"::text", append(indexes, i)
		}
	}
	sql := "SELECT " + selected + " FROM " + a.table.name + " target, " + bulk.Joined(append(keys.names(), "n")...) + keys.whereKey()
	loads.Queue(bulk.Statement{SQL: sql, Params: append(keys.params, numbers), Row: func(found [][]byte) error {
		s := slots[bulk.Int(found[0])]
		s.exists, s.stored = true, make([]datum, len(a.table.columns))
		for n, text := range found[1:] {
			if s.stored[indexes[n]].state = null; text != nil {
				s.stored[indexes[n]] = datum{bytes.Clone(text), filled}
			}
		}
		return nil
	}})
}

// These start the shape of a set of rows. Sets are written in this order, so that a new row can take
// a unique value that an old one gives up.
const (
	partialRows = iota
	wholeRows
	newRows
)

// save writes the versions, whose locks keep other workers off these rows, and then the rows:
// one statement for the deletes, and one for each set of columns.
func (a *attempt) save(ctx context.Context) error {
	var saves bulk.Batch
	a.state.QueueSave(&saves, a.versionRows(true))
	deleted := newRowSet(a.table, a.table.key)
	sets := make(map[string]*rowSet)
	var shape []byte
	for _, s := range a.slots {
		if s.written && s.Deleted {
			deleted.add(s.cells)
		} else if s.written {
			shape = a.addToSet(sets, s, shape[:0])
		}
	}
	if deleted.params[0].Len() > 0 {
		saves.Queue(bulk.Statement{SQL: deleted.delete(), Params: deleted.params})
	}
	for _, shape := range slices.Sorted(maps.Keys(sets)) {
		switch set := sets[shape]; {
		case shape[0] == newRows:
			saves.Queue(bulk.Statement{SQL: set.insert(), Params: set.params, Done: guard.ConflictIfTaken})
		case shape[0] == wholeRows:
			saves.Queue(bulk.Statement{SQL: set.upsert(), Params: set.params})
		case slices.ContainsFunc(set.indexes, func(i int) bool { return isSettableColumn(&a.table.columns[i]) }):
			saves.Queue(bulk.Statement{SQL: set.update(), Params: set.params})
		}
	}
	var ended bulk.Column
	for _, change := range a.ended {
		ended.AddString(change)
	}
	a.state.QueueSaveMoves(&saves, a.begun, ended)
	return saves.Run(ctx, a.tx.conn.PgConn())
}

// addToSet returns the slot's shape: the kind of its row, and then a byte for each column.
func (a *attempt) addToSet(sets map[string]*rowSet, s *slot, shape []byte) []byte {
	switch {
	case s.isNew:
		shape = append(shape, newRows)
	case s.whole:
		shape = append(shape, wholeRows)
	default:
		shape = append(shape, partialRows)
	}
	for _, cell := range s.cells {
		shape = append(shape, byte(min(cell.state, 1)))
	}
	set := sets[string(shape)]
	if set == nil {
		var indexes []int
		for i, cell := range s.cells {
			if cell.state != absent {
				indexes = append(indexes, i)
			}
		}
		set = newRowSet(a.table, indexes)
		sets[string(shape)] = set
	}
	set.add(s.cells)
	return shape
}
