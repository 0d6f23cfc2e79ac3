package expression

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
)

// randomNumber favours the lengths at which a small number overflows.
func randomNumber(random *rand.Rand) string {
	digits := func(count int) (text string) {
		for range count {
			text += string("0123456789999"[random.IntN(13)])
		}
		return text
	}
	lengths := []int{0, 0, 1, 2, 8, 9, 16, 17, 18, 19, 40}
	text := []string{"", "-"}[random.IntN(2)] + []string{"0", "1" + digits(lengths[random.IntN(11)]), "9" + digits(lengths[random.IntN(11)])}[random.IntN(3)]
	if places := lengths[random.IntN(11)]; places > 0 {
		text += "." + digits(places)
	}
	if random.IntN(10) == 0 {
		text += fmt.Sprintf("e%d", random.IntN(41)-20)
	}
	return text
}

func rational(text string) *big.Rat {
	n, _ := new(big.Rat).SetString(text)
	return n
}

func floorOf(x *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(x.Num(), x.Denom())) }

func TestArithmeticAgreesWithFractions(t *testing.T) {
	type rat = big.Rat
	signed := func(like, n *rat) *rat { return n.Mul(n, big.NewRat(int64(like.Sign()), 1)) }
	oracles := map[string]func(a, b *rat) *rat{
		"value.a + value.b": new(rat).Add, "value.a - value.b": new(rat).Sub, "value.a * value.b": new(rat).Mul,
		"sum([value.a, value.b])": new(rat).Add, "value.a / value.b": new(rat).Quo,
		"floor(value.a)":  func(a, _ *rat) *rat { return floorOf(a) },
		"-ceil(-value.a)": func(a, _ *rat) *rat { return floorOf(a) },
		"round(value.a, 2) * 100": func(a, _ *rat) *rat {
			n := new(rat).Mul(new(rat).Abs(a), rational("100"))
			return signed(a, floorOf(n.Add(n, rational("0.5"))))
		},
		"value.a % value.b": func(a, b *rat) *rat {
			x, y := new(rat).Abs(a), new(rat).Abs(b)
			return signed(a, x.Sub(x, y.Mul(y, floorOf(new(rat).Quo(x, y)))))
		},
	}
	for source, oracle := range oracles {
		e, random := compile(t, source, Value), rand.New(rand.NewPCG(1, 2))
		for range 2000 {
			a, b := randomNumber(random), randomNumber(random)
			if rational(b).Sign() == 0 {
				continue
			}
			got, err := new(Evaluator).JSON(nil, e, recordOf(`{"a":`+a+`,"b":`+b+`}`))
			if err != nil {
				t.Fatalf("%s of %s and %s: %v", source, a, b, err)
			}
			want, allowed := oracle(rational(a), rational(b)), new(rat)
			if source == "value.a / value.b" {
				allowed.Mul(allowed.Abs(want), rational("5e-34"))
			}
			if off := new(rat).Sub(rational(string(got)), want); off.Abs(off).Cmp(allowed) > 0 {
				t.Fatalf("%s of %s and %s gave %s, want %s", source, a, b, got, want.FloatString(90))
			}
		}
	}
}
