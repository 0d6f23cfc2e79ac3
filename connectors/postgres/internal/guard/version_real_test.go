//go:build real

package guard

import (
	"math/rand/v2"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/holdfast-sink/holdfast/internal/testenv"
)

func TestRealTheServerOrdersVersionsAlike(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), testenv.Require(t, "HOLDFAST_TEST_POSTGRES"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() Version {
		var numbers [10]int64
		for i := range numbers {
			numbers[i] = random.Int64N(2)
		}
		return versionOf(numbers)
	}
	for range 50 {
		v, stored, texts := draw(), make([]Version, 100), make([]string, 100)
		for i := range stored {
			stored[i] = draw()
			texts[i] = string(stored[i].appendArray(nil))
		}
		var older []bool
		sql := "SELECT array_agg(" + v.olderSQL() + ") FROM (SELECT unnest($1::text[])::bigint[]) stored (version)"
		if err := conn.QueryRow(t.Context(), sql, texts).Scan(&older); err != nil {
			t.Fatal(err)
		}
		for i := range stored {
			if order := v.Compare(stored[i]); older[i] != (order >= 0) {
				t.Fatalf("%+v against %+v: Compare gives %d, and SQL %t", v, stored[i], order, older[i])
			}
		}
	}
}
