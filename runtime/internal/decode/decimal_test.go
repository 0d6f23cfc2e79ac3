package decode

import (
	"bytes"
	"math/big"
	"testing"
)

func FuzzDecimalAgreesWithBigRat(f *testing.F) {
	for _, size := range []int{0, 7, 8, 15, 16, 40} {
		for _, first := range []byte{0, 1, 0x7F, 0x80, 0xFF} {
			f.Add(append([]byte{first}, make([]byte, size)...), int8(size))
			f.Add(append([]byte{first}, bytes.Repeat([]byte{0xFF}, size)...), int8(-2))
		}
	}
	f.Fuzz(func(t *testing.T, v []byte, scale int8) {
		if len(v) == 0 || len(v) > 100 {
			return
		}
		n := new(big.Int).SetBytes(v)
		if v[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(v))))
		}
		text := n.String() + "e" + big.NewInt(-int64(scale)).String()
		exact, _ := new(big.Rat).SetString(text)
		want := exact.FloatString(max(int(scale), 0))

		var o output
		o.reset(0)
		err := o.unscaled(v, decimalType{scale: int(scale)})
		check(t, "bytes of "+text, o.buf, err, want, "")
		o.reset(0)
		err = o.rescaled([]byte(text), decimalType{scale: max(int(scale), 0)})
		check(t, text, o.buf, err, want, "")
	})
}
