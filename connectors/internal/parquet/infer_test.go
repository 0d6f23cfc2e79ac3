package parquet

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func TestAnInferredNumberIsExactInItsColumnOrInExtra(t *testing.T) {
	numbers := strings.Fields(`0 -0 0e400 -1 9007199254740993 18446744073709551615 -9223372036854775808 1e300 -1e300 5e-324 1e-18 -1e-18 1e-19
		99999999999999999999.999999999999999999 -99999999999999999999.999999999999999999 100000000000000000000 0.30000000000000004
		340282366920938463463374607431768211456 1.0000000000000000001 1.500000000000000000000000 0.000000000000000000000012e23 1200E-20`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		numbers = append(numbers, fmt.Sprintf("%d.%de%d", random.Int64()>>random.IntN(64)*int64(1-2*random.IntN(2)), random.Uint64()>>random.IntN(64), random.IntN(30)-15))
	}
	batch := fixture.Batch(numbers...)
	for i, number := range numbers {
		batch.Records[i].Value = []byte(`{"v":` + number + `}`)
	}
	encoder, _ := New(Config{}, "", "")
	fitted, _ := encoder.Infer(func(yield func(*connectors.Batch, error) bool) { yield(batch, nil) })
	data, _, err := fitted.Encode(nil, batch, fixture.Indexes(batch))
	if err != nil || len(batch.Marks()) > 0 {
		t.Fatal(err, batch.Marks())
	}
	reader := open(t, data).RowGroups()[0].Rows()
	defer reader.Close()
	rows := make([]parquet.Row, 1)
	for _, number := range numbers {
		if count, err := reader.ReadRows(rows); count != 1 || err != nil && !errors.Is(err, io.EOF) {
			t.Fatalf("%s has no row: %v", number, err)
		}
		column, extra := rows[0][0], rows[0][1]
		want, _ := new(big.Rat).SetString(number)
		if column.IsNull() && extra.String() != `{"v":`+number+`}` || !column.IsNull() && (!extra.IsNull() || decimalOf(column).Cmp(want) != 0) {
			t.Errorf("%s became %x and %s", number, column.ByteArray(), extra)
		}
	}
}

func TestInferredDoublesAreAllInTheirColumn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	numbers := []float64{0.0025050634136244056, 0, math.Copysign(0, -1), 3, math.MaxFloat64, math.SmallestNonzeroFloat64}
	for range 1000 {
		numbers = append(numbers, random.Float64()/100, random.NormFloat64()*math.Pow10(random.IntN(600)-300))
	}
	var values []string
	for i, number := range numbers {
		values = append(values, fmt.Sprintf([]string{`{"v":%v}`, `{"v":%.17g}`, `{"v":%v}`}[i%3], number))
	}
	batch := fixture.Batch(values...)
	encoder, _ := New(Config{}, "", "")
	fitted, _ := encoder.Infer(func(yield func(*connectors.Batch, error) bool) { yield(batch, nil) })
	data, _, err := fitted.Encode(nil, batch, fixture.Indexes(batch))
	if err != nil {
		t.Fatal(err)
	}
	reader := open(t, data).RowGroups()[0].Rows()
	defer reader.Close()
	rows := make([]parquet.Row, 1)
	for _, number := range numbers {
		if count, err := reader.ReadRows(rows); count != 1 {
			t.Fatalf("%v has no row: %v", number, err)
		}
		if column := rows[0][0]; column.Kind() != parquet.Double || math.Float64bits(column.Double()) != math.Float64bits(number) || !rows[0][1].IsNull() {
			t.Fatalf("%v became %v", number, rows[0])
		}
	}
}

// decimalOf reads a decimal(38,18).
func decimalOf(value parquet.Value) *big.Rat {
	unscaled := new(big.Int).SetBytes(value.ByteArray())
	if unscaled.BitLen() == 128 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), 128))
	}
	return new(big.Rat).SetFrac(unscaled, big.NewInt(1e18))
}
