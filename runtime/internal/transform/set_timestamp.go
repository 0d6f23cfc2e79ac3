package transform

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/connectors"
	"github.com/holdfast-sink/holdfast/internal/decimal"
	"github.com/holdfast-sink/holdfast/internal/rawjson"
	"github.com/holdfast-sink/holdfast/internal/timezone"
	"github.com/holdfast-sink/holdfast/internal/wire"
)

type setTimestampSpec struct {
	SetTimestamp struct {
		Field    string `yaml:"field" doc:"The path of the field; the whole key or value if unset."`
		Format   string `yaml:"format" doc:"The Java date pattern of strings that are not in RFC 3339. One of digits alone, such as yyyyMMdd, reads numbers too, unless unit is set."`
		Unit     string `yaml:"unit" enum:"seconds,milliseconds,microseconds,nanoseconds" doc:"The unit of numbers; milliseconds if unset."`
		TimeZone string `yaml:"time_zone" default:"UTC" doc:"The IANA name of the zone of times that name none."`
	} `yaml:"set_timestamp" doc:"Takes the record's timestamp from a field."`
	Target
}

func (s setTimestampSpec) build(b *builder) action {
	b.needJSON(s.In)
	given := s.SetTimestamp
	e := &eventTime{hasUnit: given.Unit != "", timeReader: timeReader{unit: unitScales["milliseconds"], zone: b.zone(given.TimeZone)}}
	if e.hasUnit {
		e.unit = unitScales[given.Unit]
	}
	source := "the " + string(s.In)
	if given.Field != "" {
		e.field = b.path(given.Field, "field")
		source = "field " + e.field.String()
	}
	if strings.Contains(given.Format, "%Y") {
		b.fail(errors.New("is in the manner of strftime; write a Java date pattern, such as yyyy-MM-dd HH:mm:ss"), "format")
	} else if given.Format != "" {
		e.input = b.datePattern(given.Format, "format")
		if e.input != nil && !slices.ContainsFunc(e.input, func(p datePart) bool { return p.letter == 'y' || p.letter == 'Y' }) {
			b.fail(errors.New("has no year, so every record would fall in 1970; name a field that has the whole date"), "format")
		}
		e.numbersAreDates = !e.hasUnit && !slices.ContainsFunc(e.input, func(p datePart) bool { return !p.isNumeric() })
	}
	return func(_ *Runner, rec *connectors.Record) error {
		json, schema, err := s.In.read(rec)
		if err != nil || rawjson.IsNull(json) && isTombstone(rec) {
			return err
		}
		at, err := e.find(json, schema)
		if err == nil {
			err = stamp(rec, at)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		return nil
	}
}

func (s setTimestampSpec) watch(p *prober) {
	p.field(s.In, p.path(s.SetTimestamp.Field), notIntoArrays, "field")
}

func (b *builder) zone(name string) *time.Location {
	zone, err := timezone.Load(name)
	b.fail(err, "time_zone")
	return zone
}

// eventTime reads the time at which something happened.
type eventTime struct {
	timeReader
	field   path
	hasUnit bool
	// numbersAreDates says that a number is in the format, as 20240229 is, and is not a Unix time.
	numbersAreDates bool
}

func (e *eventTime) find(json []byte, schema *connectors.Schema) (time.Time, error) {
	for _, name := range e.field {
		json, schema = rawjson.Member(json, name), fieldSchema(schema, name)
	}
	switch {
	case rawjson.IsNull(json):
		return time.Time{}, errors.New("it is absent or null; check the path, or let such records keep Kafka's time with when")
	case typeOf(schema) == connectors.TypeTime:
		return time.Time{}, errors.New("it is a time of day, with no date; name a date or a timestamp")
	case rawjson.KindOf(json) == rawjson.Number && e.numbersAreDates:
		if at, ok := e.input.parse(json, e.zone); ok {
			return at, nil
		}
		return time.Time{}, errors.New("the number is not a real time in the step's format; check format, or set unit if it is a Unix time")
	case rawjson.KindOf(json) == rawjson.Number:
		return e.fromNumber(json)
	}
	at, err := e.read(json, schema)
	if err != nil && rawjson.IsString(json) {
		if at, ok := parseLoosely(textOf(json), e.zone); ok {
			return at, nil
		}
	}
	return at, err
}

// looseTime matches the other spellings of RFC 3339 that producers write: in lower case, or as
// java.time does, which leaves out seconds that are zero and may add the zone's name to the offset.
var looseTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d)(:[\d.]+)?(?:([Zz]|[+-][\d:]+)(?:\[[\w/+:-]+\])?)?$`)

func parseLoosely(text []byte, zone *time.Location) (time.Time, bool) {
	part := looseTime.FindStringSubmatch(string(text))
	if part == nil {
		return time.Time{}, false
	}
	return parseRFC3339([]byte(part[1]+"T"+part[2]+cmp.Or(part[3], ":00")+part[4]), zone)
}

// fromNumber also takes a fraction, as in the seconds that Python and Ruby write.
func (e *eventTime) fromNumber(json []byte) (time.Time, error) {
	const mostDigits = 15 // of the milliseconds up to the year 9999
	n, _ := decimal.Parse(json)
	if !e.hasUnit && !n.Negative && n.Point == len("1700000000") {
		return time.Time{}, errors.New("the number looks like Unix seconds, and as milliseconds would fall in 1970; set unit")
	}
	if n.Shift(3 - e.unit); n.Point > mostDigits {
		return time.Time{}, fmt.Errorf("%w; check the unit", errYear)
	}
	var millis int64
	for i := range n.Point {
		millis = millis*10 + int64(n.Digit(i)-'0')
	}
	if n.Negative {
		if millis = -millis; n.Places() > 0 {
			millis--
		}
	}
	return time.UnixMilli(millis), nil
}

// stamp sets a record's timestamp, rounded down to the millisecond.
func stamp(rec *connectors.Record, at time.Time) error {
	if err := checkYear(at); err != nil {
		return fmt.Errorf("%w; check the unit", err)
	}
	stamped := wire.Time(at.UnixMilli())
	if stamped.IsZero() {
		return fmt.Errorf("the time is %s, which stands for no time at all; let such records keep Kafka's time with unless", at.UTC().Format(time.RFC3339Nano))
	}
	rec.Timestamp = stamped
	return nil
}
