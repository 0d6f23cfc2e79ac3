package encode

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/connectors/internal/fixture"
)

func encode(t *testing.T, format, compression, nulls string, batch *connectors.Batch) []byte {
	t.Helper()
	encoder, err := NewText(format, compression, nulls)
	if err != nil {
		t.Fatal(err)
	}
	data, _, err := encoder.Encode(nil, batch, fixture.Indexes(batch))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestFormats(t *testing.T) {
	for _, c := range []struct{ format, nulls, want, verdicts string }{
		{"lines", "", "\n9007199254740993\n\xff\r\n", "reject reject ok ok ok"},
		{"lines", "skip", "\n9007199254740993\n\xff\r\n", "ok reject ok ok ok"},
		{"lines", "empty", "\n\n9007199254740993\n\xff\r\n", "ok reject ok ok ok"},
		{"raw", "", "{\n}9007199254740993\xff\r", "reject ok ok ok ok"},
		{"json_array", "", "[null,{\n},9007199254740993]\n", "ok ok reject ok reject"},
		{"json_array", "reject", "[{\n},9007199254740993]\n", "reject ok reject ok reject"},
	} {
		batch := fixture.Batch("", "{\n}", "", "9007199254740993", "\xff\r")
		batch.Records[0].Value = nil
		if got := encode(t, c.format, "", c.nulls, batch); string(got) != c.want || fixture.Verdicts(batch, nil) != c.verdicts {
			t.Errorf("%s, nulls %q: got %q and %q", c.format, c.nulls, got, fixture.Verdicts(batch, nil))
		}
	}
}

func TestRawWritesAStringWithNoSchemaAsText(t *testing.T) {
	batch := fixture.Batch(`"a\n"`, `"b"`)
	batch.Records[0].ValueJSON = true
	if got := encode(t, "raw", "", "", batch); string(got) != "a\n\"b\"" {
		t.Errorf("got %q", got)
	}
}

func TestJSONArrayTakesOneValueARecord(t *testing.T) {
	batch := fixture.Batch(`1,2`, `1],[2`, `{} {}`, `{"a":1,"a":2}`)
	if got := encode(t, "json_array", "", "", batch); string(got) != `[{"a":1,"a":2}]`+"\n" {
		t.Errorf("got %s", got)
	}
}

func TestLinesWritesADecodedStringAsText(t *testing.T) {
	batch := fixture.Batch(`"say \"hi\""`, `"a\nb"`, `null`, `"null"`, `"no schema"`)
	for i := range batch.Records {
		batch.Records[i].ValueJSON, batch.Records[i].ValueSchema = true, &connectors.Schema{Type: connectors.TypeString}
	}
	batch.Records[4].ValueSchema = nil
	if got := encode(t, "lines", "", "", batch); string(got) != "say \"hi\"\nnull\n\"no schema\"\n" {
		t.Errorf("got %q", got)
	}
	if got := fixture.Verdicts(batch, nil); got != "ok reject reject ok ok" || !strings.Contains(batch.Marks()[1].Error(), "envelope") {
		t.Errorf("got %s: %v", got, batch.Marks())
	}
}

func TestEnvelopeGolden(t *testing.T) {
	batch := fixture.Batch("two\nlines \"é\" <\x00>", "", "", "\xff\x00", `{"id":9007199254740993}`)
	r := batch.Records
	r[0].Key = []byte("k")
	r[0].Headers = []connectors.Header{{Key: "h"}, {Key: "h", Value: []byte{}}, {Key: "h", Value: []byte("v")}, {Key: "\xfe", Value: []byte("\xff")}}
	r[1].Value, r[1].Timestamp = nil, time.Time{}
	r[2].Key = []byte{}
	r[3].Key = []byte("\xc3")
	r[4].Topic, r[4].Key, r[4].KeyJSON, r[4].ValueJSON = "routed", []byte("7"), true, true

	got := encode(t, "envelope", "", "", batch)
	fixture.Golden(t, "testdata/envelope.v1.jsonl", got)
	for line := range bytes.Lines(got) {
		if !json.Valid(line) {
			t.Errorf("not JSON: %s", line)
		}
	}
}

func TestCompressionIsRepeatableAndReadable(t *testing.T) {
	values := slices.Repeat([]string{"some value"}, 5000)
	for name, newReader := range map[string]func(io.Reader) (io.Reader, error){
		"gzip": func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		"zstd": func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
	} {
		first := encode(t, "lines", name, "", fixture.Batch(values...))
		encode(t, "lines", name, "", fixture.Batch("something else"))
		if !bytes.Equal(first, encode(t, "lines", name, "", fixture.Batch(values...))) {
			t.Errorf("%s gave other bytes the second time", name)
		}
		reader, err := newReader(bytes.NewReader(first))
		if err != nil {
			t.Fatal(err)
		}
		if plain, err := io.ReadAll(reader); err != nil || string(plain) != strings.Join(values, "\n")+"\n" {
			t.Errorf("%s read back %d bytes: %v", name, len(plain), err)
		}
	}
}

func TestNoAllocationPerRecord(t *testing.T) {
	batch := fixture.Batch(slices.Repeat([]string{`{"a":"b"}`}, 1000)...)
	indexes, space := fixture.Indexes(batch), make([]byte, 0, 1<<20)
	for _, format := range []string{"lines", "envelope"} {
		encoder, _ := NewText(format, "", "")
		if allocations := testing.AllocsPerRun(3, func() { _, _, _ = encoder.Encode(space, batch, indexes) }); allocations > 0 {
			t.Errorf("%s allocates %v times a batch", format, allocations)
		}
	}
}
