package parquet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

// columnsOf reads words of the form name:type.
func columnsOf(words string) (all []Column) {
	for word := range strings.FieldsSeq(words) {
		name, kind, _ := strings.Cut(word, ":")
		all = append(all, Column{Name: name, Type: kind})
	}
	return all
}

var damagedColumns = columnsOf(`a:int64 b:string c:int32 d:bool e:array<struct<a:int64,b:string>> f:map<int32> g:float64 h:json é:string q":int8`)

// damagedRows returns rows of damagedColumns, each with up to two small changes.
func damagedRows(count int) []string {
	rows := []string{
		`{"a":-922337203685477580,"b":"some plain text","c":214748364,"d":true,"e":[{"a":0,"b":""},{"a":1,"b":"x"}],"f":{"k":1,"l":2},"g":1.5,"h":{"a":[1]},"é":"é","q\"":1}`,
		`{"a":922337203685477580,"b":"a\tb","c":-1,"d":false,"e":[],"f":{},"g":null,"h":null}`,
		`{"d":null,"x":1,"y":{},"b":"z","\u0061":10}`,
		`{"a":1,"b":"z"}`,
	}
	parts := append(strings.Fields(`{ } [ ] , : " \ - + . e E 0 8 9 a k x null true é "a":1, ,"a":1 "x":1, "k":1, \u0061 \ud800`), "", " ", "\n", "\x00", "\x1f", "\x7f", "\xff")
	random := rand.New(rand.NewPCG(5, 6))
	damaged := make([]string, count)
	for i := range damaged {
		row := rows[random.IntN(len(rows))]
		for range random.IntN(3) {
			at := random.IntN(len(row) + 1)
			end := min(at+[]int{0, 0, 0, 1, 1, 3, len(row)}[random.IntN(7)], len(row))
			row = row[:at] + parts[random.IntN(len(parts))] + row[end:]
		}
		damaged[i] = row
	}
	return damaged
}

// Spaces before the members and values keep the shredder off each of its short cuts.
func TestReadingInOnePassChangesNothing(t *testing.T) {
	rows := damagedRows(4000)
	spaced, faults := slices.Clone(rows), make([]error, len(rows))
	var scanner rawjson.Scanner
	for i, row := range rows {
		if _, faults[i] = scanner.Compact([]byte(row), rawjson.MaxDepth); faults[i] == nil {
			spaced[i] = spaceOut(row)
		}
	}
	// A JSON column would keep the spaces.
	withoutJSON := slices.Clone(damagedColumns)
	withoutJSON[7].Type = "map<array<int32>>"
	for _, config := range []Config{{Columns: withoutJSON}, {Columns: withoutJSON, UnknownFields: "ignore"}, {Columns: damagedColumns}} {
		got, want := fixture.Batch(rows...), fixture.Batch(spaced...)
		if same := bytes.Equal(write(t, config, "none", got), write(t, config, "none", want)); !same && config.Columns[7].Type != "json" {
			t.Error("the files differ")
		}
		if refused := len(got.Marks()); refused < len(rows)/4 || refused > len(rows)*3/4 {
			t.Errorf("%d of %d rows were refused", refused, len(rows))
		}
		gotMarks, wantMarks := got.Marks(), want.Marks()
		for i, row := range rows {
			reason := fmt.Sprint(gotMarks[i])
			if reason != fmt.Sprint(wantMarks[i]) || faults[i] != nil && row != "" && !strings.HasSuffix(reason, faults[i].Error()) {
				t.Fatalf("%q: got %s, want %v, %v", row, reason, wantMarks[i], faults[i])
			}
		}
	}
}

func spaceOut(row string) string {
	value := jsontext.Value(row)
	_ = value.Indent(jsontext.WithIndent(" ")) // it is valid
	return string(value)
}

func TestDepthCountsFromTheTopOfTheRecord(t *testing.T) {
	nested := func(depth int) string {
		return `{"h":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	batch := fixture.Batch(nested(rawjson.MaxDepth), nested(rawjson.MaxDepth+1))
	write(t, Config{Columns: damagedColumns}, "none", batch)
	if got := fixture.Verdicts(batch, nil); got != "ok reject" {
		t.Errorf("got %s: %v", got, batch.Marks())
	}
}
