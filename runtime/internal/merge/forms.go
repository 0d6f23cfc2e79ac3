package merge

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/runtime/internal/expression"
)

func appendList(dst []byte, records []connectors.Record) ([]byte, error) {
	for i := range records {
		dst = append(dst, "[,"[min(i, 1)])
		switch r := &records[i]; {
		case r.Value == nil:
			dst = append(dst, "null"...)
		case r.ValueJSON:
			dst = append(dst, r.Value...)
		case utf8.Valid(r.Value):
			dst = rawjson.AppendString(dst, r.Value)
		default:
			return nil, errors.New("a value has bytes that are not UTF-8, which a JSON list cannot hold; merge with 'map(records, toBase64(.value))'")
		}
	}
	return append(dst, ']'), nil
}

func appendJoined(dst []byte, records []connectors.Record, separator string) ([]byte, error) {
	for i := range records {
		if i > 0 {
			dst = append(dst, separator...)
		}
		r := &records[i]
		if expression.IsTombstone(r) {
			return nil, errors.New("a tombstone has no text to join; drop them first with the transform drop_if: tombstone")
		}
		text := r.Value
		if r.ValueJSON && rawjson.IsString(text) {
			text, _ = rawjson.Unquote(text, new([]byte)) // the decoder has validated it
		}
		dst = append(dst, text...)
	}
	return dst, nil
}

// appendDeepMerge appends nothing if the last record is a tombstone, which deletes all that came before it.
func appendDeepMerge(dst []byte, records []connectors.Record) ([]byte, error) {
	objects := make([][]byte, 0, len(records))
	for i := range records {
		switch r := &records[i]; {
		case expression.IsTombstone(r):
			objects = objects[:0]
		case !r.ValueJSON:
			return nil, errRaw
		case !rawjson.IsObject(r.Value):
			return nil, fmt.Errorf("deep_merge needs objects, and a value is %s; hoist it first, or drop it", rawjson.KindOf(r.Value))
		default:
			objects = append(objects, r.Value)
		}
	}
	if len(objects) == 0 {
		return dst, nil
	}
	return appendMerged(dst, objects), nil
}

// field is one name in several objects.
type field struct {
	quotedName []byte
	last       []byte
	// objects are its values since it was last anything but an object.
	objects [][]byte
}

// appendMerged writes each field where it first appeared. The decoders have limited the depth.
func appendMerged(dst []byte, objects [][]byte) []byte {
	if len(objects) == 1 {
		return append(dst, objects[0]...)
	}
	dst = append(dst, '{')
	for i, f := range fieldsOf(objects) {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst = append(append(dst, f.quotedName...), ':'); len(f.objects) > 0 {
			dst = appendMerged(dst, f.objects)
		} else {
			dst = append(dst, f.last...)
		}
	}
	return append(dst, '}')
}

func fieldsOf(objects [][]byte) (fields []field) {
	places := map[string]int{}
	for _, object := range objects {
		m := rawjson.Iterate(object)
		for m.Next() {
			at, known := places[string(m.Name())]
			if !known {
				at, fields = len(fields), append(fields, field{quotedName: m.QuotedName()})
				places[string(m.Name())] = at
			}
			f := &fields[at]
			if f.last = m.Value(); rawjson.IsObject(f.last) {
				f.objects = append(f.objects, f.last)
			} else {
				f.objects = nil
			}
		}
	}
	return fields
}
