package decode

import (
	"bytes"
	"iter"
	"slices"
	"strings"
	"testing"
)

// damaged yields data cut short at, without, and with each of some bytes at every position from start.
func damaged(data []byte, start int, replacements []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := start; i < len(data); i++ {
			if !yield(data[:i:i]) || !yield(slices.Concat(data[:i], data[i+1:])) {
				return
			}
			for _, b := range replacements {
				if !yield(slices.Concat(data[:i], []byte{b}, data[i+1:])) {
					return
				}
			}
		}
	}
}

func TestDamagedRecordsGiveValidJSONOrADeadLetter(t *testing.T) {
	replacements := []byte("\x00\x01\x02\x03\x0a\x12\x7f\x80\xff\"019-e,:[]{}")
	try := func(d *Decoder, record []byte, start int) {
		for data := range damaged(record, start, replacements) {
			json, _, err := d.Decode(t.Context(), data, nil, false)
			checkWellFormed(t, json, err)
			if IsOutage(err) || IsFatal(err) {
				t.Fatalf("%q: %v", data, err)
			}
		}
	}
	fixture, registry := loadFixture(t)
	for _, r := range fixture.Records {
		if len(r.Headers) == 0 && !strings.HasPrefix(r.Name, "avro_random") {
			try(newDecoder(t, r.Format, registry), r.Data, len(framed(0, "")))
		}
	}
	for name, record := range connectRecords(t) {
		if name == "maps" || strings.HasPrefix(name, "decimals") {
			try(newDecoder(t, "connect_json", nil), record, bytes.Index(record, []byte(`"payload"`)))
		}
	}
}
