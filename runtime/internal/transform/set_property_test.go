package transform

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func randomArithmetic(random *rand.Rand, depth int) string {
	if depth == 0 {
		return pick(random, "value.b", "value.i", "value.l", "value.d", "value.v", "value.f", "value.g", "(value.o ?? 0)", "2", "0.125", "1e3", "offset", "partition")
	}
	a, b := randomArithmetic(random, random.IntN(depth)), randomArithmetic(random, depth-1)
	form := pick(random, "(%s + %s)", "(%s - %s)", "(%s * %s)", "(%s / %s)", "(value.b > 0 ? %s : %s)",
		"max(%s, %s)", "round(%[2]s, 1)", "ceil(%[2]s)", "abs(%[2]s)", "(-%[2]s)")
	return fmt.Sprintf(form, a, b)
}

// An inferred type must hold the result for the extremes of every input type.
func TestInferredTypesHoldEveryResult(t *testing.T) {
	schema := parseSchema(t, `{b: int8, d: decimal/2, f: float64, g: float32, i: int32, l: int64, o_opt: decimal/3, v: decimal/-1}`)
	schema.Fields[1].Schema.Precision, schema.Fields[6].Schema.Precision = 6, 3
	random, passed := rand.New(rand.NewPCG(3, 4)), 0
	for range 400 {
		source := randomArithmetic(random, 2)
		runner := compileTree(t, map[string]any{"set": map[string]any{"x": source}}, bothJSON).NewRunner()
		for range 8 {
			rec := record(fmt.Sprintf(`{"b":%s,"d":%s,"f":%s,"g":%s,"i":%s,"l":%s,"o":%s,"v":%s}`,
				pick(random, "-128", "127"), pick(random, "9999.99", "-9999.99", "0.01"), pick(random, "0.1", "-1.2345678901234567e+30", "5e-24"),
				pick(random, "0.1", "3.4028235e+38"), pick(random, "-2147483648", "2147483647"), pick(random, "-9223372036854775808", "9223372036854775807"),
				pick(random, "null", "0.999"), pick(random, "1", "0.000000000000000000000000000001")))
			rec.ValueSchema = schema
			if _, err := runner.Apply(&rec); err == nil {
				passed++
			} else if strings.Contains(err.Error(), "does not fit") { // a division by zero may fail
				t.Fatalf("%s on %s: %v", source, rec.Value, err)
			}
		}
	}
	if passed < 3000 {
		t.Errorf("only %d records passed", passed)
	}
}
