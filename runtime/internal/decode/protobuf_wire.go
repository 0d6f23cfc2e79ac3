package decode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// occurrence is one appearance of a field in a message's bytes.
type occurrence struct {
	field  int32 // the index in the message's fields
	packed bool
	number uint64
	data   []byte
}

var errWire = errors.New("the data ends too soon, or is not Protobuf")

// gather pushes the fields of a message onto the stack, in the schema's order.
// Fields may come in any order, and a message in several parts that merge.
func (w *protoWriter) gather(m *protoMessage, parts []occurrence) ([]occurrence, error) {
	first := len(w.stack)
	for _, part := range parts {
		for data := part.data; len(data) > 0; {
			found, size, err := readOccurrence(m, data)
			if err != nil {
				return nil, err
			}
			w.stack, data = append(w.stack, found), data[size:]
		}
	}
	found := w.stack[first:]
	if m.oneofs > 0 {
		found = w.settleOneofs(m, found)
	}
	byField := func(a, b occurrence) int { return cmp.Compare(a.field, b.field) }
	if !slices.IsSortedFunc(found, byField) {
		slices.SortStableFunc(found, byField)
	}
	return found, nil
}

func readOccurrence(m *protoMessage, data []byte) (found occurrence, size int, err error) {
	number, wire, tagSize := protowire.ConsumeTag(data)
	if tagSize < 0 {
		return found, 0, errWire
	}
	index, declared := m.byNumber[number]
	if !declared {
		return found, 0, fmt.Errorf("%s has no field %d, whose value would be lost; the producer must register the schema that it writes with", m.name, number)
	}
	f := &m.fields[index]
	found.field = int32(index)
	found.packed = f.list && wire == protowire.BytesType && f.wire != wire && f.message == nil
	data = data[tagSize:]
	switch {
	case wire != f.wire && !found.packed:
		return found, 0, inField(f.name, fmt.Errorf("it was not written as the %v that the schema declares", f.kind))
	case wire == protowire.BytesType:
		found.data, size = protowire.ConsumeBytes(data)
	case wire == protowire.StartGroupType:
		found.data, size = protowire.ConsumeGroup(number, data)
	default:
		found.number, size = readNumber(wire, data)
	}
	if size < 0 {
		return found, 0, inField(f.name, errWire)
	}
	return found, tagSize + size, nil
}

func readNumber(wire protowire.Type, data []byte) (v uint64, size int) {
	switch wire {
	case protowire.Fixed32Type:
		v, size := protowire.ConsumeFixed32(data)
		return uint64(v), size
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(data)
	default:
		return protowire.ConsumeVarint(data)
	}
}

// settleOneofs drops the occurrences that a later member of the same oneof replaces.
func (w *protoWriter) settleOneofs(m *protoMessage, found []occurrence) []occurrence {
	const undecided, closed = -1, -2
	w.winners = w.winners[:0]
	for range m.oneofs {
		w.winners = append(w.winners, undecided)
	}
	kept := len(found)
	for _, o := range slices.Backward(found) {
		if oneof := m.fields[o.field].oneof; oneof >= 0 {
			if winner := w.winners[oneof]; winner != undecided && winner != o.field {
				w.winners[oneof] = closed
				continue
			}
			w.winners[oneof] = o.field
		}
		kept--
		found[kept] = o
	}
	return found[kept:]
}

// cutField splits the occurrences of one field off the front.
func cutField(found []occurrence, field int) (own, rest []occurrence) {
	n := 0
	for n < len(found) && int(found[n].field) == field {
		n++
	}
	return found[:n], found[n:]
}

// lastOf returns the occurrence that counts for a scalar: the last, or the zero value.
func lastOf(found []occurrence, field int) occurrence {
	for _, o := range slices.Backward(found) {
		if int(o.field) == field {
			return o
		}
	}
	return occurrence{}
}
