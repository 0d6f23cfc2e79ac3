//go:build real

package postgres

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
)

// BenchmarkRealInsertAgainstCopy takes turns between the sink, the sink with a
// seal, and a bare COPY of the same rows, already in its text format. Each is
// one durable transaction on one connection.
func BenchmarkRealInsertAgainstCopy(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("rows=", size), func(b *testing.B) {
			d := newDatabase(b, `CREATE TABLE t (id bigint, customer varchar(40), amount numeric(12,2), score float8,
				paid boolean, placed timestamptz, note text, extra jsonb)`)
			s := d.open("")
			lines := make([]string, size)
			for i := range lines {
				lines[i] = orderJSON(i)
			}
			batch := mustWrite(b, s, batchOf(lines...))
			wantRejects(b, batch, nil)
			for i := range batch.Records {
				batch.Records[i].ValueJSON = true // as with value.format: json
			}
			conn, err := d.pool.Acquire(b.Context())
			if err != nil {
				b.Fatal(err)
			}
			defer conn.Release()
			var text bytes.Buffer
			if _, err := conn.Conn().PgConn().CopyTo(b.Context(), &text, "COPY t TO STDOUT"); err != nil {
				b.Fatal(err)
			}

			var bare, plain, withSeal time.Duration
			for round := int64(0); b.Loop(); round++ {
				start := time.Now()
				if _, err := conn.Conn().PgConn().CopyFrom(b.Context(), bytes.NewReader(text.Bytes()), "COPY t FROM STDIN"); err != nil {
					b.Fatal(err)
				}
				copied := time.Now()
				mustWrite(b, s, batch)
				written := time.Now()
				mustWrite(b, s, &connectors.Batch{ID: fmt.Sprint(round), Seal: &connectors.Seal{Stream: "s", Last: round, Floor: round}, Records: batch.Records})
				bare, plain, withSeal = bare+copied.Sub(start), plain+written.Sub(copied), withSeal+time.Since(written)
			}
			d.want("SELECT count(*) FROM t", fmt.Sprintf("(%d)", size*(1+3*b.N)))
			b.ReportMetric(float64(size*b.N)/bare.Seconds(), "copy-rows/s")
			b.ReportMetric(float64(size*b.N)/plain.Seconds(), "sink-rows/s")
			b.ReportMetric(bare.Seconds()/plain.Seconds(), "sink/copy")
			b.ReportMetric(plain.Seconds()/withSeal.Seconds(), "sealed/sink")
		})
	}
}

// BenchmarkRealMirror writes batches of 1,000 new rows, as events with schemas, on one connection.
func BenchmarkRealMirror(b *testing.B) {
	const size = 1000
	s := newDatabase(b, "").open(asMirror)
	src := newSource("t", "id int64", "customer string", "amount "+decimalOf+`{"scale":"2"}`, "paid boolean", "placed int64:time.MicroTimestamp", "extra string:data.Json")
	records := make([]connectors.Record, size)
	for id := 0; b.Loop(); {
		b.StopTimer()
		for i := range records {
			id++
			records[i] = src.event("c", fmt.Sprint(id), `"customer-000001"`, `"AeI6"`, "true", "1709251199000001", `"{\"tags\":[\"a\",\"b\"]}"`)
		}
		b.StartTimer()
		deliver(b, s, records...)
	}
	b.ReportMetric(float64(size*b.N)/b.Elapsed().Seconds(), "rows/s")
}
