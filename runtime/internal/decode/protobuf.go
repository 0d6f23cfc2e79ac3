package decode

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/holdfast-sink/holdfast/connectors"
)

func (c *protoCodec) decode(d *Decoder, f frame) ([]byte, *connectors.Schema, error) {
	// In its message indexes, Confluent's Java serializer counts only the messages in the schema's
	// text.
	json, schema, err := c.decodeCounting(d, f, c.implied)
	if err == nil || len(c.implied) == 0 {
		return json, schema, err
	}
	// Its Go serializer registers the same text, but counts the implied ones too.
	d.out.reset(len(f.payload))
	if json, schema, err := c.decodeCounting(d, f, nil); err == nil {
		return json, schema, nil
	}
	return nil, nil, err
}

func (c *protoCodec) decodeCounting(d *Decoder, f frame, uncounted impliedMessages) ([]byte, *connectors.Schema, error) {
	if f.ref.inHeader && len(f.afterRef) == 0 {
		f.afterRef = []byte{0}
	}
	m, payload, err := c.pick(f.afterRef, uncounted)
	if err != nil {
		return nil, nil, err
	}
	if f.ref.inHeader {
		payload = f.payload
	}
	w := &d.protobuf
	if cap(w.stack) > maxKeptBuffer/64 {
		*w = protoWriter{}
	}
	w.out, w.stack, w.entries = &d.out, append(w.stack[:0], occurrence{data: payload}), w.entries[:0]
	if err := w.message(m, w.stack, 0); err != nil {
		return nil, nil, err
	}
	return d.out.buf, m.schema(), nil
}

// protoWriter writes Protobuf as JSON straight from the wire, since dynamic
// messages allocate for every field.
type protoWriter struct {
	out     *output
	stack   []occurrence // the fields of the messages that are open
	entries []mapEntry   // the entries of the maps that are open
	winners []int32
}

// trim lets go of the record, of which the lists hold views.
func (w *protoWriter) trim() {
	if max(cap(w.stack), cap(w.entries)) > maxIdleItems {
		*w = protoWriter{}
	}
	clear(w.stack[:cap(w.stack)])
	clear(w.entries[:cap(w.entries)])
}

func (w *protoWriter) message(m *protoMessage, parts []occurrence, depth int) error {
	if err := w.out.enter(depth); err != nil {
		return err
	}
	height := len(w.stack)
	found, err := w.gather(m, parts)
	if err != nil {
		return err
	}
	if m.known == notKnown {
		err = w.fields(m, found, depth)
	} else {
		err = w.known(m, found, depth)
	}
	w.stack = w.stack[:height]
	return err
}

func (w *protoWriter) fields(m *protoMessage, found []occurrence, depth int) error {
	o := w.out
	o.char('{')
	for i := range m.fields {
		f := &m.fields[i]
		var own []occurrence
		own, found = cutField(found, i)
		unset := len(own) == 0 && f.presence
		switch {
		case unset && f.required:
			return inField(f.name, errRequired)
		case unset && f.message != nil && f.message.known == knownValue:
			continue // null is one of a Value's own values
		case unset:
			o.literal(f.prefix)
			o.literal("null")
		default:
			o.literal(f.prefix)
			if err := w.field(f, own, depth+1); err != nil {
				return inField(f.name, err)
			}
		}
		o.char(',')
	}
	o.end('}')
	return nil
}

func (w *protoWriter) field(f *protoField, own []occurrence, depth int) error {
	switch {
	case f.isMap:
		return w.mapField(f.message, own, depth)
	case f.list:
		return w.list(f, own, depth)
	default:
		return w.single(f, own, depth)
	}
}

func (w *protoWriter) single(f *protoField, own []occurrence, depth int) error {
	if f.message != nil {
		return w.message(f.message, own, depth)
	}
	if len(own) == 0 {
		return w.scalar(f, occurrence{})
	}
	return w.scalar(f, own[len(own)-1])
}

func (w *protoWriter) list(f *protoField, own []occurrence, depth int) error {
	o := w.out
	if err := o.enter(depth); err != nil {
		return err
	}
	o.char('[')
	for i, found := range own {
		if found.packed {
			if err := w.packed(f, found.data); err != nil {
				return err
			}
			continue
		}
		if err := w.single(f, own[i:i+1], depth+1); err != nil {
			return inItem(i, err)
		}
		o.char(',')
	}
	o.end(']')
	return nil
}

func (w *protoWriter) packed(f *protoField, data []byte) error {
	for len(data) > 0 {
		number, size := readNumber(f.wire, data)
		if size < 0 {
			return errWire
		}
		if err := w.scalar(f, occurrence{number: number}); err != nil {
			return err
		}
		w.out.char(',')
		data = data[size:]
	}
	return nil
}

// mapEntry is a key, and the occurrences of its value.
type mapEntry struct {
	key   occurrence
	value []occurrence
}

func compareKeys(a, b mapEntry) int {
	return cmp.Or(cmp.Compare(a.key.number, b.key.number), bytes.Compare(a.key.data, b.key.data))
}

// mapField writes the entries sorted, as their order on the wire is arbitrary.
// Of those with one key, the last counts.
func (w *protoWriter) mapField(entry *protoMessage, own []occurrence, depth int) error {
	o := w.out
	if err := o.enter(depth); err != nil {
		return err
	}
	first, firstKey := len(w.entries), len(o.keys)
	for i := range own {
		found, err := w.gather(entry, own[i:i+1])
		if err != nil {
			return inItem(i, err)
		}
		keys, value := cutField(found, 0)
		w.entries = append(w.entries, mapEntry{lastOf(keys, 0), value})
	}
	entries := w.entries[first:]
	slices.SortStableFunc(entries, compareKeys)
	o.char('{')
	for i, e := range entries {
		if i+1 < len(entries) && compareKeys(e, entries[i+1]) == 0 {
			continue
		}
		start := len(o.buf)
		if err := w.scalar(&entry.fields[0], e.key); err != nil {
			return inItem(i, err)
		}
		o.endKey(start)
		if err := w.single(&entry.fields[1], e.value, depth+1); err != nil {
			return inItem(i, err)
		}
		o.char(',')
	}
	w.entries = w.entries[:first]
	return o.endMap(firstKey)
}

func (w *protoWriter) scalar(f *protoField, found occurrence) error {
	o, v := w.out, found.number
	switch f.kind {
	case protoreflect.StringKind:
		return o.text(found.data)
	case protoreflect.BytesKind:
		o.bytes(found.data)
	case protoreflect.BoolKind:
		o.boolean(v != 0)
	case protoreflect.FloatKind:
		o.float(float64(math.Float32frombits(uint32(v))), 32)
	case protoreflect.DoubleKind:
		o.float(math.Float64frombits(v), 64)
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		o.integer(int64(v))
	case protoreflect.Sint64Kind:
		o.integer(protowire.DecodeZigZag(v))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		o.buf = strconv.AppendUint(o.buf, v, 10)
	default:
		return w.narrow(f, v)
	}
	return nil
}

// narrow writes the 32-bit types. It refuses a wider value, which Protobuf's own parsers truncate.
func (w *protoWriter) narrow(f *protoField, v uint64) error {
	o := w.out
	signed := f.kind == protoreflect.Int32Kind || f.kind == protoreflect.EnumKind
	if v > math.MaxUint32 && (!signed || int64(v) != int64(int32(v))) {
		return fmt.Errorf("the value is too wide for the %v that the schema declares", f.kind)
	}
	switch f.kind {
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		o.integer(int64(v))
	case protoreflect.Sint32Kind:
		o.integer(protowire.DecodeZigZag(v))
	case protoreflect.EnumKind:
		if symbol, ok := f.symbols[int32(v)]; ok {
			o.literal(symbol)
		} else {
			o.char('"')
			o.integer(int64(int32(v)))
			o.char('"')
		}
		return o.checkSize()
	default:
		o.integer(int64(int32(v)))
	}
	return nil
}
