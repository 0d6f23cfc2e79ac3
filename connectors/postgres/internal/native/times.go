package native

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-sink/holdfast/connectors/internal/debezium"
	"github.com/holdfast-sink/holdfast/internal/decimal"
)

// count is a logical type that is an integer: of days for a date, and otherwise of parts of a second.
type count struct {
	// kind is the matching type.
	kind      string
	perSecond int64
}

const timePrefix = "io.debezium.time."

var counts = map[string]count{
	"org.apache.kafka.connect.data.Date":      {"date", 0},
	"org.apache.kafka.connect.data.Time":      {"time", 1e3},
	"org.apache.kafka.connect.data.Timestamp": {"timestamp", 1e3},
	timePrefix + "Date":                       {"date", 0},
	timePrefix + "Time":                       {"time", 1e3},
	timePrefix + "MicroTime":                  {"time", 1e6},
	timePrefix + "NanoTime":                   {"time", 1e9},
	timePrefix + "Timestamp":                  {"timestamp", 1e3},
	timePrefix + "MicroTimestamp":             {"timestamp", 1e6},
	timePrefix + "NanoTimestamp":              {"timestamp", 1e9},
	timePrefix + "MicroDuration":              {"interval", 1e6},
	timePrefix + "NanoDuration":               {"interval", 1e9},
}

func isTemporal(name string) bool {
	switch name {
	case "date", "time", "timetz", "timestamp", "timestamptz", "interval":
		return true
	}
	return false
}

const (
	secondsPerDay = 86400
	// These are the JDBC driver's numbers for the two infinities.
	driverInfinity, driverMinusInfinity = 9223372036825200000, -9223372036832400000
	// These are the years of those numbers. The second is BC, but is written without a sign.
	infinityYear, minusInfinityYear = 292278994, 292269055
)

// infinities has each count that stands for one, by its parts in a second. They differ between
// versions of Debezium, between a snapshot and the stream, and with the JVM's zone.
var infinities = map[[2]int64]string{
	{1e3, driverInfinity / 1000}: "infinity", {1e3, driverMinusInfinity / 1000}: "-infinity",
	{1e3, driverInfinity}: "infinity", {1e3, driverMinusInfinity}: "-infinity",
	{1e6, driverInfinity}: "infinity", {1e6, driverMinusInfinity}: "-infinity",
	{1e6, math.MaxInt64}: "infinity", {1e6, math.MinInt64}: "-infinity",
	{1e9, math.MaxInt64}: "infinity", {1e9, math.MinInt64}: "-infinity",
	{0, 2146033979}: "infinity", {0, -2147472692}: "infinity", {0, -2147472691}: "-infinity",
	{0, -622191234}: "infinity", {0, -622191233}: "infinity",
	{0, -625821272}: "-infinity", {0, -625821271}: "-infinity",
}

func (c count) append(out, text []byte, to Type) ([]byte, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	isMoment := c.kind == "date" || c.kind == "timestamp"
	switch word := infinities[[2]int64{c.perSecond, n}]; {
	case err != nil:
		return out, fmt.Errorf("%.40s is not the whole number that a %s is sent as", text, c.kind)
	case isTemporal(to.Name) && isMoment != (to.Name == "date" || to.Name == "timestamp" || to.Name == "timestamptz"):
		return out, fmt.Errorf("the value is a %s; use a column of that type", c.kind)
	case !isMoment:
		return c.appendSpan(out, n, to), nil
	case word != "":
		return append(out, word...), nil
	case c.kind == "date" && n != int64(int32(n)), c.perSecond == 1e6 && n > driverInfinity:
		return out, fmt.Errorf("the %s is beyond those that Debezium can send", c.kind)
	case c.kind == "date":
		return appendMoment(out, time.Unix(n*secondsPerDay, 0).UTC(), to)
	}
	return appendMoment(out, time.Unix(n/c.perSecond, n%c.perSecond*(1e9/c.perSecond)).UTC(), to)
}

// appendSpan writes a time of day, which may be 24:00:00, or an interval.
func (c count) appendSpan(out []byte, n int64, to Type) []byte {
	size, sign := uint64(n), ""
	if n < 0 {
		size, sign = -size, "-"
	}
	seconds, nanos := size/uint64(c.perSecond), size%uint64(c.perSecond)*uint64(1e9/c.perSecond)
	if c.kind == "interval" && seconds >= secondsPerDay {
		out = fmt.Appendf(out, "%s%d days ", sign, seconds/secondsPerDay)
		seconds %= secondsPerDay
	}
	out = fmt.Appendf(out, "%s%02d:%02d:%02d", sign, seconds/3600, seconds/60%60, seconds%60)
	if nanos > 0 {
		out = bytes.TrimRight(fmt.Appendf(out, ".%09d", nanos), "0")
	}
	if to.Name == "timetz" {
		out = append(out, "+00"...)
	}
	return out
}

// appendMoment writes what t's clock shows. For a timestamptz, that must be UTC.
func appendMoment(out []byte, t time.Time, to Type) ([]byte, error) {
	year, era := t.Year(), ""
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	for limit := 1000; year < limit; limit /= 10 {
		out = append(out, '0')
	}
	// Package time writes this layout several times as fast as any other.
	var space [48]byte
	text := t.AppendFormat(space[:0], time.RFC3339Nano)
	date, clock, _ := bytes.Cut(text, []byte("T"))
	clock = clock[:bytes.LastIndexAny(clock, "Z+-")]
	out = append(strconv.AppendInt(out, int64(year), 10), date[len(date)-len("-01-02"):]...)
	if to.Name == "timestamptz" || to.Name == "timestamp" || string(clock) != "00:00:00" {
		if to.Name == "date" {
			return out, errors.New("the value would lose its time of day; use a timestamp column")
		}
		out = append(append(out, ' '), clock...)
	}
	if to.Name == "timestamptz" {
		out = append(out, "+00"...)
	}
	return append(out, era...), nil
}

var isoLayouts = []string{time.RFC3339Nano, "2006-01-02T15:04:05Z07:00:00", "2006-01-02T15:04Z07:00", "2006-01-02Z07:00", "2006-01-02T15:04:05", time.DateOnly}

// AppendISO takes what Java writes, in which a year may have a sign and any number of digits.
func AppendISO(out, text []byte, to Type) ([]byte, error) {
	if string(text) == "infinity" || string(text) == "-infinity" {
		return append(out, text...), nil
	}
	// Nearly all values are in this form, and in UTC.
	if t := (time.Time{}); to.Name == "timestamptz" && bytes.HasSuffix(text, []byte("Z")) && t.UnmarshalText(text) == nil {
		return appendMoment(out, t, to)
	}
	return appendAnyISO(out, text, to)
}

func appendAnyISO(out, text []byte, to Type) ([]byte, error) {
	_, rest := decimal.CutDigits(bytes.TrimLeft(text, "+-"))
	year, err := strconv.ParseInt(string(text[:len(text)-len(rest)]), 10, 32)
	switch {
	case len(text)-len(rest) < len("2024"):
		err = strconv.ErrSyntax
	case year == infinityYear:
		return append(out, "infinity"...), nil
	case year == minusInfinityYear || year == 1-minusInfinityYear:
		return append(out, "-infinity"...), nil
	}
	// Package time reads only four digits, and the calendar repeats every 400 years.
	alike := 2000 + year%400
	for i := 0; i < len(isoLayouts) && err == nil; i++ {
		if t, err := time.Parse(isoLayouts[i], strconv.FormatInt(alike, 10)+string(rest)); err == nil {
			t = t.UTC().AddDate(int(year-alike), 0, 0)
			if to.Name == "timestamp" && strings.Contains(isoLayouts[i], "Z") {
				t = t.In(cmp.Or(to.Zone, time.UTC))
			}
			return appendMoment(out, t, to)
		}
	}
	return out, fmt.Errorf("%.40q is not a date or time in the form 2024-02-29T23:59:59Z; use a text column", text)
}

// inferCount follows the default time.precision.mode of each connector.
func inferCount(to Type, mySQL bool) (*debezium.Type, error) {
	inMillis := to.Size >= 0 && to.Size <= 3
	var name string
	switch {
	case to.Name == "date":
		name = "Date"
	case to.Name == "time" && inMillis && !mySQL:
		name = "Time"
	case to.Name == "time", to.Name == "interval" && mySQL:
		name = "MicroTime"
	case to.Name == "interval":
		name = "MicroDuration"
	case to.Name != "timestamp" || mySQL && to.Size < 0:
		return nil, errors.New("the number could count milliseconds or microseconds; give the column the type and precision that it has in the source, such as timestamp(0) for a DATETIME")
	case inMillis:
		name = "Timestamp"
	default:
		name = "MicroTimestamp"
	}
	return &debezium.Type{Name: timePrefix + name}, nil
}
