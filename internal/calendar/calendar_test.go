package calendar

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestEveryDayComesBackFromItsText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		seconds := 86400 * (int64(random.Int32()>>random.IntN(16)) - 2440588)
		text := AppendDate(nil, seconds)
		folded, years, _ := FoldYear(text)
		day, err := time.Parse(time.DateOnly, string(folded))
		if got := day.AddDate(years, 0, 0).Unix(); err != nil || got != seconds {
			t.Fatalf("%s is %d (%v), want %d", text, got, err, seconds)
		}
	}
}

func TestOnlyASignedYearIsExpanded(t *testing.T) {
	for _, text := range []string{"", "+", "-", "2024-02-29", "10000-01-01", "+100-01-01", "+12345678-01-01", "+1e400-01-01", NegativeInfinity} {
		if _, _, expanded := FoldYear([]byte(text)); expanded {
			t.Errorf("%q was taken for an expanded year", text)
		}
	}
}
