//go:build real

package postgres

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestRealABinaryValueIsWhatTheServerReadsFromItsText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	digits := func(most int) string {
		return fmt.Sprintf("%019d", random.Uint64()>>random.IntN(64))[18-random.IntN(most):]
	}
	number := func() string {
		return pick("", "", "-", "+") + pick(digits(4), digits(18)) + pick("", "", ".", "."+digits(3), "."+digits(9)) + pick("", "", "", "e"+digits(2), "e-"+digits(3))
	}
	moment := func() string {
		clock := pick("T", "T", " ", "t") + pick("00:00", "00:00:00", "00:00:00", "23:59:59", "24:00:00", "12:60:00", "07:08:09") + pick("", "", ".", ".0", "."+digits(7))
		return pick("2024", "1999", "0001", "9999", "0000", "1582") + pick("-02-29", "-12-31", "-01-01", "-10-10", "-13-01") +
			pick("", clock, clock+pick("Z", "z", "+00", "-0000", "+05:30", "-1559", "+16", "+01:60"))
	}
	word := func() string {
		return pick("true", "false", "yes", "", "Zoë\t\\", "NaN", "123e4567-E89b-12d3-a456-42661417400"+pick("0", "f", "g", "-"))
	}
	draws := map[string]func() string{
		"int2": number, "int4": number, "int8": number, "float4": number, "float8": number, "numeric": number, "numeric(12,3)": number,
		"date": moment, "timestamp": moment, "timestamptz": moment, "timestamptz(2)": moment,
		"bool": word, "uuid": word, "text": word, "varchar(5)": word, "char(5)": word, "json": word, "jsonb": word,
	}
	for _, sqlType := range slices.Sorted(maps.Keys(draws)) {
		draw := draws[sqlType]
		d := newDatabase(t, "CREATE TABLE t (v "+sqlType+")")
		conn, err := d.pool.Acquire(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		target, err := new(tableCache).lock(t.Context(), &transaction{conn: conn.Conn(), unopened: true}, &Config{AllowRounding: true}, place{name: "t"})
		if err != nil {
			t.Fatal(err)
		}
		column, taken := &target.columns[0], 0
		for range 600 {
			text, err := new(converter).appendField([]byte{}, &column.valueType, &field{value: []byte(strconv.Quote(draw()))})
			if err != nil {
				continue
			}
			if encoded, ok := appendBinary([]byte{}, &column.valueType, text); ok {
				taken++
				result := conn.Conn().PgConn().ExecParams(t.Context(), "SELECT $1::text, $2::text",
					[][]byte{text, encoded}, []uint32{column.baseOID, column.baseOID}, []int16{0, 1}, nil).Read()
				if result.Err != nil || string(result.Rows[0][0]) != string(result.Rows[0][1]) {
					t.Errorf("%q as %s: %q, %v", text, sqlType, result.Rows, result.Err)
					break
				}
			}
		}
		conn.Release()
		if taken < 20 {
			t.Errorf("only %d values of %s were binary", taken, sqlType)
		}
	}
}

func TestRealRowsArriveInOrderWhicheverFormatTheyNeed(t *testing.T) {
	for _, c := range []struct{ rows, odd, bad, padding int }{{1000, -1, -1, 0}, {1000, 700, 100, 0}, {520, 3, 515, 0}, {3000, 2990, 1500, 1000}} {
		d := newDatabase(t, "CREATE TABLE t (n serial, id int CHECK (id >= 0), at timestamptz, note text, nothing int)")
		lines, rejects := make([]string, c.rows), map[int]string{}
		for i := range lines {
			id, at := i, "2024-02-29T23:59:59Z"
			switch i {
			case c.odd:
				at = "infinity"
			case c.bad:
				id, rejects[i] = -1, "t_id_check"
			}
			lines[i] = fmt.Sprintf(`{"id":%d,"at":%q,"note":"\t%s"}`, id, at, strings.Repeat("x", c.padding))
		}
		wantRejects(t, mustWrite(t, d.open(""), batchOf(lines...)), rejects)
		d.want(fmt.Sprintf(`SELECT count(*), count(DISTINCT id), array_agg(id ORDER BY n) = array_agg(id ORDER BY id) FROM t
			WHERE note = E'\t' || repeat('x', %d) AND nothing IS NULL AND at = CASE id WHEN %d THEN 'infinity' ELSE '2024-02-29 23:59:59Z'::timestamptz END`, c.padding, c.odd),
			fmt.Sprintf("(%d,%[1]d,t)", c.rows-len(rejects)))
	}
}
