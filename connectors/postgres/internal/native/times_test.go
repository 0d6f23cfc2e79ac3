package native

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestATimeInUTCReadsAsAnyOther(t *testing.T) {
	random, to := rand.New(rand.NewPCG(1, 2)), Type{Name: "timestamptz"}
	for range 10_000 {
		const years = 10_000 * 365 * secondsPerDay
		text := time.Date(0, 1, 1, 0, 0, random.IntN(years), random.IntN(3)*random.IntN(5e8), time.UTC).AppendFormat(nil, "2006-01-02T15:04:05.000000Z")
		if random.IntN(2) == 0 {
			text[random.IntN(len(text))] = "0369-+:.,TZ "[random.IntN(12)]
		}
		got, gotErr := AppendISO(nil, text, to)
		if want, err := appendAnyISO(nil, text, to); string(got) != string(want) || fmt.Sprint(gotErr) != fmt.Sprint(err) {
			t.Fatalf("%s gave %s, %v; want %s, %v", text, got, gotErr, want, err)
		}
	}
}

// Stored keys have this text, so it must never change.
func TestAMomentIsWrittenAsItsClockShowsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		zone := time.FixedZone("", random.IntN(2)*(random.IntN(80_000)-40_000))
		at := time.Date(random.IntN(30_000)-10_000, 1, random.IntN(366), 0, 0, random.IntN(2)*random.IntN(secondsPerDay), random.IntN(2)*random.IntN(1e9), zone)
		want := fmt.Sprintf("%04d", at.Year()) + at.Format("-01-02 15:04:05.999999999")
		if at.Year() <= 0 {
			want = fmt.Sprintf("%04d", 1-at.Year()) + at.Format("-01-02 15:04:05.999999999") + " BC"
		}
		if got, err := appendMoment(nil, at, Type{Name: "timestamp"}); string(got) != want || err != nil {
			t.Fatalf("got %s, %v; want %s", got, err, want)
		}
		day := strings.Replace(want, " 00:00:00", "", 1)
		if got, err := appendMoment(nil, at, Type{Name: "date"}); (err == nil) != (day != want && !strings.Contains(day, ".")) || err == nil && string(got) != day {
			t.Fatalf("%s as a date is %s, %v", want, got, err)
		}
	}
}
