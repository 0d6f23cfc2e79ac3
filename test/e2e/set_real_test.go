//go:build real

package e2e

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

const saleSchema = `{"type":"record","name":"Sale","fields":[
	{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":18,"scale":2}},
	{"name":"count","type":"int"},
	{"name":"weight","type":"double"},
	{"name":"at","type":{"type":"long","logicalType":"local-timestamp-millis"}},
	{"name":"extra","type":"string"}]}`

const saleSteps = `transforms: [
      {set_timestamp: {field: at, time_zone: Europe/Berlin}},
      {parse_json: {field: extra}},
      {set: {id: key, total: value.price * value.count, load: value.weight * value.count, utc: timestamp, fee: value.extra.fee}, type: {fee: 'decimal(4,2)'}},
      {keep_fields: [id, total, load, utc, fee]}]`

var kafkaTime = time.Now().Add(-time.Hour)

// sell runs three sales into a sink. The first has a total that no float holds, and the last a fee that does not fit.
func (s *registryScene) sell(sink string) {
	schema, err := s.api.RegisterSchema(s.Context(), s.topic+"-value", sr.Schema{Schema: saleSchema}, -1, -1)
	if err != nil {
		s.Fatal(err)
	}
	sized := func(dst, data []byte) []byte { return append(binary.AppendVarint(dst, int64(len(data))), data...) }
	sale := func(id, cents uint64, count int64, extra string) *kgo.Record {
		value := sized(binary.BigEndian.AppendUint32([]byte{0}, uint32(schema)), binary.BigEndian.AppendUint64(nil, cents))
		value = binary.LittleEndian.AppendUint64(binary.AppendVarint(value, count), math.Float64bits(1.0/3))
		value = binary.AppendVarint(value, time.Date(2024, 3, 1, 0, 30, 0, 0, time.UTC).UnixMilli())
		return &kgo.Record{Topic: s.topic, Timestamp: kafkaTime, Key: binary.BigEndian.AppendUint64(nil, id), Value: sized(value, []byte(extra))}
	}
	sales := []*kgo.Record{
		sale(1<<53+1, 999_999_999_999_999_999, math.MaxInt32, `{"fee": 1.5}`), sale(2, 10, 3, `{}`), sale(3, 10, 3, `{"fee": 1.005}`),
	}
	s.kafka.Produce(sales...)
	s.start("^  schema_registry: {url: "+s.gateway+"}", withDLQ, "key: {format: int64}", "value: {format: avro}", saleSteps, "aggregation: {max_wait: 200ms}", sink)
	s.awaitCommit(0, 3)

	s.want("dead letters", s.deadLetters(), []string{string(sales[2].Value)})
	letter := s.kafka.ReadAll(s.dlq)[0]
	s.wantText("the letter's headers", fmt.Sprintf("%s", letter.Headers), "field fee: the result does not fit the type decimal(4,2)", fmt.Sprint(kafkaTime.UnixMilli()))
}

func TestRealComputedFieldsMakeTheRightColumnsInPostgres(t *testing.T) {
	url := testenv.Require(t, "HOLDFAST_TEST_POSTGRES")
	testenv.Binary(t, "./cmd/holdfast-sink-postgres") // beside the worker, which finds it there
	s := newRegistryScene(t)
	s.sell(fmt.Sprintf("sink: {plugin: postgres, config: {url: %q, create_tables: true, mode: upsert, primary_key: {from: value, fields: [id]}}}", url))

	db, err := pgx.Connect(s.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close(context.Background())
	query := func(sql string) []string {
		rows, _ := db.Query(s.Context(), strings.ReplaceAll(sql, "$T", pgx.Identifier{s.topic}.Sanitize()))
		texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if err != nil {
			t.Fatal(err)
		}
		return texts
	}
	s.want("columns", query("SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '$T'::regclass AND attnum > 0 ORDER BY 1"),
		[]string{"fee numeric(4,2)", "id bigint", "load double precision", "total numeric(28,2)", "utc timestamp with time zone"})
	s.want("rows", query("SELECT concat_ws(' ', id, total, load, fee, utc AT TIME ZONE 'UTC') FROM $T ORDER BY id"), []string{
		"2 0.30 0.9999999999999999 2024-02-29 23:30:00",
		"9007199254740993 21474836469999999978525163.53 715827882.3333333 1.50 2024-02-29 23:30:00",
	})
}

func TestRealComputedFieldsMakeTheRightColumnsInParquet(t *testing.T) {
	s := newRegistryScene(t)
	s.sell(`sink: {plugin: file, config: {dir: "$DIR", format: parquet, name: "{date}/{topic}-{partition}-{first_offset}.parquet"}}`)

	names, _ := filepath.Glob(filepath.Join(s.dir, "2024-02-29", "*.parquet"))
	if len(names) == 0 {
		t.Fatal("the folder of the event's day has no file")
	}
	file, err := os.Open(names[0])
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reader := parquet.NewReader(file)
	s.wantText("the schema", reader.Schema().String(), "fee (DECIMAL(4,2))", "int64 id", "double load", "total (DECIMAL(28,2))", "utc (TIMESTAMP(isAdjustedToUTC=true,unit=MILLIS))")
	rows := make([]parquet.Row, 1)
	if n, err := reader.ReadRows(rows); n != 1 {
		t.Fatal(err)
	}
	total, _ := reader.Schema().Lookup("total")
	if cents := new(big.Int).SetBytes(rows[0][total.ColumnIndex].ByteArray()); cents.String() != "2147483646999999997852516353" {
		t.Errorf("the total is %s cents", cents)
	}
}
