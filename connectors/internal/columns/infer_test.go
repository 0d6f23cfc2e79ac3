package columns

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

// listing is a format that writes its columns on one line, and then each row as it is given.
type listing struct{ Format }

type listingFile struct{ io.Writer }

func (listing) Ext() string { return "parquet" }

func (listing) Compile(schema *connectors.Schema) (Layout, error) {
	return Layout{NewFile: func(out io.Writer) File {
		fmt.Fprint(out, describe(schema))
		return listingFile{out}
	}}, nil
}

func (f listingFile) Write(r *connectors.Record) (refusal, err error) {
	_, err = fmt.Fprintf(f.Writer, "\n%s", r.Value)
	return nil, err
}

func (listingFile) Close() error { return nil }

func describe(schema *connectors.Schema) string {
	if schema.Items != nil {
		return "[" + describe(schema.Items) + "]"
	}
	if schema.Fields == nil {
		return string(schema.Type)
	}
	var fields []string
	for _, field := range schema.Fields {
		fields = append(fields, field.Name+":"+describe(field.Schema))
	}
	return "{" + strings.Join(fields, " ") + "}"
}

func inPieces(batch *connectors.Batch, size int) iter.Seq2[*connectors.Batch, error] {
	return func(yield func(*connectors.Batch, error) bool) {
		for records := range slices.Chunk(batch.Records, size) {
			if !yield(&connectors.Batch{Records: records}, nil) {
				return
			}
		}
	}
}

func newListing(t *testing.T, settings ...string) *Encoder {
	t.Helper()
	config, _ := fixture.Config[Config](t, settings...)
	encoder, err := NewEncoder(listing{}, nil, config, "")
	if err == nil {
		err = encoder.SetName("{topic}/day={day}/region={field:region}/name={batch_id}")
	}
	if err != nil {
		t.Fatal(err)
	}
	return encoder
}

func list(t *testing.T, encoder *Encoder, batch *connectors.Batch, pieceSize int) []string {
	t.Helper()
	fitted, err := encoder.Infer(inPieces(batch, pieceSize))
	if err != nil {
		t.Fatal(err)
	}
	data, _, err := fitted.Encode(nil, batch, fixture.Indexes(batch))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(data), "\n")
}

func TestInference(t *testing.T) {
	listed := fixture.Columns("id:int64 at:struct<x:int32>")
	for name, c := range map[string]struct{ settings, values, columns, rows string }{
		"each kind": {`{}`, `{"s":"5","n":9007199254740993,"b":true,"o":{"l":[0.10]}}`,
			`{b:bool n:decimal o:{l:[decimal]} s:string _extra:any}`, `{"s":"5","n":9007199254740993,"b":true,"o":{"l":[0.10]}}`},
		"the commonest kind": {`{}`, `{"v":"5"} {"v":5} {"v":6.5}`, `{v:decimal _extra:any}`, `{"v":null,"_extra":{"v":"5"}} {"v":5} {"v":6.5}`},
		"numbers beyond the type": {`{}`, `{"v":9007199254740993} {"v":1e20} {"v":1e-19} {"v":-0.0}`, `{v:decimal _extra:any}`,
			`{"v":9007199254740993} {"v":null,"_extra":{"v":1e20}} {"v":null,"_extra":{"v":1e-19}} {"v":null,"_extra":{"v":-0.0}}`},
		"floats": {`{}`, `{"v":1} {"v":0.0025050634136244056} {"v":-0.0} {"v":"x"}`, `{v:float64 _extra:any}`,
			`{"v":1} {"v":0.0025050634136244056} {"v":-0.0} {"v":null,"_extra":{"v":"x"}}`},
		"signs of a float": {`{}`, `{"a":0.123456789012345,"b":1e-7,"c":0.0000000000000000001,"d":[1e300]}`,
			`{a:float64 b:float64 c:float64 d:[float64] _extra:any}`, `{"a":0.123456789012345,"b":1e-7,"c":0.0000000000000000001,"d":[1e300]}`},
		"no sign of a float": {`{}`, `{"a":0.12345678901234,"b":1700000000000001,"c":0E-8,"d":1.500000000000000000,"e":0.123456789012345678}`,
			`{a:decimal b:decimal c:decimal d:decimal e:decimal _extra:any}`,
			`{"a":0.12345678901234,"b":1700000000000001,"c":0E-8,"d":1.500000000000000000,"e":0.123456789012345678}`},
		"case":               {`{}`, `{"ID":1,"id":2} {"ID":3}`, `{ID:decimal _extra:any}`, `{"ID":1,"_extra":{"id":2}} {"ID":3}`},
		"case in a tie":      {`{}`, `{"ID":1,"id":2}`, `{id:decimal _extra:any}`, `{"id":2,"_extra":{"ID":1}}`},
		"no type to be seen": {`{}`, `{"a":null,"b":[],"c":{"d":{}}}`, `{_extra:any}`, `{"_extra":{"a":null,"b":[],"c":{"d":{}}}}`},
		"a mixed array":      {`{}`, `{"o":{"l":[1,"x",2]}}`, `{o:{l:[decimal]} _extra:any}`, `{"o":{"l":[1,null,2]},"_extra":{"o":{"l":[1,"x",2]}}}`},
		"names": {`{}`, `{"":1,"_EXTRA":2,"_key":3,"Day":4,"\n":5,"region":"eu","name":"n"}`, `{name:string region:string _extra:any}`,
			`{"region":"eu","name":"n","_extra":{"":1,"_EXTRA":2,"_key":3,"Day":4,"\n":5}}`},
		"not objects": {`{}`, `[1] "x" nonsense {"a":1,"a":2}`, `{_extra:any}`, `{"_extra":[1]} {"_extra":"x"}`},
		"keep": {listed[:len(listed)-1] + `,"unknown_fields":"keep"}`, `{"id":"7","at":{"x":1,"y":2},"new":true}`,
			`{id:int64 at:{x:int32} _extra:any}`, `{"id":"7","at":{"x":1},"_extra":{"at":{"y":2},"new":true}}`},
		"a name that is listed in another case": {listed[:len(listed)-1] + `,"unknown_fields":"infer","types":"portable"}`, `{"id":7} {"İd":8}`,
			`{id:int64 at:{x:int32} _extra:any}`, `{"id":7} {"_extra":{"İd":8}}`},
		"infer": {listed[:len(listed)-1] + `,"unknown_fields":"infer"}`, `{"id":7,"ID":8,"new":true}`,
			`{id:int64 at:{x:int32} new:bool _extra:any}`, `{"id":7,"new":true,"_extra":{"ID":8}}`},
	} {
		got := list(t, newListing(t, c.settings), fixture.Batch(strings.Fields(c.values)...), 1)
		if got[0] != c.columns || strings.Join(got[1:], " ") != c.rows {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAValueThatMissesItsColumnIsWarnedOfOnceAPeriod(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	encoder := newListing(t)
	for i, want := range []int{1, 1, 2} {
		if i == 2 {
			encoder.misfits.since = time.Now().Add(-misfitPeriod)
		}
		list(t, encoder, fixture.Batch(`{"o":{"l":[1,2,3,null,"private","private"]},"none":[]}`), 1)
		if got := log.String(); strings.Count(got, "WARN") != want || !strings.Contains(got, "field=o.l[]") || strings.Contains(got, "private") {
			t.Fatalf("after batch %d, got the log %s", i, got)
		}
	}
}

func TestKeysThatAreDataGetNoColumns(t *testing.T) {
	var values, wide []string
	for i := range 3000 {
		values = append(values, fmt.Sprintf(`{"by_user":{"total":1,"u%d":true},"rare%d":1}`, i, i/2999))
	}
	if got := list(t, newListing(t), fixture.Batch(values...), 100); got[0] != `{by_user:{total:decimal} rare0:decimal rare1:decimal _extra:any}` {
		t.Errorf("got %.200s", got[0])
	}
	for i := range 1000 {
		wide = append(wide, fmt.Sprintf(`"k%d":1`, i))
	}
	value := "{" + strings.Join(wide, ",") + "}"
	if got := list(t, newListing(t), fixture.Batch(value, value), 1); strings.Count(got[0], "decimal") != maxInferred || strings.Count(got[1], ":1") != 1000 {
		t.Errorf("got %.200s", got)
	}
}

func TestEachTopicHasItsOwnColumns(t *testing.T) {
	batch := fixture.Batch(`{"v":1}`, `{"v":2}`, `{"v":"x"}`)
	batch.Records[2].Topic = "other"
	fitted, _ := newListing(t).Infer(inPieces(batch, 2))
	if got, _, _ := fitted.Encode(nil, batch, []int{2}); string(got) != "{v:string _extra:any}\n"+`{"v":"x"}` {
		t.Errorf("got %s", got)
	}
}

func randomJSON(random *rand.Rand, depth int) string {
	scalars := strings.Fields(`null true "a" "\u00e9\"" "1" 1 0.10 9007199254740993 1e300 -0 {} []`)
	var parts []string
	switch pick := random.IntN(4); {
	case depth == 0 || pick == 0 && depth < 4:
		names := strings.Fields(`a A b \u0063 _extra day`)
		for _, i := range random.Perm(len(names))[:random.IntN(len(names))] {
			parts = append(parts, `"`+names[i]+`" : `+randomJSON(random, depth+1))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case pick == 1 && depth < 4:
		for range random.IntN(3) {
			parts = append(parts, randomJSON(random, depth+1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	return scalars[random.IntN(len(scalars))]
}

// overlay puts a record together again, in the way that the docs describe.
func overlay(row, extra any) any {
	under, isObject := row.(map[string]any)
	over, alsoObject := extra.(map[string]any)
	if !isObject || !alsoObject {
		return extra
	}
	for name, value := range over {
		under[name] = overlay(under[name], value)
	}
	return under
}

func TestRowAndExtraMakeTheRecordWhateverTheCuts(t *testing.T) {
	parse := func(text string) (value map[string]any) {
		decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		return value
	}
	random, encoder := rand.New(rand.NewPCG(1, 2)), newListing(t)
	for range 100 {
		values := make([]string, 1+random.IntN(12))
		for i := range values {
			values[i] = randomJSON(random, 0)
		}
		lines := list(t, encoder, fixture.Batch(values...), len(values))
		if cut := list(t, encoder, fixture.Batch(values...), 1); !slices.Equal(cut, lines) {
			t.Fatalf("in pieces %s, but whole %s", cut, lines)
		}
		for i, value := range values {
			row := parse(lines[i+1])
			if extra, found := row[extraColumn]; found {
				delete(row, extraColumn)
				overlay(row, extra)
			}
			if !reflect.DeepEqual(row, parse(value)) {
				t.Fatalf("%s became %s under %s", value, lines[i+1], lines[0])
			}
		}
	}
}
