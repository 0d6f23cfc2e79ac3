package columns

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/decimal"
)

func TestWideDecimalsMatchBigInt(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		digits := make([]byte, 1+random.IntN(maxPrecision))
		for i := range digits {
			digits[i] = '0' + byte(random.IntN(10))
		}
		want, _ := new(big.Int).SetString(string(digits), 10)
		negative := random.IntN(2) == 0 && want.Sign() > 0
		if negative {
			want.Sub(new(big.Int).Lsh(big.NewInt(1), 256), want)
		}
		got := make([]byte, 32)
		n, _ := decimal.Parse(digits)
		n.Negative = negative
		if putTwosComplement(got, &n); !bytes.Equal(got, want.FillBytes(make([]byte, 32))) {
			t.Fatalf("%s, negative %v: got %x", digits, negative, got)
		}
	}
}

func TestNumbersThatAreNotPrintedWouldPrintBack(t *testing.T) {
	random, spared := rand.New(rand.NewPCG(5, 6)), 0
	for range 20_000 {
		bits := 32 << random.IntN(2)
		text := fmt.Sprintf("%de%d", random.Int64N(int64(math.Pow10(1+random.IntN(18)))), random.IntN(120)-70)
		value, _ := strconv.ParseFloat(text, bits)
		if n, _ := decimal.Parse([]byte(text)); alwaysPrintsBack(&n, bits) {
			if spared++; !n.IsShortest(value, bits) && !n.IsRounded(value, bits) {
				t.Fatalf("a float%d does not hold %s", bits, text)
			}
		}
	}
	if spared < 4000 {
		t.Errorf("only %d numbers were spared", spared)
	}
}
