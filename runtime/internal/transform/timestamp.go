package transform

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
)

const secondsPerDay = 24 * 60 * 60

// unitScales gives each unit's digits after the second.
var unitScales = map[string]int{"seconds": 0, "milliseconds": 3, "microseconds": 6, "nanoseconds": 9}

func pow10(n int) int64 { return int64(math.Pow10(n)) }

type convertTimestampSpec struct {
	ConvertTimestamp struct {
		Field       string `yaml:"field" doc:"The path of the field; the whole key or value if unset."`
		To          string `yaml:"to" required:"true" enum:"timestamp,date,time,unix,string" doc:"The new form."`
		Format      string `yaml:"format" doc:"The Java date pattern of strings, in and out. Required for to: string."`
		InputFormat string `yaml:"input_format" doc:"The pattern of input strings, if it is not format."`
		Unit        string `yaml:"unit" default:"milliseconds" enum:"seconds,milliseconds,microseconds,nanoseconds" doc:"The unit of numbers, in and out."`
	} `yaml:"convert_timestamp" doc:"Converts between Unix times, formatted strings and the date and time types."`
	Target
}

func (s convertTimestampSpec) build(b *builder) action {
	given := s.ConvertTimestamp
	c := &conversion{to: connectors.Type(given.To), timeReader: timeReader{unit: unitScales[given.Unit], zone: time.UTC}}
	if given.To == "unix" {
		c.to = connectors.TypeInt64
	}
	if given.Format != "" {
		c.output = b.datePattern(given.Format, "format")
	} else if c.to == connectors.TypeString {
		b.fail(errors.New("is required with to: string; for RFC 3339, use to: timestamp"), "format")
	}
	if c.input = c.output; given.InputFormat != "" {
		c.input = b.datePattern(given.InputFormat, "input_format")
	}
	if given.Field == "" {
		return b.changing(s.In, c)
	}
	root := &patch{}
	root.descend(b.path(given.Field, "field")).change = c
	return b.patching(s.In, root)
}

// conversion is a change from one form of time to another.
type conversion struct {
	timeReader
	to     connectors.Type
	output datePattern
}

// timeReader reads times in any of their forms.
type timeReader struct {
	unit  int // of numbers, in digits after the second
	input datePattern
	zone  *time.Location // of times that name none
}

// scale returns the digits after the second that a source's times get.
func (c *conversion) scale(source *connectors.Schema) int {
	if isTemporal(typeOf(source)) {
		return max(source.Scale, 3)
	}
	return max(c.unit, (c.input.fractionDigits()+2)/3*3, 3)
}

func (c *conversion) retype(old *connectors.Schema) (*connectors.Schema, error) {
	derived := retyped(old, c.to)
	if c.to == connectors.TypeTime || c.to == connectors.TypeTimestamp {
		derived.Scale = c.scale(old)
	}
	return derived, nil
}

func (c *conversion) apply(_ *Runner, dst, old []byte, schema *connectors.Schema, _ *connectors.Record) ([]byte, error) {
	if rawjson.IsNull(old) {
		return append(dst, jsonNull...), nil
	}
	at, err := c.read(old, schema)
	if err != nil {
		return nil, err
	}
	if err := checkYear(at); err != nil {
		return nil, fmt.Errorf("%w; check the unit", err)
	}
	switch c.to {
	case connectors.TypeString:
		var buf [64]byte
		return rawjson.AppendString(dst, c.output.append(buf[:0], at)), nil
	case connectors.TypeInt64:
		count, err := unixCount(at, c.unit)
		if err != nil {
			return nil, fmt.Errorf("cannot count this time in 64 bits, as %w; choose a coarser unit", err)
		}
		return strconv.AppendInt(dst, count, 10), nil
	}
	scale := c.scale(schema)
	for c.to != connectors.TypeDate && int64(at.Nanosecond())%pow10(9-scale) != 0 {
		if schema != nil && schema != anySchema {
			return nil, fmt.Errorf("the time has more than %d digits after the second; set unit to microseconds or nanoseconds", scale)
		}
		scale += 3
	}
	return appendTemporal(dst, at, c.to, scale), nil
}

func (c *timeReader) read(value []byte, schema *connectors.Schema) (time.Time, error) {
	switch kind := typeOf(schema); {
	case isTemporal(kind):
		return readTemporal(textOf(value), kind, c.zone)
	case rawjson.KindOf(value) == rawjson.Number:
		count, err := decimal.ParseInt(value, 64)
		if err != nil {
			return time.Time{}, fmt.Errorf("the number is not a Unix time, as %w; it must be whole, and fit in 64 bits", err)
		}
		perSecond := pow10(c.unit)
		return time.Unix(count/perSecond, count%perSecond*pow10(9-c.unit)).UTC(), nil
	case rawjson.IsString(value):
		text := textOf(value)
		if at, ok := c.input.parse(text, c.zone); ok {
			return at, nil
		}
		if at, ok := parseRFC3339(text, c.zone); ok {
			return at, nil
		}
		return time.Time{}, errors.New("the string is not a real time in the step's format or in RFC 3339; check format, or cast a Unix time to int64 first")
	}
	return time.Time{}, fmt.Errorf("%s is not a time; name a number or a string", rawjson.KindOf(value))
}

var errYear = errors.New("the time is outside the years 0 to 9999")

func checkYear(at time.Time) error {
	const first, last = -62167219200, 253402300799
	if seconds := at.Unix(); seconds < first || seconds > last {
		return errYear
	}
	return nil
}

// unixCount returns the whole units since 1970, at that many digits after the second.
func unixCount(at time.Time, scale int) (int64, error) {
	if scale == 9 && !time.Unix(0, at.UnixNano()).Equal(at) {
		return 0, decimal.ErrRange
	}
	return at.Unix()*pow10(scale) + int64(at.Nanosecond())/pow10(9-scale), nil
}

// temporalCount returns the number that stands for a date or time in Connect.
func temporalCount(text []byte, schema *connectors.Schema) (int64, error) {
	at, err := readTemporal(text, schema.Type, time.UTC)
	if err != nil {
		return 0, err
	}
	if schema.Type == connectors.TypeDate {
		return at.Unix() / secondsPerDay, nil
	}
	return unixCount(at, max(schema.Scale, 3))
}

var (
	rfc3339Patterns = mustDatePatterns(
		"yyyy-MM-dd'T'HH:mm:ss.SXXX", "yyyy-MM-dd'T'HH:mm:ssXXX", "yyyy-MM-dd'T'HH:mm:ss.S", "yyyy-MM-dd'T'HH:mm:ss",
		"yyyy-MM-dd", "yyyy-MM-dd HH:mm:ss.SXXX", "yyyy-MM-dd HH:mm:ssXXX", "yyyy-MM-dd HH:mm:ss.S", "yyyy-MM-dd HH:mm:ss")
	timePatterns = mustDatePatterns("HH:mm:ss.S", "HH:mm:ss")
)

func parseRFC3339(text []byte, zone *time.Location) (time.Time, bool) {
	// The patterns alone would take 01-02-03 for a day in the year 1.
	if len(text) < len("2006-01-02") || text[4] != '-' || text[7] != '-' {
		return time.Time{}, false
	}
	return parseAny(rfc3339Patterns, text, zone)
}

func parseAny(patterns []datePattern, text []byte, zone *time.Location) (time.Time, bool) {
	for _, pattern := range patterns {
		if at, ok := pattern.parse(text, zone); ok {
			return at, true
		}
	}
	return time.Time{}, false
}

// readTemporal reads a schema's date or time. A time of day falls on 1 January 1970.
func readTemporal(text []byte, kind connectors.Type, zone *time.Location) (time.Time, error) {
	patterns := rfc3339Patterns
	if kind == connectors.TypeTime {
		patterns = timePatterns
	}
	at, ok := parseAny(patterns, text, zone)
	if !ok {
		return at, fmt.Errorf("it is not a valid %s", string(kind))
	}
	return at, nil
}

// appendTemporal writes a time in UTC as the JSON of a schema's type.
func appendTemporal(dst []byte, at time.Time, kind connectors.Type, scale int) []byte {
	dst = append(dst, '"')
	if kind != connectors.TypeTime {
		if dst = at.AppendFormat(dst, time.DateOnly); kind == connectors.TypeDate {
			return append(dst, '"')
		}
		dst = append(dst, 'T')
	}
	dst = appendFraction(append(at.AppendFormat(dst, time.TimeOnly), '.'), at, scale)
	if kind == connectors.TypeTimestamp {
		dst = append(dst, 'Z')
	}
	return append(dst, '"')
}
