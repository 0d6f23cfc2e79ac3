package decode

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/holdfast-sink/holdfast/connectors"
)

// Connect's and Debezium's logical types come both in JSON envelopes and in Avro.

const (
	connectDecimalName  = "org.apache.kafka.connect.data.Decimal"
	variableDecimalName = "io.debezium.data.VariableScaleDecimal"
	// unavailableValue is Debezium's stand-in for a large column that did not change.
	unavailableValue = "__debezium_unavailable_value"
)

var connectTemporals = map[string]temporal{
	"org.apache.kafka.connect.data.Date":      {typ: connectors.TypeDate},
	"org.apache.kafka.connect.data.Time":      {typ: connectors.TypeTime, scale: 3},
	"org.apache.kafka.connect.data.Timestamp": {typ: connectors.TypeTimestamp, scale: 3},
	"io.debezium.time.Date":                   {typ: connectors.TypeDate},
	"io.debezium.time.Time":                   {typ: connectors.TypeTime, scale: 3},
	"io.debezium.time.MicroTime":              {typ: connectors.TypeTime, scale: 6},
	"io.debezium.time.NanoTime":               {typ: connectors.TypeTime, scale: 9},
	"io.debezium.time.Timestamp":              {typ: connectors.TypeLocalTimestamp, scale: 3},
	"io.debezium.time.MicroTimestamp":         {typ: connectors.TypeLocalTimestamp, scale: 6},
	"io.debezium.time.NanoTimestamp":          {typ: connectors.TypeLocalTimestamp, scale: 9},
}

func connectDecimalType(parameters map[string]any) (decimalType, bool) {
	scale, err := strconv.ParseInt(fmt.Sprint(parameters["scale"]), 10, 32)
	precision, _ := strconv.ParseInt(fmt.Sprint(parameters["connect.decimal.precision"]), 10, 32) // 0 if there is none
	return decimalType{int(precision), int(scale)}, err == nil
}

// textForm is what a string holds.
type textForm uint8

const (
	plainText textForm = iota
	uuidText
	timestampText
	jsonText
)

var connectTextForms = map[string]textForm{
	"io.debezium.data.Uuid":           uuidText,
	"io.debezium.data.Json":           jsonText,
	"io.debezium.time.ZonedTimestamp": timestampText,
}

func (f textForm) schema() connectors.Schema {
	switch f {
	case uuidText:
		return connectors.Schema{Type: connectors.TypeUUID}
	case timestampText:
		return connectors.Schema{Type: connectors.TypeTimestamp, Scale: 9}
	case jsonText:
		return anySchema
	default:
		return connectors.Schema{Type: connectors.TypeString}
	}
}

func (o *output) textAs(v []byte, form textForm) error {
	switch {
	case form == uuidText && !isUUID(v):
		return errors.New("a UUID is not in the form 123e4567-e89b-12d3-a456-426614174000")
	case form == timestampText && !isTimestamp(v):
		return o.extremeText(v)
	case form == jsonText && string(v) != unavailableValue:
		json, err := compact(&o.embedded, v)
		o.raw(json)
		return err
	}
	return o.text(v)
}
