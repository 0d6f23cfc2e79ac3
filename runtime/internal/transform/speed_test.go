package transform

import (
	"encoding/json"
	"testing"

	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

const typicalValue = `{"id":1234567,"customer":"c-000123","email":"someone@example.com","total":149.95,"currency":"EUR",` +
	`"paid":true,"created":1709251199123,"address":{"city":"Oslo","zip":"0150"},"debug":"a few words of free text"}`

const commonSteps = `[insert: {origin: web}, rename: {customer: customer_id}, drop_fields: [debug], mask: [email]]`

var stepsWithoutAllocation = []string{
	commonSteps, `insert: {origin: web}`, `rename: {customer: customer_id}`, `drop_fields: [debug]`, `mask: [email]`,
	`mask: {email: x, id: 0}`, `keep_fields: [id, a, b, c, d, e, f, g, address.zip]`,
	`insert_metadata: {a: topic, b: offset, c: timestamp}`, `cast: {id: string, total: float32, paid: int8}`,
	`flatten: {}`, `extract: address.zip`, `hoist: a`, `value_to_key: [id]`,
	`convert_timestamp: {field: created, to: string, format: yyyy-MM-dd}`,
	`[move_to_headers: {id: id}, drop_headers: [trace], insert_headers: {a: b}]`,
	`[route_by_regex: {pattern: o(.*), replacement: $1}, route_by_time: {}]`, `drop_if: {tombstone: true}`,
	`set_timestamp: {field: created}`, `set: {city: value.address.city}`, `{set: value.id, in: key}`, `parse_json: {field: total}`,
}

func TestNoAllocationPerRecord(t *testing.T) {
	for _, steps := range stepsWithoutAllocation {
		for _, typed := range []bool{false, true} {
			runner, given := compile(t, steps).NewRunner(), record(typicalValue)
			if typed {
				given.ValueSchema = parseSchema(t, `{id: int64, email: string, total: float64, created: int64, address: {city: string, zip: string}}`)
			}
			rec := given
			allocations := testing.AllocsPerRun(20, func() {
				rec = given
				if keep, err := runner.Apply(&rec); !keep {
					t.Fatal(err)
				}
			})
			if allocations > 0 {
				t.Errorf("%s, with a schema %t: %v allocations", steps, typed, allocations)
			}
		}
	}
}

func BenchmarkApply(b *testing.B) {
	for _, steps := range append([]string{`keep_if: value.total > 100`}, stepsWithoutAllocation...) {
		b.Run(steps, func(b *testing.B) {
			runner, given := compile(b, steps).NewRunner(), record(typicalValue)
			rec := given
			b.ReportAllocs()
			for b.Loop() {
				rec = given
				if keep, err := runner.Apply(&rec); !keep {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkScanAndApply(b *testing.B) {
	runner, given := compile(b, commonSteps).NewRunner(), record(typicalValue)
	var scanner rawjson.Scanner
	rec := given
	for b.Loop() {
		rec = given
		rec.Value, _ = scanner.Compact(rec.Value, rawjson.MaxDepth)
		if keep, err := runner.ApplyScanned(&rec, scanner.Places()); !keep {
			b.Fatal(err)
		}
	}
}

// BenchmarkThroughAMap is the baseline for commonSteps.
func BenchmarkThroughAMap(b *testing.B) {
	data := []byte(typicalValue)
	b.ReportAllocs()
	for b.Loop() {
		var value map[string]any
		if err := json.Unmarshal(data, &value); err != nil {
			b.Fatal(err)
		}
		value["origin"], value["customer_id"], value["email"] = "web", value["customer"], ""
		delete(value, "customer")
		delete(value, "debug")
		toJSON(b, value)
	}
}
