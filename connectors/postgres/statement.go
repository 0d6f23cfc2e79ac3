package postgres

import (
	"strconv"
	"strings"
)

// shape is all that a row's statement depends on.
type shape struct {
	table    *table
	isDelete bool
	// verifies marks the query that looks at what the statement left.
	verifies bool
	// given has a byte for each column: 1 if it is a parameter.
	given string
	// A witness must not be passed over because its row is there, or no constraint would judge it.
	witness   bool
	mustExist bool
}

// sends reports whether a cell is a parameter of the row's statement.
func (r *row) sends(index int, c cell) bool {
	return c.state != absent && (!r.isDelete || r.table.columns[index].inKey)
}

func (p *plan) param(c cell) []byte {
	switch {
	case c.state != filled:
		return nil
	case c.start == c.end:
		return []byte{}
	}
	return p.text[c.start:c.end]
}

func (p *plan) queueRow(line *pipeline, index int, r *row) { p.queueStep(line, step{row: index}, r) }

// queueVerification adds a query that checks the result, if the statement can succeed without effect.
func (p *plan) queueVerification(line *pipeline, index int, r *row) (queued bool) {
	t := r.table
	if r.isDelete {
		queued = t.security != nil || t.isView || t.intercepted&deletes != 0
	} else if p.config.Mode == modeUpsert {
		for i, c := range p.cellsOf(r) {
			queued = queued || t.columns[i].alwaysIdentity && !t.columns[i].inKey && c.state != absent
		}
	}
	if queued {
		p.queueStep(line, step{index, true}, r)
	}
	return queued
}

func (p *plan) queueStep(line *pipeline, s step, r *row) {
	p.scratch, p.params = p.scratch[:0], p.params[:0]
	for i, c := range p.cellsOf(r) {
		if r.sends(i, c) {
			p.scratch, p.params = append(p.scratch, 1), append(p.params, p.param(c))
		} else {
			p.scratch = append(p.scratch, 0)
		}
	}
	name, found := line.names[shape{r.table, r.isDelete, s.verifies, string(p.scratch), p.witness, r.mustExist}]
	if !found {
		name = line.prepare(shape{r.table, r.isDelete, s.verifies, string(p.scratch), p.witness, r.mustExist}, p.config.Mode)
	}
	line.queuePrepared(s, name, p.params)
}

// clauses are the lists that a shape's statements are made of.
type clauses struct {
	names, params, typedParams   []string
	keyNames, keyMatches         []string
	assignments, identityDiffers []string
	types                        []uint32
	partial                      bool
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
		switch {
		case column.inKey:
			c.keyNames, c.keyMatches = append(c.keyNames, name), append(c.keyMatches, name+" = "+param)
		case column.alwaysIdentity:
			c.identityDiffers = append(c.identityDiffers, name+" IS DISTINCT FROM "+param)
		default:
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
	case s.verifies && s.isDelete:
		sql = "SELECT FROM " + target + whereKey
	case s.verifies:
		sql = "SELECT FROM " + target + whereKey + " AND (" + strings.Join(c.identityDiffers, " OR ") + ")"
	case s.isDelete:
		sql = "DELETE FROM " + target + whereKey
	case s.mustExist && len(c.assignments) == 0:
		sql = "SELECT FROM " + target + whereKey
	case s.mustExist:
		sql = "UPDATE " + target + set + whereKey
	case len(c.names) == 0:
		sql = "INSERT INTO " + target + " DEFAULT VALUES"
	case mode != modeUpsert && s.table.comparable() && !s.witness:
		// A replay finds its own row, and is done. Any other row with the key is a conflict.
		sql = insert + unlessFound + " AND ROW(" + list(c.names) + ")::text = ROW(" + list(c.typedParams) + ")::text)"
	case mode != modeUpsert:
		sql = insert
	case len(c.assignments) == 0 && s.witness && !c.partial:
		sql = insert + onConflict + "NOTHING"
	case len(c.assignments) == 0:
		sql = insert + unlessFound + ")" + onConflict + "NOTHING"
	case c.partial:
		// ON CONFLICT alone would hold the partial row to NOT NULL and CHECK
		// before it looked for the row to update.
		updated := "WITH updated AS (UPDATE " + target + set + whereKey + " RETURNING 1)"
		unlessUpdated := " WHERE NOT EXISTS (SELECT FROM updated)"
		if s.table.intercepted&updates != 0 && s.table.security == nil {
			// A trigger may skip the update of a row that is there.
			unlessUpdated = unlessFound + ")"
		}
		insert += unlessUpdated + onConflict + "UPDATE" + set
		sql = updated + " " + insert
		if s.table.intercepted != 0 {
			// Only a count of both commands shows that a row was skipped.
			sql = updated + ", inserted AS (" + insert + " RETURNING 1) TABLE updated UNION ALL TABLE inserted"
		}
	default:
		sql = insert + onConflict + "UPDATE" + set
	}
	return sql, c.types
}
