package columns_test

import (
	"testing"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/avro"
	"github.com/holdfast-sink/holdfast/connectors/internal/columns"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/connectors/internal/parquet"
)

var formats = map[string]func(columns.Config, string, string) (*columns.Encoder, error){"parquet": parquet.New, "avro": avro.New}

func encode(t testing.TB, format string, config columns.Config, batch *connectors.Batch) []byte {
	t.Helper()
	encoder, err := formats[format](config, "snappy", "")
	if err != nil {
		t.Fatal(err)
	}
	fitted, err := encoder.Infer(func(yield func(*connectors.Batch, error) bool) { yield(batch, nil) })
	if err != nil {
		t.Fatal(err)
	}
	data, _, err := fitted.Encode(nil, batch, fixture.Indexes(batch))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// A replayed batch is known by its bytes, so these may not change without a way to recognise the old ones.
func TestGolden(t *testing.T) {
	for format := range formats {
		settings, batch := fixture.EveryType()
		portable, _ := fixture.Config[columns.Config](t, settings, `{"types":"portable","truncate_times":true}`)
		fixture.Golden(t, "testdata/portable.v1."+format, encode(t, format, portable, batch))
		_, batch = fixture.EveryType()
		fixture.Golden(t, "testdata/inferred.v1."+format, encode(t, format, columns.Config{}, batch))
	}
}

func BenchmarkEncode(b *testing.B) {
	const value = `{"id":9007199254740993,"user":"u-12345","page":"/products/42","price":19.99,"ok":true,"tags":["a","b"],"at":{"lat":52.52,"lon":13.405}}`
	batch := fixture.Batch()
	for range 10_000 {
		batch.Records = append(batch.Records, connectors.Record{Value: []byte(value)})
	}
	listed, _ := fixture.Config[columns.Config](b,
		fixture.Columns("id:int64 user:string page:string price:decimal(9,2) ok:bool tags:array<string> at:struct<lat:float64,lon:float64>"))
	for format := range formats {
		for name, config := range map[string]columns.Config{"listed": listed, "inferred": {}} {
			b.Run(format+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(value) * len(batch.Records)))
				b.ReportAllocs()
				for b.Loop() {
					encode(b, format, config, batch)
				}
			})
		}
	}
}
