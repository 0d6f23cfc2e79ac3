//go:build real

package mirror

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	// keys is how many different keys a table's rows may have.
	keys       = 40
	maxTables  = 12
	maxColumns = 24
)

// workload changes the source at random. The same seed gives the same statements.
type workload struct {
	db *database
	// late commits its rows after those of transactions that began later.
	late   *database
	random *rand.Rand
	types  []columnType
	tables []*table
	names  int
	// done counts the changes of each kind.
	done map[string]int
}

var changeKinds = []struct {
	name   string
	weight int
	make   func(*workload, *table) []string
}{
	{"insert", 60, (*workload).insert},
	{"update", 50, (*workload).update},
	{"update of all rows", 3, (*workload).updateAll},
	{"delete", 20, (*workload).delete},
	{"key change", 25, (*workload).changeKey},
	{"chain of key changes", 12, (*workload).chainKeys},
	{"swap of keys", 6, (*workload).swapKeys},
	{"rollback", 3, (*workload).rollBack},
	{"late commit", 4, (*workload).commitLate},
	{"truncate", 2, (*workload).truncate},
	{"added column", 4, (*workload).addColumn},
	{"widened column", 4, (*workload).widenColumn},
	{"dropped column", 1, (*workload).dropColumn},
	{"new table", 1, (*workload).addTable},
}

const userTypes = "CREATE TYPE mood AS ENUM ('sad', 'a,b'); CREATE DOMAIN positive AS integer CHECK (VALUE > 0)"

// newWorkload makes the tables and rows that the snapshot will find.
func newWorkload(db *database, types []columnType, seed uint64) *workload {
	w := &workload{db: db, late: connect(db.t, db.url), random: rand.New(rand.NewPCG(seed, 0)), types: types, done: make(map[string]int)}
	all := tableOfAll("all_types", types)
	w.tables = []*table{all}
	db.exec(userTypes, "CREATE SCHEMA sales", "CREATE PUBLICATION dbz_publication FOR ALL TABLES",
		"CREATE TABLE marks (name text PRIMARY KEY)", all.definition())
	db.exec(all.everyValue(1000, rowsToCover(types))...)
	for range 4 {
		db.exec(w.addTable(nil)...)
	}
	w.late.exec("BEGIN")
	return w
}

// run makes changes, each in a transaction of its own.
func (w *workload) run(changes int) {
	var lots []int
	for i, kind := range changeKinds {
		lots = append(lots, slices.Repeat([]int{i}, kind.weight)...)
	}
	for changes > 0 {
		kind := changeKinds[pick(w.random, lots)]
		// The table of all types has large events, so it gets fewer.
		t := pick(w.random, w.tables[min(w.random.IntN(4), 1):])
		if statements := kind.make(w, t); statements != nil {
			w.db.exec(strings.Join(statements, "; "))
			w.done[kind.name]++
			changes--
		}
	}
}

// finish streams every value of every type, and returns a query that finds the last change.
func (w *workload) finish() (latest string) {
	w.late.exec("COMMIT")
	w.db.exec(w.tables[0].everyValue(2000, rowsToCover(w.types))...)
	w.db.exec("INSERT INTO marks VALUES ('end')")
	return "SELECT FROM marks WHERE name = 'end'"
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (w *workload) key() int { return w.random.IntN(keys) }

func (w *workload) newName(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

func (w *workload) typeNamed(name string) columnType {
	return w.types[slices.IndexFunc(w.types, func(typ columnType) bool { return typ.name == name })]
}

func (w *workload) insert(t *table) []string { return []string{w.insertRows(t, 1+w.random.IntN(3))} }

func (w *workload) insertRows(t *table, count int) string {
	var rows []string
	for range count {
		values := []string{t.key.of(w.key())}
		for _, c := range t.columns {
			values = append(values, c.value(w.random))
		}
		rows = append(rows, "("+strings.Join(values, ", ")+")")
	}
	return fmt.Sprintf("INSERT INTO %s VALUES %s ON CONFLICT DO NOTHING", t.name, strings.Join(rows, ", "))
}

func (w *workload) assignment(t *table) string {
	c := pick(w.random, t.columns)
	return c.quoted() + " = " + c.value(w.random)
}

func (w *workload) update(t *table) []string {
	return []string{fmt.Sprintf("UPDATE %s SET %s WHERE %s", t.name, w.assignment(t), t.key.is(w.key()))}
}

func (w *workload) updateAll(t *table) []string {
	if t.fixed {
		return nil
	}
	return []string{fmt.Sprintf("UPDATE %s SET %s", t.name, w.assignment(t))}
}

func (w *workload) delete(t *table) []string {
	return []string{fmt.Sprintf("DELETE FROM %s WHERE %s", t.name, t.key.is(w.key()))}
}

// move changes a row's key, unless the new one is taken.
func move(t *table, from, to int) string {
	return fmt.Sprintf("UPDATE %[1]s SET (%[2]s) = ROW(%[3]s) WHERE %[4]s AND NOT EXISTS (SELECT FROM %[1]s WHERE %[5]s)",
		t.name, t.key.columns, t.key.of(to), t.key.is(from), t.key.is(to))
}

func (w *workload) changeKey(t *table) []string { return []string{move(t, w.key(), w.key())} }

// chainKeys takes a row through keys that are always free, and then to one that may not be.
func (w *workload) chainKeys(t *table) (statements []string) {
	first := w.key()
	at := first
	for _, next := range w.random.Perm(8)[:2+w.random.IntN(3)] {
		statements, at = append(statements, move(t, at, keys+next)), keys+next
		if w.random.IntN(3) == 0 {
			statements = append(statements, fmt.Sprintf("UPDATE %s SET %s WHERE %s", t.name, w.assignment(t), t.key.is(at)))
		}
	}
	return append(statements, move(t, at, w.key()), move(t, at, first))
}

func (w *workload) swapKeys(t *table) []string {
	a, b := w.key(), w.key()
	return []string{move(t, a, keys), move(t, b, a), move(t, keys, b)}
}

func (w *workload) rollBack(t *table) []string {
	return []string{"BEGIN", "DELETE FROM " + t.name, "ROLLBACK"}
}

func (w *workload) commitLate(*table) []string {
	w.late.exec("COMMIT", "BEGIN", fmt.Sprintf("INSERT INTO marks VALUES ('%s')", w.newName("late ")))
	return []string{fmt.Sprintf("INSERT INTO marks VALUES ('%s')", w.newName("early "))}
}

func (w *workload) truncate(t *table) []string {
	if t.fixed {
		return nil
	}
	return []string{w.insertRows(t, 2), "TRUNCATE " + t.name, w.insertRows(t, 8)}
}

// altered follows DDL with a new row, since only an event shows the change.
func (w *workload) altered(t *table, change string) []string {
	values := []string{t.key.of(keys - 1)}
	for _, c := range t.columns {
		values = append(values, c.value(w.random))
	}
	return []string{
		"ALTER TABLE " + t.name + " " + change, fmt.Sprintf("DELETE FROM %s WHERE %s", t.name, t.key.is(keys-1)),
		fmt.Sprintf("INSERT INTO %s VALUES (%s)", t.name, strings.Join(values, ", ")),
	}
}

func (w *workload) addColumn(t *table) []string {
	if t.fixed || len(t.columns) >= maxColumns {
		return nil
	}
	c, clause := &column{name: w.newName("Added "), typ: pick(w.random, w.types)}, ""
	if w.random.IntN(4) > 0 {
		chosen := pick(w.random, defaults)
		c.typ, c.notNull, clause = w.typeNamed(chosen.typ), strings.HasPrefix(chosen.clause, "NOT NULL"), chosen.clause
	}
	t.columns = append(t.columns, c)
	return w.altered(t, fmt.Sprintf("ADD %s %s STORAGE PLAIN %s", c.quoted(), c.typ.name, clause))
}

func (w *workload) widenColumn(t *table) []string {
	c := pick(w.random, t.columns)
	to := wider[c.typ.name]
	if t.fixed || to == "" {
		return nil
	}
	if to == "numeric(20,5)" {
		c.typ = columnType{name: to, values: []string{"-999999999999999.99999", "0.00001"}}
	} else {
		c.typ = w.typeNamed(to)
	}
	return w.altered(t, fmt.Sprintf("ALTER %s TYPE %s, ALTER %[1]s SET STORAGE PLAIN", c.quoted(), to))
}

func (w *workload) dropColumn(t *table) []string {
	if t.fixed || len(t.columns) < 6 {
		return nil
	}
	i := w.random.IntN(len(t.columns))
	dropped := t.columns[i]
	t.columns = slices.Delete(t.columns, i, i+1)
	return w.altered(t, "DROP "+dropped.quoted())
}

func (w *workload) addTable(*table) []string {
	if len(w.tables) >= maxTables {
		return nil
	}
	t := &table{name: w.newName(pick(w.random, []string{"public.t", "sales.t"})), key: pick(w.random, keyKinds)}
	for _, name := range []string{"smallint", "real", "numeric(12,3)", "character varying(10)"} {
		t.columns = append(t.columns, &column{name: w.newName("narrow"), typ: w.typeNamed(name)})
	}
	for range 4 {
		t.columns = append(t.columns, &column{name: w.newName("c"), typ: pick(w.random, w.types)})
	}
	for range 2 {
		large := pick(w.random, largeColumns)
		t.columns = append(t.columns, &column{name: w.newName("large"), typ: columnType{name: large.typ}, large: large.value})
	}
	w.tables = append(w.tables, t)
	statements := []string{t.definition()}
	if w.random.IntN(5) == 0 {
		statements = append(statements, "ALTER TABLE "+t.name+" REPLICA IDENTITY FULL")
	}
	return append(statements, w.insertRows(t, keys))
}
