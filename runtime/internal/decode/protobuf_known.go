package decode

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
)

// knownType is a well-known message type that is written as a plain JSON value.
type knownType uint8

const (
	notKnown knownType = iota
	knownWrapper
	knownTimestamp
	knownDuration
	knownStruct
	knownList
	knownValue
	knownDate
	knownTimeOfDay
	knownTextDecimal
	knownBinaryDecimal
)

// knownTypes is keyed by name and fields, as a schema may define its own type of that name.
var knownTypes = map[string]knownType{
	"google.protobuf.BoolValue 1:bool":                                          knownWrapper,
	"google.protobuf.Int32Value 1:int32":                                        knownWrapper,
	"google.protobuf.Int64Value 1:int64":                                        knownWrapper,
	"google.protobuf.UInt32Value 1:uint32":                                      knownWrapper,
	"google.protobuf.UInt64Value 1:uint64":                                      knownWrapper,
	"google.protobuf.FloatValue 1:float":                                        knownWrapper,
	"google.protobuf.DoubleValue 1:double":                                      knownWrapper,
	"google.protobuf.StringValue 1:string":                                      knownWrapper,
	"google.protobuf.BytesValue 1:bytes":                                        knownWrapper,
	"google.protobuf.Timestamp 1:int64 2:int32":                                 knownTimestamp,
	"google.protobuf.Duration 1:int64 2:int32":                                  knownDuration,
	"google.protobuf.Struct 1:map":                                              knownStruct,
	"google.protobuf.ListValue 1:list":                                          knownList,
	"google.protobuf.Value 1:enum 2:double 3:string 4:bool 5:message 6:message": knownValue,
	"google.type.Date 1:int32 2:int32 3:int32":                                  knownDate,
	"google.type.TimeOfDay 1:int32 2:int32 3:int32 4:int32":                     knownTimeOfDay,
	"google.type.Decimal 1:string":                                              knownTextDecimal,
	"confluent.type.Decimal 1:bytes 2:uint32 3:int32":                           knownBinaryDecimal,
}

var (
	nanoTimestamp = temporal{typ: connectors.TypeTimestamp, scale: 9}
	nanoTime      = temporal{typ: connectors.TypeTime, scale: 9}
	// Ten thousand years of seconds have twelve digits.
	durationSeconds = decimalType{precision: 21, scale: 9}
)

var knownSchemas = map[knownType]connectors.Schema{
	knownTimestamp:     nanoTimestamp.schema(),
	knownDuration:      durationSeconds.schema(),
	knownStruct:        {Type: connectors.TypeMap, Items: &anySchema},
	knownList:          {Type: connectors.TypeArray, Items: &anySchema},
	knownValue:         anySchema,
	knownDate:          {Type: connectors.TypeDate},
	knownTimeOfDay:     nanoTime.schema(),
	knownTextDecimal:   variableDecimal,
	knownBinaryDecimal: variableDecimal,
}

func recognise(desc protoreflect.MessageDescriptor) knownType {
	signature := []string{string(desc.FullName())}
	for i := range desc.Fields().Len() {
		f := desc.Fields().Get(i)
		kind := f.Kind().String()
		if f.IsMap() {
			kind = "map"
		} else if f.IsList() {
			kind = "list"
		}
		signature = append(signature, fmt.Sprintf("%d:%s", f.Number(), kind))
	}
	return knownTypes[strings.Join(signature, " ")]
}

func (w *protoWriter) known(m *protoMessage, found []occurrence, depth int) error {
	o := w.out
	number := func(field int) int64 { return int64(lastOf(found, field).number) }
	within := func(field int, limit int64) bool { return number(field) >= 0 && number(field) < limit }
	switch m.known {
	case knownTimestamp:
		if !within(1, 1e9) {
			return errors.New("a Timestamp's nanos are outside the second")
		}
		return o.instant(number(0), number(1), nanoTimestamp)
	case knownTimeOfDay:
		if !within(0, 24) || !within(1, 60) || !within(2, 60) || !within(3, 1e9) {
			return errors.New("a TimeOfDay is not between 00:00:00 and 23:59:59.999999999")
		}
		return o.instant(number(0)*3600+number(1)*60+number(2), number(3), nanoTime)
	case knownDate:
		day := time.Date(int(number(0)), time.Month(number(1)), int(number(2)), 0, 0, 0, 0, time.UTC)
		if year, month, dayOfMonth := day.Date(); year == 0 || int64(year) != number(0) || int64(month) != number(1) || int64(dayOfMonth) != number(2) {
			return fmt.Errorf("the Date %d-%d-%d is not a whole, real date", number(0), number(1), number(2))
		}
		return o.temporal(day.Unix()/secondsPerDay, temporal{typ: connectors.TypeDate})
	case knownDuration:
		return o.duration(number(0), number(1))
	case knownTextDecimal:
		return o.textDecimal(lastOf(found, 0).data)
	case knownBinaryDecimal:
		unscaled := lastOf(found, 0).data
		if len(unscaled) == 0 {
			unscaled = []byte{0}
		}
		return o.unscaled(unscaled, decimalType{scale: int(number(2))})
	case knownValue:
		if len(found) == 0 || found[0].field == 0 {
			o.literal("null")
			return nil
		}
		return w.single(&m.fields[found[0].field], found, depth+1)
	default:
		return w.field(&m.fields[0], found, depth)
	}
}

func (o *output) duration(seconds, nanos int64) error {
	if nanos <= -1e9 || nanos >= 1e9 || seconds < 0 && nanos > 0 || seconds > 0 && nanos < 0 {
		return errors.New("a Duration's nanos are outside the second, or of the other sign")
	}
	o.digits = strconv.AppendUint(o.digits[:0], uint64(max(seconds, -seconds)), 10)
	point := len(o.digits)
	// Adding 1e9 pads the nanos to nine digits, and the point then replaces its 1.
	o.digits = strconv.AppendInt(o.digits, 1e9+max(nanos, -nanos), 10)
	o.digits[point] = '.'
	n, _ := decimal.Parse(o.digits)
	n.Negative = seconds < 0 || nanos < 0
	return o.decimal(&n, durationSeconds)
}

func (o *output) textDecimal(text []byte) error {
	if len(text) == 0 {
		o.char('0')
		return nil
	}
	n, err := parseNumber(text)
	if err != nil {
		return err
	}
	return o.decimal(&n, decimalType{scale: n.Scale})
}
