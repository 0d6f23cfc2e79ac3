package decimal

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var grammar = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func FuzzAgreesWithBigRat(f *testing.F) {
	seeds := strings.Fields(`0 -0.00 0e5 +1 007 .5 5. 127 128 -128 -129 1.270e2 1280E-1 0.010 -0.01 10.01e+3 999999999999999999
		9223372036854775807 9223372036854775808 -9223372036854775808 18446744073709551617 1e19 . - e1 1e 1e+ 1.2.3 1x 1e1x 0x1 NaN`)
	for i, a := range seeds {
		f.Add("", a)
		for _, b := range seeds[i:min(i+4, len(seeds))] {
			f.Add(a, b)
			f.Add(b, a)
		}
	}
	f.Fuzz(func(t *testing.T, textA, textB string) {
		a, ratA := parseBoth(t, textA)
		b, ratB := parseBoth(t, textB)
		if ratA == nil {
			return
		}
		if ratB != nil && a.Compare(&b) != ratA.Cmp(ratB) {
			t.Errorf("%s against %s gives %d", textA, textB, a.Compare(&b))
		}
		places := max(a.Scale, 0)
		if got, want := a.AppendFixed(nil, places), ratA.FloatString(places); string(got) != want {
			t.Errorf("%s is written as %s, want %s", textA, got, want)
		}
		for _, bits := range []int{8, 64} {
			got, err := ParseInt([]byte(textA), bits)
			want, wantErr := strconv.ParseInt(ratA.RatString(), 10, bits)
			if (err == nil) != (wantErr == nil) || err == nil && got != want {
				t.Errorf("%s in %d bits gives %d, %v", textA, bits, got, err)
			}
		}
	})
}

// parseBoth returns no Rat for what is not a number, or is too large for math/big to be quick.
func parseBoth(t *testing.T, text string) (Number, *big.Rat) {
	n, ok := Parse([]byte(text))
	if ok != grammar.MatchString(text) {
		t.Fatalf("%q: ok is %v", text, ok)
	}
	if !ok || max(n.Exponent, -n.Exponent) > 1000 {
		return n, nil
	}
	rat, _ := new(big.Rat).SetString(text)
	return n, rat
}

func TestWhichNumbersAFloatHolds(t *testing.T) {
	for _, c := range []struct {
		text              string
		shortest, rounded bool
	}{
		{"0.1", true, true},
		{"-0.0", true, true},
		{"0.10000000000000001", false, true},
		{"5.684341886080802e-14", true, false}, // 2^-44, whose nearest 16 digits read back as another float
		{"9007199254740993", false, false},
		{"1e-400", false, false},
	} {
		n, _ := Parse([]byte(c.text))
		f, _ := strconv.ParseFloat(c.text, 64)
		if n.IsShortest(f, 64) != c.shortest || n.IsRounded(f, 64) != c.rounded {
			t.Errorf("%s: shortest is %v and rounded is %v", c.text, n.IsShortest(f, 64), n.IsRounded(f, 64))
		}
	}
}
