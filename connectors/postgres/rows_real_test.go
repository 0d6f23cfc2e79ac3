//go:build real

package postgres

import (
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
)

const upsertByKey = `"mode": "upsert", "primary_key": {"from": "key"}`

func TestRealOnlyRowsAtFaultAreRejected(t *testing.T) {
	d := newDatabase(t, `CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
		CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0), p int REFERENCES parent DEFERRABLE INITIALLY DEFERRED,
			s text UNIQUE, twice int GENERATED ALWAYS AS (2 * n) STORED)`)
	lines := make([]string, 3000)
	for i := range lines {
		lines[i] = fmt.Sprintf(`{"id":%d,"n":1,"p":1}`, i)
	}
	want := map[int]string{}
	for index, bad := range map[int][2]string{
		0: {`{"id":0,"n":0}`, "t_n_check"}, 7: {`{"id":3}`, "duplicate key"}, 8: {`{"n":1}`, "not-null"}, 2500: {`{"id":2500,"p":2}`, "foreign key"},
		20: {`[1]`, "not a JSON object"}, 21: {`{"id":21} x`, "not valid JSON"}, 22: {`{"id":22,"ID":23}`, "two fields"}, 23: {`-`, "tombstones"},
		24: {``, "not a JSON object"}, 25: {`{"id":25,"new":1}`, "no column"}, 26: {`{"id":26,"twice":2}`, "generated"}, 27: {"{\"id\":27,\"s\":\"\xff\"}", "UTF-8"},
		2999: {`{"id":2999,"s":"` + incompressible(26_000) + `"}`, "index row"},
	} {
		lines[index], want[index] = bad[0], bad[1]
	}
	wantRejects(t, mustWrite(t, d.open(""), batchOf(lines...)), want)
	d.want("SELECT count(*), min(id), max(id) FROM t", fmt.Sprintf("(%d,1,2998)", len(lines)-len(want)))
}

func TestRealAnyBatchSizeGivesTheModelsState(t *testing.T) {
	random := mathrand.New(mathrand.NewPCG(5, 6))
	model := map[int]map[string]string{}
	var lines []string
	var rejected []int
	for i := range 400 {
		key := random.IntN(12)
		if random.IntN(6) == 0 {
			lines = append(lines, fmt.Sprintf("%d => -", key))
			delete(model, key)
			continue
		}
		next := map[string]string{"required": "null", "defaulted": "7", "plain": "null"}
		var members []string
		for _, name := range []string{"required", "defaulted", "plain"} {
			if model[key] != nil {
				next[name] = model[key][name]
			}
			if choice := random.IntN(8); choice < 5 {
				next[name] = []string{"null", fmt.Sprint(i)}[min(choice, 1)]
				members = append(members, `"`+name+`":`+next[name])
			}
		}
		lines = append(lines, fmt.Sprintf("%d => {%s}", key, strings.Join(members, ",")))
		if next["required"] == "null" {
			rejected = append(rejected, i)
		} else {
			model[key] = next
		}
	}
	var want []string
	for key := range 12 {
		if r := model[key]; r != nil {
			want = append(want, strings.ReplaceAll(fmt.Sprintf("(%d,%s,%s,%s)", key, r["required"], r["defaulted"], r["plain"]), "null", ""))
		}
	}

	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, required int NOT NULL, defaulted int DEFAULT 7, plain int)")
	s := d.open(upsertByKey)
	for _, size := range []int{1, 7, 64, len(lines)} {
		d.exec("DELETE FROM t")
		var marked []int
		for records := range slices.Chunk(recordsOf(lines...), size) {
			for index := range mustWrite(t, s, &connectors.Batch{Records: records}).Marks() {
				marked = append(marked, int(records[index].Offset))
			}
		}
		d.want("TABLE t ORDER BY id", strings.Join(want, " "))
		if slices.Sort(marked); !slices.Equal(marked, rejected) {
			t.Errorf("batches of %d rejected %v, want %v", size, marked, rejected)
		}
	}
}

func TestRealKeys(t *testing.T) {
	t.Run("composite, from the key", func(t *testing.T) {
		d := newDatabase(t, "CREATE TABLE t (a int, b text, v int, UNIQUE (a, b))")
		s := d.open(`"mode": "upsert", "primary_key": {"from": "key", "fields": ["a", "b"]}`)
		batch := mustWrite(t, s, batchOf(`{"a":1,"b":"x","other":0} => {"a":1.0,"v":1}`, `{"a":1,"b":"y"} => {"v":2}`, `{"b":"y","a":1} => -`,
			`{"v":3}`, `{"a":1} => {"b":"x"}`, `{"a":1,"b":null} => {}`, `{"a":1,"b":"x"} => {"a":2}`, `5 => {}`, `{"a":9,"b":"gone"} => -`))
		wantRejects(t, batch, map[int]string{3: "no key", 4: `"b"`, 5: `"b"`, 6: "differ", 7: `"b"`})
		d.want("TABLE t", "(1,x,1)")
	})
	t.Run("binary", func(t *testing.T) {
		d := newDatabase(t, "CREATE TABLE t (k bytea, v int, PRIMARY KEY (k) INCLUDE (v))")
		wantRejects(t, mustWrite(t, d.open(upsertByKey), batchOf("\x00\xff => {\"v\":1}", "\x00\xff => {\"v\":2}", " => {}")), nil)
		d.want("SELECT encode(k, 'hex'), v FROM t ORDER BY 1", `("",) (00ff,2)`)
	})
	t.Run("a replayed insert is not a conflict", func(t *testing.T) {
		d := newDatabase(t, "CREATE TABLE t (kafka_topic text, kafka_partition int, kafka_offset bigint, v numeric(4,2), j json, PRIMARY KEY (kafka_offset, kafka_topic, kafka_partition))")
		s := d.open(`"primary_key": {"from": "kafka"}`)
		lines := slices.Repeat([]string{`{"v":1.5,"j":{}}`}, 40)
		mustWrite(t, s, batchOf(lines[:20]...))
		lines[3] = `{"v":2}`
		wantRejects(t, mustWrite(t, s, batchOf(lines...)), map[int]string{3: "duplicate key"})
		d.want("SELECT count(*), max(kafka_offset), max(v) FROM t", "(40,39,1.50)")
	})
}

func TestRealAnEncodedNullIsANull(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	batch := batchOf(`1 => null`, `null => {}`)
	for i := range batch.Records {
		batch.Records[i].KeyJSON, batch.Records[i].ValueJSON = true, true
	}
	wantRejects(t, mustWrite(t, d.open(upsertByKey), batch), map[int]string{1: "no key"})
	d.want("TABLE t", "(2)")
}

func TestRealMoreShapesThanPreparedStatements(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, c0 int, c1 int, c2 int, c3 int, c4 int, c5 int, c6 int, c7 int, c8 int)")
	var lines []string
	for id := range 2 * maxPrepared {
		var members []string
		for bit := range 9 {
			if id&(1<<bit) != 0 {
				members = append(members, fmt.Sprintf(`"c%d":%d`, bit, 1<<bit))
			}
		}
		lines = append(lines, fmt.Sprintf("%d => {%s}", id, strings.Join(members, ",")))
	}
	wantRejects(t, mustWrite(t, d.open(upsertByKey), batchOf(lines...)), nil)
	d.want("SELECT count(*) FROM t WHERE id = (SELECT coalesce(sum(v), 0) FROM unnest(ARRAY[c0,c1,c2,c3,c4,c5,c6,c7,c8]) v)", "(512)")
}

func TestRealTablesThatCopyCannotFill(t *testing.T) {
	d := newDatabase(t, `CREATE TABLE base (n int, d int DEFAULT 7); CREATE VIEW t AS SELECT * FROM base WHERE n > 0 WITH CHECK OPTION;
		CREATE TABLE guarded (n int); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE POLICY open ON guarded USING (true)`)
	d.asRole("")
	d.exec("GRANT INSERT ON t, guarded TO " + d.schema)
	lines := slices.Repeat([]string{`{"n":1}`}, 20)
	wantRejects(t, mustWrite(t, d.open(""), batchOf(append(lines, `{"n":0}`)...)), map[int]string{20: "check option"})
	mustWrite(t, d.open(`"table": "guarded"`), batchOf(lines...))
	d.want("SELECT sum(d), (SELECT count(*) FROM guarded) FROM base", "(140,20)")
}

func TestRealForwardReferenceFailsInAnyBatch(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t)")
	lines := []string{`{"id":0,"parent":1}`}
	for id := 1; id < 2*minCopyRows; id++ {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"parent":1}`, id))
	}
	wantRejects(t, mustWrite(t, d.open(""), batchOf(lines...)), map[int]string{0: "foreign key"})
}

func TestRealAKeyWiderThanThePrimaryKeyMergesNoRows(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, tenant text); INSERT INTO t VALUES (1, 'a')")
	s := d.open(`"mode": "upsert", "primary_key": {"from": "key"}`)
	for _, value := range []string{"{}", "-"} {
		wantError(t, s.Write(t.Context(), batchOf(`{"tenant":"b","id":1} => `+value)), connectors.ClassFatal, "primary_key.fields")
	}
	d.want("TABLE t", "(1,a)")
	mustWrite(t, d.open(`"mode": "upsert", "primary_key": {"from": "key", "fields": ["id"]}`), batchOf(`{"tenant":"b","id":1} => {"tenant":"b"}`))
	d.want("TABLE t", "(1,b)")
}

func TestRealAnUpsertWithoutItsLargeValueNeedsItsRow(t *testing.T) {
	d := newDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, note text, big text)")
	batch := batchOf(`{"id":1,"note":"a","big":"large"}`, `{"id":1,"note":"b"}`, `{"id":2,"note":"b"}`, `{"id":1}`, `{"id":3}`, `{"id":4,"note":null,"big":null}`)
	optional := &connectors.Schema{Type: connectors.TypeString, Optional: true}
	for i := range batch.Records {
		batch.Records[i].ValueSchema = &connectors.Schema{Type: connectors.TypeStruct, Name: "shop.public.t.Value", Fields: []connectors.Field{
			{Name: "id", Schema: optional}, {Name: "note", Schema: optional}, {Name: "big", Schema: optional},
		}}
	}
	mustWrite(t, d.open(`"mode": "upsert", "primary_key": {"from": "value", "fields": ["id"]}`), batch)
	wantRejects(t, batch, map[int]string{2: "no row to keep it from", 4: "no row to keep it from"})
	d.want("SELECT * FROM t ORDER BY id", "(1,b,large) (4,,)")
}
