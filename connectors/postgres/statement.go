package postgres

import (
	"strconv"
	"strings"
)

// shape is all that a row's statement depends on.
type shape struct {
	table    *table
	isDelete bool
	// given has a byte for each column: 1 if it is a parameter.
	given string
}

func (p *plan) queueRow(line *pipeline, index int, r *row) {
	p.scratch, p.params = p.scratch[:0], p.params[:0]
	for i, c := range p.cellsOf(r) {
		if c.state == absent || r.isDelete && !r.table.columns[i].inKey {
			p.scratch = append(p.scratch, 0)
			continue
		}
		var param []byte
		if c.state == filled {
			if param = p.text[c.start:c.end]; param == nil {
				param = []byte{}
			}
		}
		p.scratch, p.params = append(p.scratch, 1), append(p.params, param)
	}

	name, found := line.names[shape{r.table, r.isDelete, string(p.scratch)}]
	if !found {
		name = line.prepare(shape{r.table, r.isDelete, string(p.scratch)}, p.config.Mode)
	}
	line.queuePrepared(index, name, p.params)
}

// clauses are the lists that a shape's statements are made of.
type clauses struct {
	names, params, typedParams []string
	keyNames, keyMatches       []string
	assignments                []string
	types                      []uint32
	partial                    bool
}

func (s shape) clauses() (c clauses) {
	for i, column := range s.table.columns {
		if s.given[i] == 0 {
			c.partial = c.partial || !column.generated
			continue
		}
		name, param := quote(column.name), "$"+strconv.Itoa(len(c.params)+1)
		c.names, c.params, c.types = append(c.names, name), append(c.params, param), append(c.types, column.baseOID)
		c.typedParams = append(c.typedParams, param+"::"+column.sqlType)
		if column.inKey {
			c.keyNames, c.keyMatches = append(c.keyNames, name), append(c.keyMatches, name+" = "+param)
		} else {
			c.assignments = append(c.assignments, name+" = "+param)
		}
	}
	return c
}

func (s shape) statement(mode string) (sql string, types []uint32) {
	c := s.clauses()
	list := func(items []string) string { return strings.Join(items, ", ") }
	target := s.table.name + " AS target"
	whereKey := " WHERE " + strings.Join(c.keyMatches, " AND ")
	insert := "INSERT INTO " + target + " (" + list(c.names) + ") OVERRIDING SYSTEM VALUE SELECT " + list(c.params)
	unlessFound := " WHERE NOT EXISTS (SELECT FROM " + target + whereKey
	onConflict := " ON CONFLICT (" + list(c.keyNames) + ") DO "
	set := " SET " + list(c.assignments)

	switch {
	case s.isDelete:
		sql = "DELETE FROM " + target + whereKey
	case len(c.names) == 0:
		sql = "INSERT INTO " + target + " DEFAULT VALUES"
	case mode != modeUpsert && s.table.comparable:
		// A replay finds its own row, and is done. Any other row with the key is a conflict.
		sql = insert + unlessFound + " AND ROW(" + list(c.names) + ")::text = ROW(" + list(c.typedParams) + ")::text)"
	case mode != modeUpsert:
		sql = insert
	case len(c.assignments) == 0:
		sql = insert + unlessFound + ")" + onConflict + "NOTHING"
	case c.partial:
		// ON CONFLICT alone would hold the partial row to NOT NULL and CHECK
		// before it looked for the row to update.
		sql = "WITH updated AS (UPDATE " + target + set + whereKey + " RETURNING 1) " +
			insert + " WHERE NOT EXISTS (SELECT FROM updated)" + onConflict + "UPDATE" + set
	default:
		sql = insert + onConflict + "UPDATE" + set
	}
	return sql, c.types
}
