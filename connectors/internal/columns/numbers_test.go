package columns

import (
	"bytes"
	"math/big"
	"math/rand/v2"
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
