package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/template"
)

// maxKeptBytes bounds the buffers that wait in the pool for another batch.
const maxKeptBytes = 32 << 20

var errTombstone = errors.New("the value is null; set tombstones to delete or ignore")

// plan is a batch as rows in PostgreSQL's text form. Its memory is reused.
type plan struct {
	config  *Config
	rows    []row
	cells   []cell
	text    []byte
	rejects []rejection
	// wrote says that a row has certainly been written to this server's log.
	wrote bool
	// witness says that the batch is one.
	witness bool
	// permitted has the commands that row security allows for some row.
	permitted map[shape]bool

	fields recordFields
	// found has, for each field of the last record, the index of its column.
	found     []int
	unknown   []field
	converter converter
	scratch   []byte
	params    [][]byte
}

type row struct {
	record int
	table  *table
	// firstCell starts the row's cells, of which it has one for every column.
	firstCell int
	// start and end are those of its cells' text.
	start, end int
	isDelete   bool
	// mustExist marks an upsert that may only update.
	mustExist bool
}

type cell struct {
	start, end uint32
	state      cellState
	// fromKey marks a cell that came from the record's key. The value may have the same field.
	fromKey bool
}

type cellState uint8

const (
	absent cellState = iota
	null
	filled
	// unavailable is Debezium's stand-in for a value that did not change.
	unavailable
)

// reset empties the plan, and reports whether it is worth keeping.
func (p *plan) reset() bool {
	p.rows, p.cells, p.text, p.rejects = p.rows[:0], p.cells[:0], p.text[:0], nil
	p.wrote, p.permitted = false, nil
	return cap(p.text)+cap(p.scratch)+cap(p.cells)*12 <= maxKeptBytes
}

func (p *plan) cellsOf(r *row) []cell { return p.cells[r.firstCell:][:len(r.table.columns)] }

func (p *plan) reject(record int, cause error) {
	p.rejects = append(p.rejects, newRejection(record, cause))
}

// schemaChange is the statement that a record needs before it can be written.
type schemaChange struct {
	sql    string
	record int
}

// build converts the records. It stops at the first that needs a new table or
// column, and returns the statement for that record alone, so that the types
// do not depend on where a batch ends.
func (p *plan) build(records []connectors.Record, tableName *template.Template, refused map[int]error, lock func(name string) (*table, error)) (none schemaChange, err error) {
	tables := lockedTables{}
	for i := range records {
		record := &records[i]
		if isTombstone(record) && p.config.Tombstones != policyDelete {
			if p.config.Tombstones == policyReject {
				p.reject(i, errTombstone)
			}
			continue
		}
		if p.scratch, err = tableName.Append(p.scratch[:0], record, template.Scope{}); err != nil {
			p.reject(i, err)
			continue
		}
		t, err := tables.get(p.scratch, lock)
		if errors.Is(err, errNoSuchTable) {
			p.reject(i, err)
			continue
		} else if err != nil {
			return none, err
		}
		cellCount, textLength := len(p.cells), len(p.text)
		change, err := p.addRecord(i, record, t)
		if change != "" {
			if err = refused[i]; err == nil {
				return schemaChange{change, i}, nil
			}
		}
		switch {
		case err == nil:
		case isFatal(err):
			return none, err
		default:
			p.cells, p.text = p.cells[:cellCount], p.text[:textLength]
			p.reject(i, err)
		}
	}
	return none, nil
}

// lockedTables remembers the answer for each name, so that the server is asked once.
type lockedTables map[string]lockedTable

type lockedTable struct {
	*table
	err error
}

func (known lockedTables) get(name []byte, lock func(name string) (*table, error)) (*table, error) {
	found, asked := known[string(name)]
	if !asked {
		found.table, found.err = lock(string(name))
		known[string(name)] = found
	}
	return found.table, found.err
}

// addRecord's error rejects the record, unless it is fatal.
func (p *plan) addRecord(index int, record *connectors.Record, t *table) (change string, err error) {
	if err := p.fields.read(record, p.config.PrimaryKey, t); err != nil {
		return "", err
	}
	r := row{record: index, table: t, firstCell: len(p.cells), start: len(p.text), isDelete: isTombstone(record)}
	if t.missing {
		if r.isDelete {
			return "", nil
		}
		return createTable(t.name, p.config, &p.fields, record.ValueSchema)
	}
	if r.isDelete && t.discarded&deletes != 0 || !r.isDelete && t.discarded&inserts != 0 {
		return "", fatalf("the table %s has a rule that does INSTEAD NOTHING, so it would ignore this record and all like it; drop the rule or, for deletes, set tombstones to ignore", t.name)
	}
	p.cells = slices.Grow(p.cells, len(t.columns))[:r.firstCell+len(t.columns)]
	cells := p.cellsOf(&r)
	clear(cells)
	p.unknown = p.unknown[:0]
	for i := range p.fields.all {
		if err := p.addField(t, cells, i); err != nil {
			return "", err
		}
	}
	if err := p.checkKey(t, cells); err != nil {
		return "", err
	}
	if len(p.unknown) > 0 && !r.isDelete {
		if p.config.UnknownFields == policyReject {
			return "", fmt.Errorf("the field %.80q has no column in %s; add one, or set unknown_fields", p.unknown[0].name, t.name)
		}
		if change, err := p.config.addColumns(t, p.unknown); change != "" || err != nil {
			return change, err
		}
	}
	r.mustExist = !r.isDelete && p.config.Mode == modeUpsert && t.intercepted&updates == 0 && omitsLargeValue(record.ValueSchema, t, cells)
	r.end = len(p.text)
	p.rows = append(p.rows, r)
	return "", nil
}

// omitsLargeValue recognizes a row from which unwrap_debezium has left out a stand-in. It has
// Debezium's name for a row, even its key has been made optional, and a field is absent.
func omitsLargeValue(schema *connectors.Schema, t *table, cells []cell) bool {
	if schema == nil || !strings.HasSuffix(schema.Name, ".Value") || !slices.ContainsFunc(cells, func(c cell) bool { return c.state == absent }) {
		return false
	}
	omits := false
	for _, f := range schema.Fields {
		index, found := t.find([]byte(f.Name))
		if found && t.columns[index].inKey && !f.Schema.Optional {
			return false
		}
		omits = omits || found && cells[index].state == absent && !t.columns[index].generated
	}
	return omits
}

// columnOf is [table.find] for the record's nth field, which most often goes where the last record's did.
func (p *plan) columnOf(t *table, n int, name []byte) (index int, found bool) {
	if n == len(p.found) {
		p.found = append(p.found, 0)
	}
	if index = p.found[n]; index < len(t.columns) && t.columns[index].name == string(name) {
		return index, true
	}
	p.found[n], found = t.find(name)
	return p.found[n], found
}

func (p *plan) addField(t *table, cells []cell, n int) (err error) {
	f, isKey := &p.fields.all[n], n < p.fields.keyCount
	index, found := p.columnOf(t, n, f.name)
	if !found || t.columns[index].generated {
		if p.config.UnknownFields == policyIgnore {
			return nil
		}
		if found {
			return fmt.Errorf("the column %q is generated; drop the field with a transform, or set unknown_fields to ignore", t.columns[index].name)
		}
		p.unknown = append(p.unknown, *f)
		return nil
	}
	column, earlier := &t.columns[index], &cells[index]
	next := cell{start: uint32(len(p.text)), state: null, fromKey: isKey}
	if !f.isNull() {
		next.state = filled
		if p.text, err = p.converter.appendField(p.text, &column.valueType, f); err != nil {
			return column.blame(err)
		}
	}
	next.end = uint32(len(p.text))
	switch {
	case earlier.state == absent:
		*earlier = next
	case isKey || !earlier.fromKey:
		return fmt.Errorf("the record has two fields for the column %q; rename or drop one", column.name)
	case next.state == filled && !bytes.Equal(p.text[earlier.start:earlier.end], p.text[next.start:]):
		return fmt.Errorf("the key and the value differ on the column %q; rename or drop the value's field", column.name)
	}
	return nil
}

func (p *plan) checkKey(t *table, cells []cell) error {
	key := p.config.PrimaryKey
	for _, index := range t.key {
		name, given := t.columns[index].name, cells[index]
		if key.From == fromKey && !given.fromKey {
			if len(key.Fields) == 0 {
				// The table is as likely to be wrong as the record, and then so would all be.
				return fatalf("a record's key has nothing for the column %q, of the primary key of %s; name the key's columns in primary_key.fields, and records without them will be rejected", name, t.name)
			}
			return missingKeyField(name)
		}
		if given.state != filled {
			return missingKeyField(name)
		}
	}
	replaces := p.config.Mode == modeUpsert || p.config.Tombstones == policyDelete
	if replaces && key.From == fromKey && len(key.Fields) == 0 && p.fields.keyCount > len(t.key) {
		return fatalf("a record's key has %d fields and the primary key of %s has %d, so different keys could overwrite or delete one row; "+
			"widen the primary key, or name the fields that identify a row in primary_key.fields", p.fields.keyCount, t.name, len(t.key))
	}
	return nil
}

func missingKeyField(name string) error {
	return fmt.Errorf("the field %q, of the primary key, is null or absent", name)
}
